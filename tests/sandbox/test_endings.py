"""However a confined command's work ends, its processes end, and the sandbox leaves no file."""

import json

import pytest

from tests.sandbox.stubborn import Stubborn
from tests.support.confinement import git, start_repository
from tests.support.recipes import command, recipe

pytestmark = pytest.mark.slow  # Each waits out the grace before SIGKILL.


def start(user, stubborn, rest="sleep 300", **fields):
    user.write("a.wfc.json", recipe(command("work", f"{stubborn.line}\n{rest}", sandbox=True, **fields)))
    start_repository(user)
    return user.start("run", "a.wfc.json", "--json")


def test_completion(user):
    stubborn = Stubborn(user)

    assert user.collect(start(user, stubborn, "true")).returncode == 0

    stubborn.assert_gone()


def test_a_timeout(user):
    stubborn = Stubborn(user)

    done = user.collect(start(user, stubborn, timeout=5))

    assert "past its timeout" in json.loads(done.stdout)["nodes"][0]["error"]
    stubborn.assert_gone()


def test_a_cancel_lets_the_command_clean_up(user):
    stubborn = Stubborn(user)
    running = start(user, stubborn, "trap 'sleep 0.2; echo tidied > README.md; exit' TERM; sleep 300 & wait")
    stubborn.wait()

    assert user.json("cancel", stubborn.run_id())["status"] == "aborted"

    stubborn.assert_gone()
    assert (user.root / "README.md").read_text() == "tidied\n"
    user.collect(running)


@pytest.mark.parametrize("way_on", ["resume", "cancel"])
def test_recovery_keeps_the_commit_and_moves_the_planted_file(user, way_on):
    stubborn = Stubborn(user)
    first_time = "git commit -q --allow-empty -m Kept; touch opencode.json"
    stubborn.line = f"git log | grep -q Kept && exit; {first_time}\n{stubborn.line}"
    running = start(user, stubborn)
    stubborn.wait()
    running.kill()
    running.wait()

    assert user.json(way_on, stubborn.run_id())["status"] == {"resume": "completed", "cancel": "aborted"}[way_on]

    stubborn.assert_gone()
    assert git(user, "log", "--format=%s").split() == ["Kept", "First"]
