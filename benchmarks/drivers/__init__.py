"""One program for each engine: `python -m benchmarks.drivers.NAME WORKLOAD FOLDER [wal]` prints one measurement."""
