"""Recipes in, checked plans out. No database, no processes."""
