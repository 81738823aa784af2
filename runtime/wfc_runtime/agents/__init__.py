"""The agents that carry out steps: programs, and coding agents that speak ACP."""
