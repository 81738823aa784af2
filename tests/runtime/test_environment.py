"""A run keeps the variables that it was launched with, whichever process moves it."""

import asyncio
import stat

import pytest

import wfc
from tests.support.recipes import recipe, step
from wfc_runtime.core.events import Resume
from wfc_runtime.messages import Finished, Suspended
from wfc_runtime.service.launch import Options, prepare_run
from wfc_runtime.service.runs import Runs
from wfc_runtime.system.run_folder import run_folder

SECRET = "staging-4417 é\udcff=\n"
ASKS = """[ "$(cat)" = yes ] || echo '{"severity": "warning"}' >"$WFC_SIGNAL\""""
AGENTS = f"""
[agents.ask]
command = '''{ASKS}'''
[agents.show]
command = 'echo "${{TARGET%% *}}"'
"""


@pytest.fixture
def client(tmp_path, monkeypatch):
    (tmp_path / "wfc.toml").write_text(AGENTS)
    monkeypatch.setenv("SHELL", "/bin/sh")
    with wfc.Client(tmp_path / "runs.db") as opened:
        yield opened


@pytest.fixture
def waiting(client, tmp_path, monkeypatch):
    """A run that was launched for staging, in a process that has since turned to production."""
    monkeypatch.setenv("TARGET", SECRET)
    workflow = wfc.compile(recipe(step("a", agent="ask"), step("b", agent="show")), workspace=tmp_path)
    run = client.run(workflow, trust=True).id
    monkeypatch.setenv("TARGET", "production")
    return run


def test_it_is_kept_privately_outside_the_database_until_the_run_completes(client, waiting, tmp_path):
    kept = run_folder(waiting) / "environment"
    assert [stat.S_IMODE(path.stat().st_mode) for path in (kept.parent, kept)] == [0o700, 0o600]
    assert not any(b"4417" in path.read_bytes() for path in tmp_path.glob("runs.db*") if path.is_file())
    assert client.reply(waiting, "yes").nodes[1].output == "staging-4417"
    assert not list(kept.parent.glob("environment*"))


def test_new_env_takes_the_callers_for_the_rest_of_the_run(client, waiting, monkeypatch):
    client.reply(waiting, "not yet", new_env=True)
    monkeypatch.setenv("TARGET", "a third")
    assert client.reply(waiting, "yes").nodes[1].output == "production"


def test_a_refused_control_leaves_it_as_it_was(client, waiting):
    with pytest.raises(wfc.Refusal):
        client.retry(waiting, new_env=True)
    assert client.reply(waiting, "yes").nodes[1].output == "staging-4417"


def test_if_it_is_gone_the_run_is_not_moved_unasked(client, waiting):
    (run_folder(waiting) / "environment").unlink()
    with pytest.raises(wfc.Refusal, match="--new-env") as refused:
        client.reply(waiting, "yes")
    assert refused.value.code == "missing_environment"
    assert client.reply(waiting, "yes", new_env=True).nodes[1].output == "production"


def test_a_cancelled_run_keeps_it_for_a_retry(client, waiting):
    client.cancel(waiting)
    client.retry(waiting)
    assert client.reply(waiting, "yes").nodes[1].output == "staging-4417"


def test_resuming_after_a_providers_refusal_takes_the_callers(client, tmp_path, monkeypatch):
    class NeedsKey:
        async def take_turn(self, turn, context):
            return Finished("in") if context.spawner.env["KEY"] == "new" else Suspended("provider", "bad key")

    async def main():
        agents, workflow = (
            {"f": NeedsKey()},
            wfc.compile(recipe(step("a", agent="f"), step("b", agent="show")), workspace=tmp_path),
        )
        async with Runs(str(tmp_path / "runs.db"), agents) as runs:
            monkeypatch.setenv("KEY", "old")
            record = await prepare_run(workflow._target, workflow._project, Options(trust=True), provided=agents)
            assert (await runs.result(await runs.start(record))).status == "paused"
            monkeypatch.setenv("KEY", "new")
            return await runs.result(await runs.send(record.id, Resume()))

    assert asyncio.run(main()).status == "completed"


def test_a_detached_driver_has_it_too_and_delete_removes_it(scratch):
    scratch.write("wfc.toml", AGENTS)
    scratch.env["TARGET"] = "staging"
    steps = step("a", agent="ask"), step("b", agent="show"), step("c", agent="ask")
    run = scratch.json("run", scratch.write("r.workflow.json", recipe(*steps)))["id"]
    scratch.env["TARGET"] = "production"
    scratch.wfc("reply", run, "yes", "--detach")
    assert scratch.json("wait", run)["nodes"][1]["output"] == "staging"
    scratch.wfc("cancel", run)
    assert list(scratch.home.rglob("environment"))
    scratch.wfc("delete", run)
    assert not list(scratch.home.rglob(f"{run}*"))
