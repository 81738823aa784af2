"""The folder that a run works in: its project, its trust and its files."""
