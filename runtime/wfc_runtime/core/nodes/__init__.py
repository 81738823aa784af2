"""One module for each kind of node: its state, its guards and its actions."""
