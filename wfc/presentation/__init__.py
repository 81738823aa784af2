"""How every front door shows a run."""
