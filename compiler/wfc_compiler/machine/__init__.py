"""Lowers IR to state machines, and stores them as plans."""
