"""What a command costs in the sandbox, beside Anthropic's `srt`: `python -m benchmarks.sandbox`.

Each is timed as an agent would see it, from starting the shell to its exit. wfc's time includes all that it does before
and after a command. The workspace is a git repository with ten files in each folder, and a rule hides its `.env`.
"""

import asyncio
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from benchmarks.measure import ROOT, print_table, ratio_row
from wfc_runtime.config import SandboxTable
from wfc_runtime.permissions.policy import Policy
from wfc_runtime.permissions.rules import parse_rule
from wfc_runtime.ports import Site
from wfc_runtime.sandbox.agent_shell import AgentShell, ShellUse
from wfc_runtime.sandbox.sandbox import Sandbox
from wfc_runtime.system.processes import Spawner

SRT = ROOT / ".tools/srt/node_modules/.bin/srt"
SIZES = (2_000, 20_000, 100_000)
ROUNDS = 9
LINES = {"`true`": "true", "A commit": "echo more >> notes && git add notes && git commit -qm More"}


class Context:
    def __init__(self, root: Path) -> None:
        self.site, self.spawner = Site("benchmark", (str(root),)), Spawner()

    def note_block(self, reason: str, rule: str | None) -> None:
        raise AssertionError(reason)


def make_workspace(root: Path, files: int) -> None:
    for number in range(files):
        path = root / f"part{number // 1000}/folder{number // 10}/file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    (root / ".gitignore").write_text(".env\n")
    (root / ".env").touch()
    settings = "git config user.name Ada && git config user.email ada@example.invalid"
    subprocess.run(f"git init -q && {settings} && git add -A && git commit -qm First", shell=True, cwd=root, check=True)
    time.sleep(2.5)  # A folder that has only just changed is listed again for each command.


async def milliseconds(root: Path, *argv: object) -> float:
    start = time.perf_counter()
    await asyncio.to_thread(subprocess.run, list(map(str, argv)), cwd=root, check=True)
    return 1000 * (time.perf_counter() - start)


async def compare(folder: Path, files: int) -> list[list[str]]:
    root, settings = folder / "workspace", folder / "srt.json"
    make_workspace(root, files)
    walls = {"denyRead": [str(root / ".env")], "allowWrite": ["."], "denyWrite": []}
    settings.write_text(json.dumps({"network": {"allowedDomains": [], "deniedDomains": []}, "filesystem": walls}))
    policy = Policy(roots=(str(root),), rules=(parse_rule("fs_read:**/.env", "deny"),))
    shell, rows = AgentShell(folder / "shell", shutil.which("bash"), ShellUse()), []
    async with shell.serving():
        for title, line in LINES.items():
            times = defaultdict(list)
            sandbox = Sandbox(lambda: policy, SandboxTable(), Context(root))
            shell.expect(line, sandbox)
            first = await milliseconds(root, shell.path, "-c", line)
            for _ in range(ROUNDS):
                times["ours"].append(await milliseconds(root, shell.path, "-c", line))
            for _ in range(ROUNDS):
                times["bare"].append(await milliseconds(root, "bash", "-c", line))
                times["srt"].append(await milliseconds(root, SRT, "--settings", settings, "-c", line))
            await sandbox.aclose()
            ours, bare, theirs = (statistics.median(times[name]) for name in ("ours", "bare", "srt"))
            rows.append(
                [*ratio_row(f"{title}, {files:,} files", ours, "srt", theirs), f"{bare:.0f} ms", f"{first:,.0f} ms"]
            )
    return rows


def main() -> None:
    subprocess.run([ROOT / ".ci/install-sandbox", "--peer"], check=True)
    rows = []
    for files in SIZES:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name).resolve()
            (folder / "home").mkdir()
            os.environ["HOME"] = str(folder / "home")
            rows += asyncio.run(compare(folder, files))
    header = ["Command", "wfc", "Beside", "Its time", "Ratio", "Unconfined", "wfc's first of a turn"]
    print_table("A command in the sandbox", header, rows)


if __name__ == "__main__":
    main()
