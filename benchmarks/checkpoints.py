"""Times checkpoints and copies beside the git commands that would otherwise do the job. Each figure is a median."""

import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.measure import print_row, print_table, process, ratio_row
from wfc_runtime.workspace.checkpoints.scanner import Scanner
from wfc_runtime.workspace.checkpoints.store import CheckpointStore
from wfc_runtime.workspace.copies.layout import has_uncommitted_work, lay_out, reuse
from wfc_runtime.workspace.repository import Repository

ROUNDS = 5
COMMIT = "git add -A and commit"
_numbers = itertools.count()


def git(top: Path, *arguments: object) -> None:
    settings = ("-c", "user.name=b", "-c", "user.email=b@example.invalid", "-c", "gc.auto=0")
    subprocess.run(["git", *settings, *map(str, arguments)], cwd=top, check=True, stdout=subprocess.DEVNULL)


def file_at(number: int) -> str:
    return f"package{number // 1000}/module{number // 20 % 50}/file{number}.txt"


def packed_repository(top: Path, files: int) -> Repository:
    top.mkdir()
    git(top, "init", "-q", "-b", "main")
    stream = ["commit refs/heads/main\ncommitter b <b@example.invalid> 0 +0000\ndata 0\n"]
    for number in range(files):
        text = f"line of file {number}\n" * 40
        stream.append(f"M 100644 inline {file_at(number)}\ndata {len(text)}\n{text}\n")
    subprocess.run(["git", "fast-import", "--quiet"], cwd=top, input="".join(stream).encode(), check=True)
    git(top, "reset", "-q", "--hard")
    time.sleep(2.5)  # Neither git nor wfc can go by the times of files that have only just been written.
    git(top, "update-index", "--refresh", "--force-write-index")
    return Repository(top)


def edit_three(top: Path) -> None:
    for _ in range(3):
        with (top / file_at(next(_numbers) * 37 % 2000)).open("a") as file:
            file.write("one more line\n")


def commit(top: Path) -> None:
    git(top, "add", "-A")
    git(top, "commit", "--allow-empty", "-qm", "step")


def timed(action: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    action(*arguments)
    return 1000 * (time.perf_counter() - start)


def first_checkpoint(repository: Repository) -> Scanner:
    scanner = Scanner(CheckpointStore.find_or_create(f"run{next(_numbers)}", repository), repository)
    scanner.take()
    return scanner


def own_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file() and path.stat().st_nlink == 1)


def checkpoints(folder: Path, files: int) -> None:
    repository = packed_repository(folder / f"checkpoints{files}", files)
    top, firsts, steps, commits = repository.top, [], [], []
    for _ in range(ROUNDS):
        firsts.append(timed(first_checkpoint, repository))
        scanner = first_checkpoint(repository)
        edit_three(top)
        steps.append(timed(scanner.take))
        commits.append(timed(commit, top))
    first, step, rival = map(statistics.median, (firsts, steps, commits))
    print_row(ratio_row(f"A step that edits 3 of {files:,} files", step, COMMIT, rival))
    print_row(ratio_row(f"A run's first, of {files:,} files", first, COMMIT, rival))
    scanner.take()
    before = own_bytes(scanner.store.objects)
    idle = statistics.median(timed(scanner.take) for _ in range(ROUNDS))
    stored = own_bytes(scanner.store.objects) - before
    print_row(ratio_row(f"A step that changes none of {files:,} files ({stored} bytes stored)", idle, COMMIT, rival))


def copies(folder: Path, files: int) -> None:
    repository = packed_repository(folder / "copies", files)
    scanner = first_checkpoint(repository)

    def fresh(top: Path) -> None:
        has_uncommitted_work(scanner.store, checkpoint := scanner.take(), repository)
        lay_out(scanner.store, checkpoint, repository, top)

    def later(finished: Scanner, top: Path) -> None:
        """It follows a merge, which has just taken a checkpoint of the workspace."""
        has_uncommitted_work(scanner.store, str(scanner.latest), repository)
        assert reuse(finished, str(scanner.latest), repository, top)

    firsts, laters, rivals = [], [], []
    for number in range(ROUNDS):
        commit(repository.top)
        scanner.take()
        rivals.append(timed(git, repository.top, "worktree", "add", "-q", "--detach", folder / f"rival{number}"))
        firsts.append(timed(fresh, top := folder / f"copy{number}"))
        finished = Scanner(scanner.store, Repository(top))
        edit_three(top)
        edit_three(repository.top)
        time.sleep(2.5)  # The item's steps.
        finished.take()
        scanner.take()
        laters.append(timed(later, finished, folder / f"later{number}"))
    first, later_one, rival = map(statistics.median, (firsts, laters, rivals))
    print_row(ratio_row(f"A copy of {files:,} files", first, "git worktree add", rival))
    print_row(ratio_row("A later item's copy", later_one, "git worktree add", rival))


def reruns(folder: Path, steps: int) -> None:
    """From a command's start until its one step runs: that of a new run, or the last of a long one again."""
    top, wfc = packed_repository(folder / "reruns", 2_000).top, [sys.executable, "-m", "wfc"]
    body = {"type": "run", "id": "count", "command": "echo $WFC_ITERATIONS >> count.txt"}
    loop = {"type": "repeat", "id": "loop", "maxIterations": steps - 1, "onMaxIterations": "continue", "steps": [body]}
    mark = folder / "started"
    last = {"type": "run", "id": "last", "command": f"touch {mark}; echo last >> count.txt"}
    for name, nodes in {
        "long": [loop, last],
        "short": [last | {"command": f"touch {mark}; echo >> short.txt"}],
    }.items():
        (top / f"{name}.wfc.json").write_text(json.dumps({"name": name, "steps": nodes}))

    def until_started(*words: str) -> float:
        start = time.time()
        process([*wfc, *words], top, HOME=str(folder))
        return 1000 * (mark.stat().st_mtime - start)

    run = json.loads(process([*wfc, "run", "long.wfc.json", "--json"], top, HOME=str(folder))[1])["id"]
    again = statistics.median(until_started("rerun", run, "--from", "last") for _ in range(ROUNDS))
    cold = statistics.median(until_started("run", "short.wfc.json") for _ in range(ROUNDS))
    print_row(ratio_row(f"Starting a rerun of the last of {steps:,} steps", again, "wfc run of one step", cold))


def main(parts: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HOME"] = scratch
        os.environ.pop("XDG_DATA_HOME", None)
        print_table("Checkpoints and copies", ["", "wfc", "Beside", "Its time", "Ratio"], [])
        if "checkpoints" in parts:
            checkpoints(Path(scratch), 2_000)
            checkpoints(Path(scratch), 100_000)
        if "copies" in parts:
            copies(Path(scratch), 20_000)
        if "reruns" in parts:
            reruns(Path(scratch), 1_000)


if __name__ == "__main__":
    main(sys.argv[1:] or ["checkpoints", "copies", "reruns"])
