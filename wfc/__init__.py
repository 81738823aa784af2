"""Compile and run Kiro workflow recipes."""
