"""Who takes a step's turns: programs and ACP agents."""
