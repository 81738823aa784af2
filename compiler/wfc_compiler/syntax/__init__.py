"""Text to values that know their positions."""
