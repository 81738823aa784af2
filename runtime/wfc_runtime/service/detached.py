"""`python -m wfc_runtime.service.detached DATABASE RUN` drives a run that was handed over, away from any terminal."""

import asyncio
import logging
import sys

from wfc_runtime.service.runs import Runs
from wfc_runtime.system.logs import log_to_file
from wfc_runtime.system.signals import first_of, stop_requested

LOCK_ATTEMPTS = 1500
LOCK_RETRY_SECONDS = 0.02

logger = logging.getLogger("wfc_runtime.service.detached")


async def drive(database: str, run_id: str) -> None:
    stop = stop_requested()
    async with Runs(database) as runs:
        # The process that handed the run over, or one that is passing it a control, may hold it for a moment yet.
        for _ in range(LOCK_ATTEMPTS):
            if release := runs.store.lock(run_id):
                if runs.store.load(run_id)[0].parked_at is None:
                    return release()  # Someone else has dealt with it since.
                await runs.owner.adopt(run_id, release, None, drive=True)
                return await first_of(runs.rest(run_id), stop.wait())
            await asyncio.sleep(LOCK_RETRY_SECONDS)
    return logger.error("the run %s was handed over, but another process has kept its lock", run_id)


def main(database: str, run_id: str) -> None:
    log_to_file()
    try:
        asyncio.run(drive(database, run_id))
    except Exception:
        logger.exception("the detached driver of the run %s stopped", run_id)
        sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
