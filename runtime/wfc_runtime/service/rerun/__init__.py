"""A new run that reuses an old one's work up to the first step that would now differ."""
