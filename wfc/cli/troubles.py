"""Reports what wfc logs about itself: a line on standard error, and the details in its log file."""

import functools
import logging

from wfc.cli.output import print_note
from wfc_runtime.system.logs import log_path, log_to_file


@functools.cache
def report_troubles() -> None:
    log_to_file()
    for name in ("wfc", "wfc_runtime", "asyncio"):
        logging.getLogger(name).addHandler(_Notes())


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        details = f" ({record.exc_info[1]!r}; details in {log_path()})" if record.exc_info else ""
        print_note(f"{record.levelname.lower()}: {record.getMessage()}{details}")
