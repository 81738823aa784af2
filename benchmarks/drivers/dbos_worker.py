"""A DBOS process that takes workflows from a queue in Postgres."""

import os
import threading

from dbos import DBOS

from benchmarks.drivers import shift

POLL_SECONDS = 0.02  # Its default of one second would leave it idle for most of the trial.

started = threading.Event()  # Holds workflows back until every worker has launched.


@DBOS.step()
def work() -> str:
    return shift.work()


@DBOS.workflow()
def in_order(steps: int) -> None:
    started.wait()
    for _ in range(steps):
        work()


# Processes that share an executor id recover each other's workflows as they launch.
DBOS(config={"name": "trial", "executor_id": str(os.getpid()), "system_database_url": shift.URL, "log_level": "ERROR"})
if shift.LOAD:
    DBOS.listen_queues([])
    DBOS.launch()
    queue = DBOS.register_queue("runs", worker_concurrency=shift.CONCURRENCY, polling_interval_sec=POLL_SECONDS)
    for _ in range(shift.LOAD[0]):
        queue.enqueue(in_order, shift.LOAD[1])
else:
    DBOS.launch()
    shift.await_start()
    started.set()
    shift.await_end()
DBOS.destroy()
