"""URLs, lost connections, and the jobs that go with commits."""

import importlib.util
import threading
import time
from pathlib import Path

import procrastinate
import pytest

from tests.support.postgres import query
from tests.support.scratch import until
from wfc_compiler.errors import Refusal
from wfc_runtime.engine.journal import Commit, StoreError
from wfc_runtime.store.deletion import delete_runs
from wfc_runtime.store.store import Store
from wfc_runtime.system import environment


@pytest.fixture
def location(postgres):
    return postgres.new_database()


def hand_over(store, record, when):
    return store.commit([Commit(record, record.run.take_changes(), not record.epoch, (), when)])


def jobs(location):
    return query(location, "SELECT args->>'run', scheduled_at > now() + '50 min' FROM procrastinate_jobs")


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("postgresql://wfc:hunter2@/postgres?host=HOST", "password authentication failed"),
        (" postgres://wfc@/postgres?password=hunter2&host=HOST\n", "password authentication failed"),
        ("postgresql+psycopg://wfc@/postgres?host=HOST&password=hunter2", "password authentication failed"),
        ("postgresql://wfc@/postgres?host=HOST&sslpassword=hunter2", "no password supplied"),
        ("postgresql://wfc:hunter2@/postgres?host=HOST/nowhere", "Is the server running"),
        ("postgresql://wfc:x@hunter2@/postgres?host=HOST", "%40"),
        ("postgresql://wfc:x/hunter2@/postgres?host=HOST", "%2F"),
        ("postgresql://wfc:%hunter2@/postgres?host=HOST", "%25"),
        ("postgresql:///postgres?host=HOST&password=x&hunter2", "%26"),
        ("postgresql:/wfc:hunter2@/postgres", "as a URL"),
        ("host=HOST password=hunter2", "as a URL"),
        ("mysql://wfc:hunter2@/runs", "cannot store runs in mysql"),
    ],
)
def test_a_url_that_does_not_work_is_explained_without_its_password(postgres, url, said):
    with pytest.raises(Refusal, match=said) as refused:
        Store(url.replace("HOST", str(postgres.folder)))
    assert "hunter2" not in str(refused.value)


def test_a_short_password_withholds_only_the_variables_that_use_it_as_one(monkeypatch):
    monkeypatch.setattr(environment, "_withheld", set())
    environment.withhold("bin", "")
    telling = {"URL": "postgres://u:bin@db/x", "DSN": "user=u password=bin", "DB_PASS": "bin", "JSON": '{"pw": "bin"}'}
    innocent = {"TOOLS": "/usr/bin", "MODE": "binary", "USER": "bin", "OTHER": "bin://host"}
    assert environment.inheritable(telling | innocent) == innocent


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(Refusal, match=r"\[postgres\]"):
        Store("postgresql:///runs")


def test_a_job_stands_or_falls_with_its_commit(bench):
    store, record = bench.open(), bench.record()
    record.run.log(None, "note", "once")
    record.run.changes.lines *= 2
    with pytest.raises(StoreError):
        hand_over(store, record, 0)
    assert jobs(bench.location) == []

    hand_over(store, record, 0)
    assert jobs(bench.location) == [(record.id, None)]
    hand_over(store, store.take(record.id), time.time() + 3600)
    assert hand_over(store, record, 0) == {record.id}
    assert jobs(bench.location) == [(record.id, True)]


def test_lost_locks_are_noticed_and_then_the_store_carries_on(bench):
    store, record = bench.open(), bench.record()
    release = store.lock(record.id)
    bench.commit(store, record)
    query(bench.location, "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = 'wfc'")

    for _ in range(2):
        with pytest.raises(StoreError):
            store.check_locks()
    release()
    time.sleep(0.3)
    assert store.lock(record.id)
    assert not bench.commit(store, store.take(record.id))


def test_deleting_a_run_spares_a_plan_that_a_launch_is_about_to_use(bench):
    launcher, deleter = bench.open(), bench.open()
    ended, new = bench.drive(bench.record()), bench.record()
    deleting = threading.Thread(target=delete_runs, args=[deleter, [ended.id]])
    insert_rows = launcher._writer._sql.execute

    def insert_then_delete(cursor, statement, rows):
        insert_rows(cursor, statement, rows)
        if "wfc_plans" in statement:
            deleting.start()
            until(lambda: not deleting.is_alive() or query(bench.location, "SELECT 1 FROM pg_locks WHERE NOT granted"))

    launcher._writer._sql.execute = insert_then_delete
    bench.commit(launcher, new)
    deleting.join()
    assert [run.id for run in deleter.listing()] == [bench.open().load(new.id)[0].id]


def test_procrastinates_tables_are_those_of_every_release():
    """If this fails, allow the new version only together with a revision that applies its migrations."""
    migrations = Path(procrastinate.__file__).parent.glob("sql/migrations/*.sql")
    assert max(path.name for path in migrations) == "03.04.00_50_post_add_retry_failed_job_procedure.sql"
