"""One module for each kind of node: its state, its guards and actions, and its moves for `wfc explore`."""
