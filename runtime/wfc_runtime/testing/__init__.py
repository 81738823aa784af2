"""Runs recipes with no agent."""
