"""Says what a change to a recipe does."""
