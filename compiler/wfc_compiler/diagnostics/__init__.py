"""Rules, what they find, and how findings are shown."""
