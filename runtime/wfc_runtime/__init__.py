"""Runs plans durably. Import submodules directly: some are too heavy for `wfc validate`."""
