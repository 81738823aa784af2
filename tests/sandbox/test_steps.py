"""Steps on a back end that wfc knows only from `wfc.toml`."""

import json
from pathlib import Path

import pytest

from tests.support import fake_backend
from tests.support.confinement import start_repository
from tests.support.recipes import recipe, step

pytestmark = pytest.mark.slow


def shell(line, variable="ITS_SHELL"):
    return "shell", [line, variable]


def request(**arguments):
    return "tool", ["request_access", arguments]


@pytest.fixture
def launch(user):
    def launch(*turns, settings='shell_variable = "ITS_SHELL"\n', flags=(), steps=1):
        script = user.write(user.home / "script.json", {"turns": [[*turn, ("say", "Done.")] for turn in turns]})
        command = [user.python, "-I", "-S", str(Path(fake_backend.__file__).with_name("fake_agent.py")), str(script)]
        user.write("wfc.toml", f"[backends.mine]\ncommand = {json.dumps(command)}\n{settings}")
        user.write("a.workflow.json", recipe(*(step(f"s{n}", "Work.", "wf-coder") for n in range(steps))))
        user.write(user.home / "data/notes", "the private words")
        user.env["ITS_SHELL"] = "/bin/sh"
        start_repository(user)
        return user.json("run", "a.workflow.json", *flags)

    return launch


def asked(run):
    return [f"{pause['access']['capability']}:{pause['access']['subject']}" for pause in run["pauses"]]


def test_a_back_end_that_does_not_say_how_to_set_its_shell_asks(launch, user):
    assert asked(launch([shell("git status"), shell("touch ran")], settings="")) == ["shell:touch ran"]
    assert not (user.root / "ran").exists()


def test_one_that_ignores_the_shell_that_it_was_given_is_found_out(launch, user):
    run = launch([shell("true", "SHELL")], [shell("touch ran", "SHELL")], steps=2)

    assert asked(run) == ["shell:touch ran"] and not (user.root / "ran").exists()
    assert "without the shell that wfc gave it" in user.wfc("logs", run["id"]).stdout


def test_a_step_can_ask_for_a_folder(launch, user):
    copy, asking = shell("cat ~/data/notes >> seen; touch ~/data/new"), request(read="~/data")
    run = launch([copy, asking], [asking, copy, request(write="~/data")], [copy])
    assert asked(run) == [f"fs_read:{user.home}/data"] and (user.root / "seen").read_text() == ""

    assert asked(user.json("allow", run["id"])) == [f"fs_write:{user.home}/data"]
    assert (user.root / "seen").read_text() == "the private words" and not (user.home / "data/new").exists()

    assert user.json("allow", run["id"])["status"] == "completed" and (user.home / "data/new").exists()


def test_with_nobody_to_ask_a_request_is_refused_and_the_step_goes_on(launch, user):
    peek = "cat ~/data/notes > seen"

    summary = launch([request(command=peek), shell(peek)], flags=["--on-ask", "deny"])["summary"]

    assert summary["outcome"] == "completed with caveats" and peek in summary["caveats"][0]
    assert (user.root / "seen").read_text() == "" and len(summary["blocked"]) == 1


def test_going_back_names_only_what_ran_outside(launch, user):
    run = launch([shell("git status"), shell("touch inside"), shell("id")], flags=["--allow", "shell:id"])

    assert user.json("undo", run["id"])["outside"] == ["id"] and not (user.root / "inside").exists()
