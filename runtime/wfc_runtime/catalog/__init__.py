"""The agents that a step can name, and the files that define them. Light enough for `wfc validate` to import."""
