import asyncio
import json
import subprocess
import sys
import threading

import pytest

import wfc
from tests.support.recipes import parallel, recipe, repeat, step

TWO = recipe(step("a", "{{task}}"), step("b"), inputs={"task": "prompt"})
TASK = {"task": "sweep"}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def client_with(function):
    return wfc.Client(agents={"scripted": function})


def test_importing_wfc_or_its_pytest_plugin_loads_nothing_else():
    code = "import sys, wfc.pytest_plugin; print(*sorted(m for m in sys.modules if m.startswith(('wfc', 'msgspec'))))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "wfc wfc.pytest_plugin\n"


def test_a_file_a_plan_and_data_compile_alike(tmp_path):
    from wfc_compiler.machine.plan_file import dump_plan

    (tmp_path / "a.wfc.json").write_text(json.dumps(TWO))
    workflow = wfc.compile(TWO)
    (tmp_path / "a.plan.json").write_bytes(dump_plan(workflow.plan))
    assert wfc.compile(tmp_path / "a.wfc.json").plan == wfc.compile("a.plan.json").plan == workflow.plan
    assert "a:running" in workflow.module()
    assert workflow.diagram("dot").startswith("digraph")


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: wfc.compile(recipe(step("a"), step("a"))), "duplicate-id"),
        (lambda: wfc.compile(TWO, workspace="nowhere"), "no folder nowhere"),
        (lambda: wfc.run(TWO, agents={"scripted": str}), "needs a value for task"),
        (lambda: wfc.run(TWO, {"task": 3}, agents={"scripted": str}), "must be text"),
        (lambda: wfc.run(TWO, TASK), "unknown agent"),
    ],
)
def test_bad_input_is_refused(call, said):
    with pytest.raises(wfc.Refusal, match=said):
        call()


def test_a_misspelt_option_is_not_ignored():
    with pytest.raises(TypeError, match="allowall"):
        wfc.run(TWO, TASK, agents={"scripted": str}, allowall=True)


def test_a_recipe_in_the_workspace_needs_trust(tmp_path):
    (tmp_path / "a.workflow.json").write_text(json.dumps(TWO))
    with client_with(lambda turn: "") as client:
        with pytest.raises(wfc.Refusal, match="not trusted"):
            client.run("a.workflow.json", TASK)
        assert client.run("a.workflow.json", TASK, trust=True).status == "completed"


def test_a_function_hears_of_its_turn(tmp_path):
    turns = []
    looping = recipe(repeat("loop", step("a", modelId="m"), times=2, at_cap="continue"))
    with client_with(lambda turn: turns.append(turn) or "ok") as client:
        run = client.run(looping, effort="high")
        assert [node.iterations for node in client.view(run.id[:6], history=True).nodes] == [(), (1,), (2,)]
        assert [listed.id for listed in client.runs()] == [run.id]
    assert turns == [wfc.Turn("work", "a", (n,), run.id, str(tmp_path.resolve()), "m", "high") for n in (1, 2)]


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda turn: 1 / 0, "ZeroDivisionError: division by zero"),
        (lambda turn: None, "returned None"),
        (lambda turn: wfc.Result(signal="warning"), "not text or a valid wfc.Result"),
        (lambda turn: wfc.Result(signal="error", message="no luck"), "no luck"),
        (lambda turn: asyncio.sleep(0, wfc.Result(signal="error", message="awaited")), "awaited"),
    ],
)
def test_a_function_that_goes_wrong_fails_its_step(function, error):
    run = wfc.run(TWO, TASK, agents={"scripted": function})
    assert run.status == "failed"
    assert error in run.nodes[0].error


def test_plain_functions_in_branches_run_at_the_same_time():
    everyone = threading.Barrier(8, timeout=30)
    fan = recipe(parallel("fan", "all", *(step(f"s{n}") for n in range(8))))
    assert wfc.run(fan, agents={"scripted": lambda turn: str(everyone.wait())}).status == "completed"


def test_controls():
    results = iter([wfc.Result(signal="error"), wfc.Result(signal=None), wfc.Result(signal=None), "revised"])
    looping = repeat("loop", step("a"), times=1, at_cap="pause", stopCondition={"completionSignal": "success"})
    with client_with(lambda turn: next(results)) as client:
        run = client.run(recipe(looping, step("b"))).id
        assert client.retry(run).pauses[0].reason == "max_iterations"
        assert client.resume(run, extend=1).nodes[0].iteration == 2
        assert client.revise(run, [step("c")]).status == "paused"
        assert client.resume(run, complete_loop=True).nodes[-1].output == "revised"
        assert [line.text for line in client.log(run, "c") if line.kind == "prompt"] == ["work"]


def test_closing_interrupts_and_another_client_resumes():
    async def interrupt():
        began = asyncio.Event()

        async def hang(turn):
            began.set()
            await asyncio.Event().wait()

        async with wfc.AsyncClient(agents={"scripted": hang}) as client:
            kept, cancelled = [await client.start(TWO, TASK) for _ in range(2)]
            await began.wait()
            assert (await client.cancel(cancelled)).status == "aborted"
            return kept

    run = asyncio.run(interrupt())
    with client_with(lambda turn: turn.text) as client:
        assert client.view(run).pauses[0].reason == "interrupted"
        assert [node.output for node in client.resume(run).nodes] == ["sweep", "work"]


def test_runs_at_once_share_their_commits(monkeypatch):
    from wfc_runtime.store.store import Store

    sizes, commit = [], Store.commit
    monkeypatch.setattr(Store, "commit", lambda store, commits: sizes.append(len(commits)) or commit(store, commits))

    async def many():
        # Runs are launched in threads, so they are in step only once they have waited for each other.
        everyone = asyncio.Barrier(20)

        async def echo(turn):
            await everyone.wait()
            return turn.text

        workflow = wfc.compile(TWO)
        async with wfc.AsyncClient(agents={"scripted": echo}) as client:
            return await asyncio.gather(*(client.run(workflow, {"task": str(n)}) for n in range(20)))

    assert [run.nodes[0].output for run in asyncio.run(many())] == [str(n) for n in range(20)]
    assert 20 in sizes


def test_a_run_with_function_agents_goes_on_only_in_a_program_that_has_them(tmp_path):
    workflow = wfc.compile(recipe(step("a")), workspace=tmp_path)
    run = wfc.run(workflow, agents={"scripted": lambda turn: wfc.Result(signal="need_input")})
    with wfc.Client() as client:
        with pytest.raises(wfc.Refusal, match="Python function"):
            client.reply(run.id, "yes")
        assert client.view(run.id).status == "paused" and client.cancel(run.id).status == "aborted"
