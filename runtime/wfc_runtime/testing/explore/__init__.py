"""Finds every way that a recipe can end or wait, by driving the real core through all that agents could do."""
