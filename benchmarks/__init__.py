"""Timings. `python -m benchmarks` runs them; docs/performance.md has the figures."""
