"""A database file in trouble gives a clear error, and keeps what it had."""

import contextlib
import json
import os
import resource
import signal
import sqlite3
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from sqlalchemy import event

from tests.support.mounts import private_mounts
from tests.support.recipes import repeat, step
from wfc_runtime.engine.journal import StoreError
from wfc_runtime.messages import Finished
from wfc_runtime.store import sqlite
from wfc_runtime.store.deletion import delete_runs


@pytest.fixture
def location(tmp_path):
    return str(tmp_path / "state/runs.db")


@contextlib.contextmanager
def full_database(store):
    def cap(connection, *_):
        connection.execute("PRAGMA max_page_count = 1")  # It cannot go below the present size.

    event.listen(store.database.engine, "checkout", cap)
    yield
    event.remove(store.database.engine, "checkout", cap)


@contextlib.contextmanager
def no_room_for_files(store):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@contextlib.contextmanager
def another_writer(store):
    with contextlib.closing(sqlite3.connect(store.database.name)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


@pytest.mark.parametrize(
    ("trouble", "said"),
    [(full_database, "disk is full"), (no_room_for_files, "disk I/O error"), (another_writer, "is locked")],
)
def test_a_write_that_cannot_be_made_harms_nothing(bench, monkeypatch, trouble, said):
    monkeypatch.setattr(sqlite, "BUSY_SECONDS", 0.05)
    earlier, store, record = bench.drive(bench.record()), bench.open(), bench.record()
    record.run.log(None, "note", "x" * 2**21)
    with trouble(store):
        with pytest.raises(StoreError, match=f"{bench.location}.*{said}"):
            bench.commit(store, record)
        assert [run.id for run in store.listing()] == [earlier.id]

    bench.commit(store, record)
    assert store.load(earlier.id)[0].run.executions == earlier.run.executions
    with store.transaction() as connection:
        assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"


def test_a_read_only_database_refuses_writes():
    # Root may write anything, so it becomes another user, once it has read all the modules that it needs.
    script = """if True:
        import os, sys
        from wfc_runtime.store.store import Store, StoreError
        Store(sys.argv[1]).close()
        if os.geteuid() == 0:
            os.system(f"chown -R 65534 {os.path.dirname(sys.argv[1])}")
            os.setuid(65534)
        os.chmod(sys.argv[1], 0o400)
        before = open(sys.argv[1], "rb").read()
        try:
            Store(sys.argv[1]).post("abc", b"{}")
        except StoreError as error:
            print(error, open(sys.argv[1], "rb").read() == before)
    """
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run([sys.executable, "-c", script, f"{folder}/runs.db"], capture_output=True, text=True)
    assert "readonly database" in done.stdout, done.stderr
    assert done.stdout.endswith("True\n")


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda data: b"These are my notes.\n" * 100, "not a database"),
        (lambda data: data[: len(data) // 2], "malformed"),
        (lambda data: data[:4096] + b"\xff" * (len(data) - 4096), "malformed"),
        (lambda data: data.replace(b'[]{"status"', b'[,{"status"'), "malformed"),
    ],
    ids=["another kind of file", "cut short", "overwritten", "a value changed"],
)
def test_a_damaged_file_is_reported_and_left_as_it_is(bench, damage, said):
    bench.drive(bench.record())
    path = Path(bench.location)
    path.write_bytes(damaged := damage(path.read_bytes()))
    with pytest.raises(StoreError, match=f"{bench.location}.*{said}"):
        bench.open().listing()
    bench.close()
    assert path.read_bytes() == damaged


def test_a_place_that_cannot_hold_a_database_is_reported(bench):
    Path(bench.location).parent.write_text("a file")
    with pytest.raises(StoreError, match=bench.location):
        bench.open()


def test_only_their_owner_can_read_the_files(bench):
    old_mask = os.umask(0)
    try:
        bench.open()
        bench.drive(bench.record())
    finally:
        os.umask(old_mask)
    folder = Path(bench.location).parent
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())}
    private_files = dict.fromkeys(("runs.db", "runs.db-wal", "runs.db-shm"), 0o600)
    assert modes == private_files | {"state": 0o700, "runs.db.locks": 0o700}


def test_deleting_gives_the_space_back(bench):
    kept, large = bench.drive(bench.record()), bench.drive(bench.record(), lambda _: Finished("x" * 20_000_000))
    store = bench.open()
    delete_runs(store, [large.id])
    assert sum(path.stat().st_size for path in Path(bench.location).parent.glob("runs.db*")) < 300_000
    assert store.load(kept.id)[0].run.executions == kept.run.executions


@pytest.mark.slow
def test_runs_can_be_listed_and_deleted_on_a_full_disk(bench, tmp_path):
    """On a small disk of its own, which a mount namespace lets any user have."""
    long = repeat("loop", step("a"), times=1000, at_cap="continue")
    kept, large = bench.drive(bench.record()), bench.drive(bench.record(long), lambda _: Finished("x" * 3000))
    script = """
        set -e
        mount -t tmpfs -o size=16m small disk && cp -r state/. disk
        cat /dev/zero >disk/filler 2>/dev/null || true
        "$0" -m wfc delete "$1" >/dev/null
        "$0" -m wfc list --json
        head -c 3000000 /dev/zero >disk/room
    """
    (tmp_path / "disk").mkdir()
    command = [*private_mounts(), "sh", "-c", script, sys.executable, large.id]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"WFC_DB": "disk/runs.db"}, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert [run["id"] for run in json.loads(done.stdout)["runs"]] == [kept.id]
