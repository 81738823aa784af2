"""Runs in a database: a row per node and iteration, and an append-only log."""
