"""The local page of `wfc ui`."""
