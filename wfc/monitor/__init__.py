"""The terminal monitor of `wfc monitor`."""
