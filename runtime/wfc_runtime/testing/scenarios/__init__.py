"""Runs recipes on the real engine, with a script for their agents, watches and people, and a virtual clock."""
