"""What must be the same on SQLite and on Postgres."""

import subprocess
import sys
import time
from pathlib import Path
from subprocess import PIPE

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select

from tests.support.recipes import parallel, repeat, step
from tests.support.scratch import until
from wfc_compiler.errors import Refusal
from wfc_runtime.core.events import Retry
from wfc_runtime.engine.journal import Outcome, StoreError
from wfc_runtime.messages import MAX_OUTPUT_BYTES, Failed, Finished, Usage
from wfc_runtime.store import inbox, migrations, tables
from wfc_runtime.store.deletion import delete_runs

AWKWARD = "a\0b \\x00 '\"%s%b {x} \r\n\U0001f600\ufffe"


def row_counts(store):
    with store.transaction() as connection:
        counts = {
            t.name: connection.scalar(select(func.count()).select_from(t)) for t in tables.Row.metadata.sorted_tables
        }
    return {name: count for name, count in counts.items() if count}


def test_a_run_comes_back_as_its_driver_had_it(bench):
    inner = repeat("inner", step("a"), times=2, at_cap="continue")
    nodes = repeat("outer", parallel("both", "all", inner, step("b")), step("ask"), times=3)
    asks = Finished("?", "warning", "Which?")
    driven = bench.drive(
        bench.record(nodes), lambda t: asks if (t.node, t.iterations) == ("ask", (2,)) else Finished(t.node, "success")
    )

    loaded, history = bench.open().load(driven.id, history=True)
    assert loaded.run.state.status == "paused"
    for part in ("state", "settings", "executions", "node_states"):
        assert getattr(loaded.run, part) == getattr(driven.run, part)
    assert (loaded.created, loaded.agents, loaded.epoch) == (driven.created, driven.agents, 1)
    assert sorted(entry.iterations for entry in history if entry.node == "a") == [(1, 1), (1, 2), (2, 1), (2, 2)]


def test_nul_bytes_and_other_awkward_text_are_kept_exactly(bench):
    record = bench.record(step("a\0", "{{task}}"), inputs={"task": AWKWARD}, label="x\0y", name="n\0")
    bench.drive(record, lambda turn: Finished(turn.text, "warning", AWKWARD))

    store = bench.open()
    loaded, _ = store.load(record.id)
    entry = loaded.run.find("a\0")
    assert (loaded.run.settings.inputs["task"], entry.output, entry.message) == (AWKWARD,) * 3
    assert [line.text for line in store.lines(loaded) if line.kind in ("prompt", "output")] == [AWKWARD] * 2
    assert [(run.recipe, run.label) for run in store.listing()] == [("n\\x00", "x\\x00y")]


def test_the_largest_output_is_kept_exactly(bench):
    output = (bytes(range(128)).decode() * (MAX_OUTPUT_BYTES // 128))[:MAX_OUTPUT_BYTES]
    record = bench.drive(bench.record(), lambda _: Finished(output, "success"))
    is_same = bench.open().load(record.id)[0].run.find("a").output == output
    assert is_same


def test_retrying_a_loop_keeps_its_old_iterations_as_earlier_attempts(bench):
    results = iter([Finished("old")] * 3 + [Failed("no")])
    record = bench.drive(bench.record(repeat("loop", step("a"), times=3)), lambda _: next(results), then=[Retry()])
    _, history = bench.open().load(record.id, history=True)
    kept = sorted((each.attempt, each.iterations, each.status, each.live) for each in history if each.node == "a")
    assert kept == [*((1, (count,), "completed", False) for count in (1, 2, 3)), (2, (1,), "failed", True)]


def test_an_earlier_owner_writes_nothing_and_holds_up_no_other_run(bench):
    old, new = bench.open(), bench.open()
    taken, kept = bench.record(), bench.record()
    bench.commit(old, taken, kept)
    current = new.take(taken.id)

    for record in (taken, kept, current):
        record.run.log(None, "note", "new" if record is current else "old")
    assert bench.commit(old, taken, kept) == {taken.id}
    assert new.load(taken.id)[0].run.state.log_size == 0
    assert not bench.commit(new, current)
    assert [[line.text for line in new.lines(each)] for each in (current, kept)] == [["new"], ["old"]]


def test_a_commit_that_fails_leaves_nothing_and_the_next_one_works(bench):
    store, first, second = bench.open(), bench.record(), bench.record()
    second.run.log(None, "note", "once")
    second.run.changes.lines *= 2
    with pytest.raises(StoreError):
        bench.commit(store, first, second)
    assert row_counts(store) == {}
    assert not bench.commit(store, first)


def test_a_run_has_one_owner_at_a_time(bench):
    mine, theirs = bench.open(), bench.open()
    release, other = mine.lock("abc"), mine.lock("abd")
    assert (mine.lock("abc"), theirs.lock("abc")) == (None, None)
    release()
    assert theirs.lock("abd") is None
    theirs.lock("abc")()
    other()


def test_a_lock_dies_with_its_process(bench):
    store, record = bench.open(), bench.record()
    bench.commit(store, record)
    hold = "import sys; from wfc_runtime.store.store import Store as S; s = S(sys.argv[1]); r = s.lock(sys.argv[2])"
    command = [sys.executable, "-c", f"{hold}; print(flush=True); input()", bench.location, record.id]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        owner.stdout.readline()
        assert store.listing()[0].status == "running"
        owner.kill()
    until(lambda: store.listing()[0].status == "paused")


def test_a_request_is_answered_by_its_owners_commit(bench, monkeypatch):
    owner, sender, record = bench.open(), bench.open(), bench.record()
    bench.commit(owner, record)
    accepted, refused, withdrawn, forgotten = (sender.post(record.id, b"\0%d" % n) for n in range(4))
    assert [row.request for row in owner.requests()] == [b"\x000", b"\x001", b"\x002", b"\x003"]
    assert sender.collect(accepted) is None

    assert sender.collect(withdrawn, withdraw=True) is None
    bench.commit(owner, record, answers=[(accepted, Outcome()), (refused, no := Outcome("usage", AWKWARD))])
    assert [row.ticket for row in owner.requests()] == [forgotten]
    assert [sender.collect(ticket) for ticket in (accepted, refused, accepted)] == [Outcome(), no, None]

    later = time.time() + inbox.REQUEST_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert owner.requests() == []


def test_deleting_removes_all_of_an_ended_run_and_its_plan_with_the_last(bench):
    store = bench.open()
    first, second = (bench.drive(bench.record(parallel("p", "all", step("a"), step("b")))) for _ in range(2))
    store.post(first.id, b"{}")
    assert delete_runs(store, [first.id]) == [first.id]
    assert bench.open().load(second.id)[0].run.executions == second.run.executions
    assert delete_runs(store, [first.id, second.id]) == [second.id]
    assert row_counts(store) == {}
    with pytest.raises(Refusal, match="deleted"):
        store.take(first.id)

    bench.commit(store, unfinished := bench.record())
    assert not delete_runs(store, [unfinished.id])
    assert store.find(unfinished.id) == unfinished.id


def test_a_run_is_found_by_any_unique_start_of_its_id(bench):
    store = bench.open()
    bench.commit(store, *(bench.record(run_id=run_id) for run_id in ("aaa1", "aab2", "b000")))
    assert [store.find(prefix) for prefix in ("aaa", "AAB", "b")] == ["aaa1", "aab2", "b000"]
    for prefix, said in {"a": "several", "c": "no run", "%": "no run", "a\0": "no run", "": "no run"}.items():
        with pytest.raises(Refusal, match=said):
            store.find(prefix)


def test_the_migrations_make_the_tables(bench):
    with bench.open().transaction() as connection:
        options = {"include_name": lambda name, kind, _: kind != "table" or name.startswith("wfc_")}
        context = MigrationContext.configure(connection, opts=options | {"version_table": migrations.VERSION_TABLE})
        assert compare_metadata(context, tables.Row.metadata) == []
    files = sorted(Path(migrations.__file__).with_name("versions").glob("*.py"))
    assert tuple(file.name[:4] for file in files) == migrations.REVISIONS


def test_a_newer_database_is_refused_and_left_alone(bench):
    store = bench.open()
    with store.transaction() as connection:
        connection.exec_driver_sql("UPDATE wfc_version SET version_num = '9999'")
    with pytest.raises(StoreError, match="newer wfc"):
        bench.open()
    with store.transaction() as connection:
        assert connection.exec_driver_sql("SELECT * FROM wfc_version").all() == [("9999",)]


def test_eight_processes_open_a_new_database_together(location):
    # Forked once the imports are done, so that they really do arrive together.
    script = """if True:
        import multiprocessing, sys, alembic.command
        from wfc_runtime.store.store import Store
        from wfc_runtime.store.locations import open_database
        open_database(sys.argv[1], "")
        context = multiprocessing.get_context("fork")
        gate = context.Barrier(8)
        processes = [context.Process(target=lambda: (gate.wait(), Store(sys.argv[1]).listing())) for _ in range(8)]
        [process.start() for process in processes]
        print([process.join() or process.exitcode for process in processes])
    """
    done = subprocess.run([sys.executable, "-c", script, location], capture_output=True, text=True)
    assert (done.stdout.strip(), done.stderr) == (str([0] * 8), "")


def test_a_lock_lasts_as_long_as_its_owner_and_not_its_forked_child(bench, location):
    script = """if True:
        import os, sys, time
        from wfc_runtime.store.store import Store
        store = Store(sys.argv[1])
        store.lock("run")
        if os.fork():
            time.sleep(60)
        print("forked", flush=True)
        sys.stdin.read()
    """
    store = bench.open()
    with subprocess.Popen([sys.executable, "-c", script, location], stdin=PIPE, stdout=PIPE, text=True) as owner:
        assert owner.stdout.readline() == "forked\n" and not store.lock("run")
        owner.kill()
        until(lambda: store.lock("run"), 10)()


def test_a_prompt_keeps_no_copy_of_the_outputs_in_it(bench):
    large, prompts = "é" * 100_000, []

    def answer(turn):
        prompts.append(turn.text)
        return Finished(large, "success") if turn.node == "a" else Finished("?", "warning")

    record = bench.drive(bench.record(step("a"), step("b", "Compare {{a.output}} with {{a.output}}.")), answer)
    store = bench.open()
    with store.session() as session:
        assert sum(len(row.text) + len(row.parts or b"") for row in session.scalars(select(tables.LineRow))) < 201_000
    assert [line.text for line in store.lines(record) if line.kind == "prompt"] == prompts and large in prompts[1]


def test_a_listing_says_what_a_run_waits_for_and_what_it_cost(bench):
    asks = Finished("?", "warning", "Which?\n" * 100, Usage(7, 0.25))
    asking = bench.drive(bench.record(step("a", "{{task}}"), inputs={"task": "Fix 100%_of it"}), lambda _: asks)
    capped = bench.drive(bench.record(repeat("r", step("a"), stopCondition={"containsText": "no"}, at_cap="continue")))
    store = bench.open()
    [found] = store.listing(search="100%_OF")
    assert (found.id, found.tokens, found.cost, found.has_caveats) == (asking.id, 7, 0.25, False)
    assert [(pause.node, pause.reason, len(pause.message)) for pause in found.pauses] == [("a", "need_input", 200)]
    assert store.listing(run_id=capped.id)[0].has_caveats and not store.listing(search="1%f")


def test_the_log_can_be_read_by_iteration(bench):
    inner = repeat("inner", step("a"), times=11, at_cap="continue")
    record, store = bench.drive(bench.record(repeat("outer", inner, times=2, at_cap="continue"))), bench.open()
    assert {line.iterations for line in store.lines(record, nodes=["a"], iterations=(2, 1))} == {(2, 1)}
    assert [line.kind for line in store.lines(record, nodes=["a"], iterations=(1,), without=["status"], last=3)] == [
        "output",
        "prompt",
        "output",
    ]
