"""`python -m tests.releases.make` stores a plan and runs of this wfc, in a folder named after its version."""

import shutil
import sqlite3
import sys
import tempfile
import tomllib
from contextlib import closing
from pathlib import Path

from tests.support.recipes import approval, command, for_each, parallel, recipe, repeat, step, switch, try_
from tests.support.scratch import Scratch, until

PLACE = "/project"  # Stands for the folder that the runs were launched in.
COLUMNS = "SELECT t.name, c.name, c.type FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
SETTINGS = '[agents.echo]\ncommand = "cat"\n\n[agents.obey]\ncommand = "sh"\n'
RECIPE = recipe(
    step("first", "é one", "echo", artifacts={"settings": "wfc.toml"}),
    command("list", """echo '{"names": ["a", "b"]}'""", result={"names": {"type": "array", "items": "string"}}),
    for_each(
        "each",
        "list.result.names",
        approval("ok", "Do {{item}}?", choices=["now", "later"], when="asks and item == 'b'"),
        step("name", "did {{item}}", "echo"),
    ),
    try_(
        "guarded",
        parallel("both", "all", step("left", "left", "echo"), step("middle", "{{middle}}", "obey")),
        cleanup=[command("tidy", "echo tidy >>tidied")],
    ),
    repeat("loop", step("again", "round {{loop.iteration}}", "echo"), until="loop.iteration == 2"),
    switch("pick", "asks", {"true": [command("yes")], "false": [command("no")]}),
    step("last", "{{first.output}} {{each.completed}} {{again.output}} {{artifacts.settings}}", "echo"),
    name="kept",
    inputs={"middle": {"type": "string", "default": "true"}, "asks": {"type": "boolean", "default": False}},
)


def make_runs(box):
    """Each that is held up goes on once there is a file called `go`."""
    box.write("wfc.toml", SETTINGS)
    compiled = box.wfc("compile", box.write("kept.wfc.json", RECIPE))
    assert compiled.returncode == 0, compiled.stderr

    def start(label, *inputs):
        return box.start("run", "generated/kept.plan.json", "--label", label, *inputs)

    assert box.collect(start("completed")).returncode == 0
    assert box.collect(start("failed", "--middle", "test -e go")).returncode == 1
    assert box.collect(start("asking", "--asks", "true")).returncode == 3
    killed = start("killed", "--middle", "test -e go || { touch begun; until test -e over; do sleep 0.1; done; }")
    until((box.root / "begun").exists)
    run = box.json("list")["runs"][0]["id"]
    until(lambda: box.json("status", run, "left")["nodes"][0]["status"] == "completed")
    killed.kill()
    (box.root / "over").touch()
    killed.communicate()


def copy_database(source, target, folder):
    """In one file, with `PLACE` for `folder`."""
    with closing(sqlite3.connect(source, isolation_level=None)) as database:
        for table, column, kind in database.execute(COLUMNS).fetchall():
            moved = f'CAST(replace(CAST("{column}" AS TEXT), :old, :new) AS {"BLOB" if kind == "BLOB" else "TEXT"})'
            update = f'UPDATE {table} SET "{column}" = {moved} WHERE instr(CAST("{column}" AS TEXT), :old)'
            database.execute(update, {"old": str(folder), "new": PLACE})
        database.execute("VACUUM INTO ?", [str(target)])


def make_release(target):
    with tempfile.TemporaryDirectory() as temporary, closing(Scratch(Path(temporary))) as box:
        make_runs(box)
        target.mkdir()
        copy_database(box.env["WFC_DB"], target / "runs.db", box.root)
        for name in ("wfc.toml", "generated/kept.plan.json"):
            shutil.copy(box.root / name, target)
        for file in target.iterdir():
            assert Path(temporary).name.encode() not in file.read_bytes(), f"{file} holds a path of this machine"


if __name__ == "__main__":
    releases = Path(__file__).parent
    release = releases / tomllib.loads((releases.parents[1] / "pyproject.toml").read_text())["project"]["version"]
    if release.exists():
        sys.exit(f"{release} exists. If that version has not been released, remove it first")
    make_release(release)
