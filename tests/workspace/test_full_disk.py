"""A real disk that fills up: a small tmpfs, in a mount namespace of the test's own."""

import shlex
import shutil

import pytest

from tests.support.mounts import private_mounts
from tests.support.recipes import parallel
from tests.workspace.project import sh, writes

pytestmark = pytest.mark.slow

FILL = '(cat /dev/zero > "$DISK/filler") 2> /dev/null; true'


@pytest.fixture(autouse=True)
def mounts(scratch):
    """Before `project` takes the machine's programs off the PATH."""
    private_mounts()
    scratch.link("mount", shutil.which("mount"))


def on_a_small_disk(project, folder, script):
    """Run shell lines with `folder` moved to a disk of 4 MB, and return what they printed."""
    scratch = project.scratch
    folder.mkdir(parents=True, exist_ok=True)
    scratch.env["DISK"] = str(folder)
    opening = f"""
        wfc() {{ {shlex.quote(scratch.python)} -P -m wfc "$@" 2>&1; echo "exit $?"; }}
        latest() {{ wfc list --json | grep -o -m1 '[0-9a-f]\\{{12\\}}' | head -1; }}
        cp -a "$DISK" ~/kept && mount -t tmpfs -o size=4m,mode=755 none "$DISK" && cp -a ~/kept/. "$DISK" && cd "$PWD"
    """
    return scratch.collect(scratch.spawn([*private_mounts(), "sh", "-c", opening + script]), 300).stdout


def test_a_merge_that_does_not_fit_changes_nothing_and_is_made_once_there_is_room(project):
    branch = writes("x", "rm old.txt", "mkdir -p z", "head -c 1000000 /dev/zero > z/large", f"{{ {FILL}; }}")
    name = project.recipe(parallel("p", "all", branch, sh("y")) | {"isolate": True})
    project.write({".git/info/exclude": "filler\n"})
    script = f"""
        wfc run {name}; echo "paused with: $(git status --porcelain)."
        rm z/filler; wfc resume $(latest); git status --porcelain -uall
    """
    paused, _, resumed = on_a_small_disk(project, project.top / "z", script).partition("paused with: ")
    assert "No space left on device" in paused and paused.endswith("exit 3\n"), paused
    assert resumed.startswith(".\n") and resumed.endswith("exit 0\n D old.txt\n?? x.txt\n?? z/large\n"), resumed


def test_a_copy_that_does_not_fit_says_so_and_is_made_on_a_retry(project):
    project.write({"large.bin": b"x" * 1_000_000})
    name = project.recipe(sh("fill", FILL), parallel("p", "all", writes("x"), sh("y")) | {"isolate": True})
    script = f'wfc run {name}; rm "$DISK/filler"; wfc retry $(latest)'
    failed, _, retried = on_a_small_disk(project, project.data / "copies", script).partition("exit 1\n")
    assert "its copy of the workspace could not be made" in failed and "No space left on device" in failed, failed
    assert retried.endswith("exit 0\n") and project.read("x.txt") == "x\n" and project.copies() == []


def test_a_checkpoint_that_does_not_fit_is_reported_and_the_work_is_kept(project):
    name = project.recipe(writes("a", f"{{ {FILL}; }}"), sh("b", 'rm "$DISK/filler"'), writes("c"))
    script = f"wfc run {name}; wfc undo $(latest); wfc undo $(latest) --from c"
    ran, refused, undone, _ = on_a_small_disk(project, project.top / ".git", script).split("exit ")
    assert "no checkpoint could be taken around a" in ran and "is full" in ran and "is missing" in refused, ran
    assert undone.startswith("2\n") and project.status() == ["?? a.txt"]
