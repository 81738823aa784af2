"""`wfc run`, with its launch, progress lines and summary. No peer starts a process, so neither does its agent."""

import sys
from unittest import mock

from benchmarks.drivers.recipe import write_recipe
from benchmarks.drivers.trial import Trial
from wfc.cli import follow, launch_form, run  # noqa: F401  The clock starts after imports.
from wfc.cli.app import main
from wfc_runtime.agents.dispatch import Dispatcher
from wfc_runtime.messages import Finished
from wfc_runtime.store.store import Store

trial = Trial()


async def take_turn(*_: object) -> Finished:
    return Finished(trial.work(), "success")


def wfc(*arguments: object) -> None:
    with mock.patch.object(sys, "argv", ["wfc", *map(str, arguments)]):
        try:
            main()
        except SystemExit as ended:
            assert not ended.code, f"wfc exited with {ended.code}"


(trial.folder / "wfc.toml").write_text('[agents.agent]\ncommand = "true"\n')
recipe = write_recipe(trial)
with Store(str(trial.database)).database.engine.connect() as connection:
    synchronous = connection.exec_driver_sql("PRAGMA synchronous").scalar_one()
with mock.patch.object(Dispatcher, "take_turn", take_turn):
    trial.measure(lambda: wfc("run", recipe, "--workspace", trial.folder, "--db", trial.database), synchronous)
