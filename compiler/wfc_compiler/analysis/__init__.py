"""From positioned values to checked IR."""
