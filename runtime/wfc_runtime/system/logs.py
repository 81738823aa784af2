"""Where wfc's own troubles are written down. A run's log is another thing, and lives in the database."""

import logging
import os
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path

import platformdirs

from wfc_compiler.text import inert

MAX_BYTES = 2 * 1024 * 1024


def log_path() -> Path:
    return platformdirs.user_state_path("wfc") / "wfc.log"


def log_to_file() -> None:
    """For wfc's own commands. A program that embeds wfc has its own idea of logging."""
    handler = _PrivateFile(log_path(), maxBytes=MAX_BYTES, backupCount=1, encoding="utf-8", delay=True)
    handler.setFormatter(logging.Formatter("%(asctime)s [%(process)d] %(levelname)s %(name)s: %(message)s"))
    logging.getLogger().addHandler(handler)
    logging.raiseExceptions = False  # A full disk is reported where it matters, and not for each line.


class _PrivateFile(RotatingFileHandler):
    def format(self, record: logging.LogRecord) -> str:
        return inert(super().format(record))

    def _open(self) -> TextIOWrapper:
        os.makedirs(os.path.dirname(self.baseFilename), mode=0o700, exist_ok=True)
        os.close(os.open(self.baseFilename, os.O_CREAT | os.O_WRONLY, 0o600))
        return super()._open()
