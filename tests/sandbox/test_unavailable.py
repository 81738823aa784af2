"""Where the sandbox does not hold, nothing runs unconfined and unasked."""

import json
import shutil

import pytest

from tests.support.confinement import start_repository
from tests.support.recipes import command, recipe
from wfc_runtime.sandbox import bubblewrap, seatbelt, trial
from wfc_runtime.sandbox.trial import why_unavailable

WRITE = command("write", "touch ran", sandbox=True)
SKIP_TO_THE_COMMAND = 'while [ "$1" != -- ]; do shift; done; shift; exec "$@"'


def replace_program(user, name, script=None):
    (user.bin / name).unlink()
    if script:
        user.write(user.bin / name, f"#!/bin/sh\n{script}\n").chmod(0o755)


def forbid_namespaces(user):
    """Starts wfc as a container would: in a user namespace that may have no other."""
    wrapper = f'exec {shutil.which("bwrap")} --unshare-user --disable-userns --dev-bind / / {user.python} "$@"'
    user.python = user.write(user.folder / "python", f"#!/bin/sh\n{wrapper}\n")
    user.python.chmod(0o755)


FAULTS = {
    "missing": (lambda user: replace_program(user, "bwrap"), "sudo apt install bubblewrap"),
    "broken": (lambda user: replace_program(user, "bwrap", "echo 'bwrap: Unknown option' >&2; exit 1"), "Unknown opt"),
    "leaky": (lambda user: replace_program(user, "nsenter", SKIP_TO_THE_COMMAND), "could write a protected file"),
    "forbidden": (forbid_namespaces, "user namespaces"),
}


@pytest.mark.parametrize(("fault", "words"), FAULTS.values(), ids=FAULTS)
def test_the_run_says_why_and_asks(user, fault, words):
    user.write("a.wfc.json", recipe(WRITE))
    start_repository(user)
    fault(user)

    done = user.wfc("run", "a.wfc.json", "--json")

    assert [pause["reason"] for pause in json.loads(done.stdout)["pauses"]] == ["permission"]
    assert "will stop to ask" in done.stderr and words in done.stderr
    assert sorted(path.name for path in user.root.iterdir()) == [".git", "README.md", "a.wfc.json"]


def test_enabled_refuses_the_launch_and_doctor_gives_the_fix(user):
    user.write("a.wfc.json", recipe(WRITE))
    user.write("wfc.toml", "[sandbox]\nenabled = true")
    assert "git init" in user.json("doctor")["sandbox"]["problem"]
    start_repository(user)
    assert user.json("doctor")["sandbox"]["used"]
    replace_program(user, "bwrap")

    refused = user.wfc("run", "a.wfc.json")

    assert refused.returncode == 2 and "`bwrap` is not installed" in refused.stderr
    assert "to mend it: install bubblewrap" in user.wfc("doctor").stdout


@pytest.mark.parametrize("settings", ["[sandbox]\nenabled = false", "[checkpoints]\nenabled = false", None])
def test_it_asks_when_turned_off_or_with_nothing_to_go_back_to(user, settings):
    user.write("a.wfc.json", recipe(WRITE))
    if settings:
        user.write("wfc.toml", settings)
        start_repository(user)

    assert user.json("run", "a.wfc.json")["pauses"][0]["reason"] == "permission" and not (user.root / "ran").exists()


def test_a_sandbox_that_breaks_during_a_run_runs_nothing(user):
    user.write("a.wfc.json", recipe(command("upgrade", f"rm {user.bin}/bwrap"), WRITE))
    start_repository(user)

    run = user.json("run", "a.wfc.json")

    assert run["status"] == "failed" and "`bwrap` is not installed" in run["nodes"][1]["error"]
    assert not (user.root / "ran").exists()


def test_ubuntus_fix_names_the_program_that_was_found(user, monkeypatch):
    replace_program(user, "bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    monkeypatch.setattr(bubblewrap, "_APPARMOR_SWITCH", user.write(user.folder / "switch", "1\n"))

    problem = why_unavailable(user.env, [str(user.root)])

    assert "uid map" in str(problem) and f"profile bwrap {user.bin}/bwrap flags=(unconfined) {{ userns" in problem.fix


def test_on_macos_too_the_trial_decides(scratch, monkeypatch):
    """Seatbelt cannot be run here, so a program that ignores its profile stands in for it."""
    program = scratch.write(scratch.home / "sandbox-exec", '#!/bin/sh\nshift 2; exec "$@"\n')
    program.chmod(0o755)
    monkeypatch.setattr(seatbelt, "_PROGRAM", str(program))
    monkeypatch.setattr(seatbelt, "_listening_ports", list)
    monkeypatch.setattr(trial, "Bubblewrap", seatbelt.Seatbelt)

    assert "it does not hold: a command could write a protected file" in str(why_unavailable(scratch.env, []))
