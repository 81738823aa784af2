"""The `acp` and `mcp` libraries take a second to import, which is spent while the first agent starts."""

import asyncio
import importlib
import logging
from concurrent.futures import ThreadPoolExecutor

_IMPORTER = ThreadPoolExecutor(1)  # One at a time: the two share packages that import in circles.

# Their failures reach wfc as errors, and must not also reach the terminal as tracebacks.
for _library in ("acp", "mcp", "uvicorn"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


async def preload(module: str) -> None:
    await asyncio.get_running_loop().run_in_executor(_IMPORTER, importlib.import_module, module)
