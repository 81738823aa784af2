"""One client for every coding agent that speaks the Agent Client Protocol."""
