"""The command among pipes, folders and platforms."""

import os
import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from tests.support.recipes import step
from wfc.cli.app import COMMANDS, PORTABLE, app, main
from wfc_compiler.errors import Refusal


def shell(scratch, line, **streams):
    done = subprocess.run(
        ["sh", "-c", f'wfc() {{ "$0" -P -m wfc "$@"; }}; {line}', sys.executable],
        cwd=scratch.root,
        env=scratch.env,
        text=True,
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams,
    )
    assert "Traceback" not in (done.stderr or "")
    return done


def test_a_run_ends_as_usual_with_its_streams_closed(stage):
    assert shell(stage, f"wfc run {stage.recipe(step('a', 'ask Well?'))} --json <&- >&- 2>&-").returncode == 3


def test_a_reader_that_leaves_changes_no_exit_code(stage):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe:
        assert shell(stage, f"wfc run {stage.recipe(step('a'))}", stdout=pipe, stderr=pipe).returncode == 0


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_result_that_cannot_be_written_is_an_error(scratch):
    done = shell(scratch, "wfc explain >/dev/full")
    assert done.returncode == 1 and "No space left" in done.stderr


def test_what_an_encoding_lacks_is_escaped(stage):
    file = stage.recipe(step("a"), name="✓")
    assert "\\u2713" in shell(stage, f"export PYTHONIOENCODING=cp1252; wfc explore {file}").stdout


def test_a_deleted_current_folder_is_named(scratch):
    done = shell(scratch, "mkdir gone; cd gone; rm -r ../gone; wfc validate")
    assert done.returncode == 2 and "current folder has been deleted" in done.stderr


@pytest.mark.parametrize(
    ("marks", "flags", "points"),
    [
        (["project/.kiro"], [], True),
        (["project/wfc.toml"], [], True),
        (["project/.kiro"], ["--workspace", "."], False),
        (["project/.kiro", "project/a/b/.kiro"], [], False),
        (["project/.kiro", "project/a/.git"], [], False),
        ([".kiro"], [], False),
    ],
)
def test_a_subfolder_is_pointed_to_its_project(tmp_path, monkeypatch, marks, flags, points):
    for folder in ("project/a/b", *marks):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path / "project/a/b")
    done = CliRunner().invoke(app, ["agents", *flags])
    assert done.exit_code == 0
    assert done.stderr.endswith("add --workspace ../..\n") if points else done.stderr == ""


@pytest.mark.parametrize("name", COMMANDS)
def test_help_is_plain_and_describes_every_argument(name):
    text = CliRunner().invoke(app, [name, "-h"], prog_name="wfc").stdout
    assert text.startswith(f"Usage: wfc {name} [OPTIONS]")
    assert not re.search(r"[{}]|\[\[|<str>|(?m:^  [A-Z|]+\s*$)", text)


def test_windows_is_told_what_works_there(monkeypatch):
    monkeypatch.setattr("wfc.cli.app.sys", type("Windows", (), {"platform": "win32"}))
    for call in (["list"], ["run", "investigate"], ["new", "Fix the lint"]):
        with pytest.raises(Refusal, match="use WSL"):
            CliRunner().invoke(app, call, catch_exceptions=False)
    assert CliRunner().invoke(app, ["validate", "investigate"]).exit_code == 0


def test_portable_commands_import_nothing_that_windows_lacks():
    # psutil comes first, since it picks its own modules by platform.
    modules = ", ".join(f"wfc.cli.{COMMANDS[name][0].partition('.')[0]}" for name in PORTABLE)
    code = (
        f"import sys, psutil; sys.modules.update(fcntl=None, termios=None, pwd=None, resource=None); import {modules}"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_help_and_completion_load_no_database_or_server():
    modules = ", ".join(f"wfc.cli.{place.partition('.')[0]}" for place, _ in COMMANDS.values())
    code = f"import sys, {modules}; print({{'sqlalchemy', 'mcp', 'textual', 'uvicorn'}} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_validating_does_not_wait_for_pydantic(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "wfc", "validate", "goal", "--strict", "--format", "github"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "wfc_compiler.analysis.pipeline" in done.stderr
    assert "pydantic" not in done.stderr


def test_a_user_with_no_home_is_told_to_set_one(monkeypatch, capsys):
    monkeypatch.delenv("HOME")
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    with pytest.raises(SystemExit, match="2"):
        main()
    assert "set HOME" in capsys.readouterr().err


@pytest.mark.parametrize(
    "call",
    [["list", "--limit", "9" * 20], ["logs", "a", "--limit", "9" * 20], ["resume", "a", "--turn-timeout", "0"]],
)
def test_a_number_out_of_range_names_its_flag(call):
    done = CliRunner().invoke(app, call)
    assert done.exit_code == 2 and f"Invalid value for '{call[-2]}'" in done.stderr


def test_a_run_whose_workspace_is_missing_is_refused_and_unchanged(stage):
    run = stage.json("run", stage.recipe(step("a", "ask Which?")))["id"]
    moved = stage.root.rename(stage.root.with_name("moved"))
    refused = stage.wfc("reply", run, "true", cwd=moved)
    assert refused.returncode == 2 and f"{stage.root}, which is not there" in refused.stderr
    moved.rename(stage.root)
    assert stage.json("reply", run, "true")["status"] == "completed"


@pytest.mark.parametrize("name", ["a.plan.json", "wfc.toml"])
def test_a_pipe_in_place_of_a_file_is_refused_at_once(scratch, name):
    os.mkfifo(scratch.root / name)
    refused = scratch.wfc("run", name if "plan" in name else "goal")
    assert refused.returncode == 2 and "not a plain file" in refused.stderr


def test_a_detached_driver_writes_down_what_stopped_it(scratch):
    scratch.write("notes.db", "These are my notes.\n" * 100)
    driver = scratch.spawn([scratch.python, "-m", "wfc_runtime.service.detached", "notes.db", "3f2a"])
    assert scratch.collect(driver).returncode == 1
    [log] = scratch.home.rglob("wfc.log")
    assert "the run 3f2a stopped" in log.read_text() and "not a database" in log.read_text()
    assert log.stat().st_mode & 0o777 == 0o600
