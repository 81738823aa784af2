"""What each release stored must open, whole, and go on. The files in the folders beside this one are never edited."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import MetaData, create_engine

import wfc
from tests.support.postgres import query
from wfc_runtime.store import migrations
from wfc_runtime.store.locations import open_database

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/runs.db"))
first_release = pytest.mark.parametrize("release", RELEASES[:1], ids=lambda path: path.name)
later_releases = pytest.mark.parametrize("release", RELEASES[1:], ids=lambda path: path.name)  # From `make.py`.


@pytest.fixture
def project(release, tmp_path, monkeypatch):
    """A copy of the release's files. Its runs were launched in /project, and are pointed at the copy."""
    monkeypatch.setenv("SHELL", "/bin/sh")
    folder = Path(shutil.copytree(release, tmp_path.resolve() / "project"))
    (folder / "go").touch()
    with closing(sqlite3.connect(folder / "runs.db")) as database, database:
        moved = "CAST(replace(CAST(settings AS TEXT), '/project', ?) AS BLOB)"
        database.execute(f"UPDATE wfc_launches SET settings = {moved}", [str(folder)])
    return folder


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, project):
    """The release's database, or the same rows in the tables that the release made on Postgres."""
    if request.param == "sqlite":
        return str(project / "runs.db")
    url = request.getfixturevalue("postgres").new_database()
    old, server = create_engine(f"sqlite:///{project / 'runs.db'}"), open_database(url, "wfc")
    with old.connect() as source, server.migrating() as target:
        migrations.upgrade(target, source.exec_driver_sql("SELECT * FROM wfc_version").scalar_one())
        (tables := MetaData()).reflect(source)
        for table in tables.sorted_tables:
            if table.name != "wfc_version" and (rows := source.execute(table.select()).mappings().all()):
                target.execute(table.insert(), rows)
    old.dispose()
    server.close()
    return url


@first_release
def test_its_plan_runs(project):
    workflow = wfc.compile(project / "kept.plan.json", workspace=project)
    run = wfc.run(workflow, {"middle": """echo '{"ok": true}' > verdict.json"""}, db=project / "new.db", trust=True)
    assert run.status == "completed" and "é one" in run.nodes[-1].output


@first_release
def test_its_runs_read_back_and_go_on(database):
    with wfc.Client(database) as client:
        ids = {run.label: run.id for run in client.runs()}
        views = {label: client.view(run, history=True) for label, run in ids.items()}
        assert {label: [view.status, *(pause.reason for pause in view.pauses)] for label, view in views.items()} == {
            "completed": ["completed"],
            "failed": ["failed"],
            "killed": ["paused", "interrupted"],
            "waiting": ["paused", "need_input"],
            "capped": ["paused", "max_iterations"],
        }
        listed = {run.label: [run.status, *(pause.reason for pause in run.pauses)] for run in client.runs()}
        assert all(listed[label] == [view.status, *(p.reason for p in view.pauses)] for label, view in views.items())
        assert [node.output for node in views["capped"].nodes if node.id == "count"] == ["poll 1", "poll 2"]
        assert [line.text for line in client.log(ids["completed"], "first")] == [
            "running",
            "é one",
            "é one",
            "completed",
        ]

        client.retry(ids["failed"])
        client.resume(ids["killed"])
        client.reply(ids["waiting"], "true")
        client.reply(ids["waiting"], "true")
        for label in ("failed", "killed", "waiting", "capped"):
            run = client.resume(ids[label], complete_loop=True)
            assert (run.status, run.summary.steps) == ("completed", 6)
            assert all(text in run.nodes[-1].output for text in ("é one", "poll 2", "/project/wfc.toml"))


@later_releases
def test_its_plan_of_a_wfc_recipe_runs(project):
    run = wfc.run(wfc.compile(project / "kept.plan.json", workspace=project), db=project / "new.db", trust=True)
    assert run.status == "completed" and "round 2" in run.nodes[-1].output


@later_releases
def test_its_runs_of_a_wfc_recipe_read_back_and_go_on(database, project):
    with wfc.Client(database) as client:
        ids = {run.label: run.id for run in client.runs()}
        views = {label: client.view(run, history=True) for label, run in ids.items()}
        assert {label: [view.status, *(pause.reason for pause in view.pauses)] for label, view in views.items()} == {
            "completed": ["completed"],
            "failed": ["failed"],
            "killed": ["paused", "interrupted"],
            "asking": ["paused", "approval"],
        }
        assert str(views["asking"].pauses[0].ref) == "ok#2"

        # Their environments stayed on the machine that launched them.
        ended = {
            "failed": client.retry(ids["failed"], new_env=True),
            "killed": client.resume(ids["killed"], new_env=True),
            "asking": client.approve(ids["asking"], choice="now", new_env=True),
        }
        for run in ended.values():
            assert run.status == "completed"
            assert all(text in run.nodes[-1].output for text in ("é one", "round 2", "/project/wfc.toml"))
            names = [node.output for node in client.view(run.id, history=True).nodes if node.id == "name"]
            assert [name.splitlines()[1] for name in names] == ["a", "b"]
        assert [line.text for line in client.log(ids["killed"], "left")].count("running") == 1
        assert (project / "tidied").read_text() == "tidy\n" * 3


@pytest.mark.parametrize(("release", "database"), [(RELEASES[0], "postgres")], indirect=["database"], ids=["0.1.0"])
def test_its_workers_lose_their_runs_and_are_told_why(database):
    epochs = dict(query(database, "SELECT id, epoch FROM wfc_runs"))
    wfc.Client(database).close()
    assert all(epoch > epochs[run] for run, epoch in query(database, "SELECT id, epoch FROM wfc_runs"))
    with pytest.raises(psycopg.Error, match="a newer wfc has upgraded this database"):
        query(database, "SELECT EXISTS (SELECT FROM wfc_workers WHERE id = 1)")  # As each heartbeat does.
