"""The least that a durable step can cost: one row, in a commit of its own."""

import sqlite3

from benchmarks.drivers.trial import Trial

trial = Trial()
connection = sqlite3.connect(trial.database, isolation_level=None)
connection.execute("CREATE TABLE outputs (text)")
trial.measure(
    lambda: [connection.execute("INSERT INTO outputs VALUES (?)", [trial.work()]) for _ in range(trial.steps)],
    connection.execute("PRAGMA synchronous").fetchone()[0],
)
