"""Lays a checkpoint out somewhere else, and brings its changes back."""
