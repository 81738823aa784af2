"""Opens the monitor at 80x24 under Textual's pilot, and reads its screen."""

import asyncio
import contextlib

import pytest

from wfc.monitor.app import Monitor


@contextlib.asynccontextmanager
async def monitor(stage, run=None):
    async with Monitor(stage.runs, run).run_test(size=(80, 24), notifications=True) as pilot:
        yield pilot


async def shows(pilot, *phrases):
    for _ in range(600):
        screen = "\n".join(strip.text for strip in pilot.app.screen._compositor.render_strips())
        if all(phrase in " ".join(screen.split()) for phrase in phrases):
            return screen
        await asyncio.sleep(0.05)
    pytest.fail(f"{phrases} never appeared on:\n{screen}")
