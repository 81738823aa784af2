"""What each release stored must open, whole, and go on. The files in the folders beside this one are never edited."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import wfc

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/runs.db"))
every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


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


@every_release
def test_its_plan_runs(project):
    workflow = wfc.compile(project / "kept.plan.json", workspace=project)
    run = wfc.run(workflow, {"middle": """echo '{"ok": true}' > verdict.json"""}, db=project / "new.db", trust=True)
    assert run.status == "completed" and "é one" in run.nodes[-1].output


@every_release
def test_its_runs_read_back_and_go_on(project):
    with wfc.Client(project / "runs.db") as client:
        ids = {run.label: run.id for run in client.runs()}
        views = {label: client.view(run, history=True) for label, run in ids.items()}
        assert {label: [view.status, *(pause.reason for pause in view.pauses)] for label, view in views.items()} == {
            "completed": ["completed"],
            "failed": ["failed"],
            "killed": ["paused", "interrupted"],
            "waiting": ["paused", "need_input"],
            "capped": ["paused", "max_iterations"],
        }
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
