"""The tutorial's own files and commands, and the demo, in a fresh home."""

import contextlib
import os
import pty
import re
import select
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.test_docs import ROOT, blocks
from tests.support.confinement import add_sandbox, link_programs
from tests.support.model_server import Mcp
from tests.support.real_agents import install_agent
from tests.support.real_agents import model as model

pytestmark = pytest.mark.slow
END_OF_COMMAND = "@@ exit code "


@pytest.fixture
def newcomer(scratch):
    del scratch.env["WFC_TRUST"], scratch.env["WFC_DB"]
    scratch.link("wfc", Path(sys.executable).with_name("wfc"))
    return scratch


def tutorial():
    """Each command, with the lines that the page shows under it. A block with a title is a file to write."""
    commands = []
    for language, name, text in blocks(ROOT / "docs/tutorial.md"):
        if name:
            commands.append((f"printf %s {shlex.quote(text)} > {name}", []))
            continue
        assert language == "console"
        for line in text.splitlines():
            if line.startswith("$ "):
                commands.append((line[2:], []))
            else:
                commands[-1][1].append(line)
    return commands


def output_of(scratch, script, *, at_terminal):
    reader, writer = pty.openpty() if at_terminal else os.pipe()
    stdin = writer if at_terminal else subprocess.DEVNULL
    env = scratch.env | {"TERM": "xterm", "COLUMNS": "120"}
    shell = subprocess.Popen(["sh", "-c", script], cwd=scratch.root, env=env, stdin=stdin, stdout=writer, stderr=writer)
    scratch.started.append(shell)
    os.close(writer)
    printed = b""
    with contextlib.suppress(OSError):  # A terminal ends with an error.
        while select.select([reader], [], [], 60)[0] and (chunk := os.read(reader, 65536)):
            printed += chunk
    os.close(reader)
    assert printed.count(END_OF_COMMAND.encode()) == script.count(END_OF_COMMAND), printed.decode()[-2000:]
    return re.sub(r"\x1b\[[\d;?]*\w", "", printed.decode())


@pytest.mark.parametrize("at_terminal", [True, False], ids=["at a terminal", "without one"])
def test_the_tutorial_as_it_stands(newcomer, model, at_terminal):
    add_sandbox(newcomer)
    install_agent(newcomer, "opencode", model)
    model.script("Will users notice", Mcp("submit_result", {"kind": "public"}), "They will.")
    model.script("one line of release notes", "It starts sooner.")
    commands = tutorial()
    script = "".join(f"{command}\necho {END_OF_COMMAND}$?\n" for command, _ in commands)

    results = re.findall(rf"(?s)(.*?){END_OF_COMMAND}(\d+)", output_of(newcomer, script, at_terminal=at_terminal))

    for (command, shown), (printed, code) in zip(commands, results, strict=True):
        expected = {"wfc validate": "1"}.get(command, "3" if command.startswith("wfc wait") else "0")
        assert code == expected, f"{command}\n{printed}"
        pattern = "(?s:.*)".join(".*".join(map(re.escape, line.split("…"))) for line in shown)
        assert re.search(pattern, printed), f"{command}\n{printed}"
    assert (newcomer.root / "DRAFT.md").read_text() == "- It starts sooner.\n"
    assert not (newcomer.root / "NOTES.md").exists()


def test_the_demo_needs_no_agent_and_no_sandbox(newcomer):
    newcomer.link("python3", sys.executable)
    link_programs(newcomer, "cp", "dirname", "mktemp", "sed")

    done = newcomer.collect(newcomer.spawn(["sh", ROOT / "examples/demo.sh"]), 180)

    assert done.returncode == 0, done.stderr
    first, diff, _, rerun = done.stdout.split("\n# ")[1:]
    assert "completed with caveats" in first and "item 2 (basket)" in first
    assert re.findall(r"(?m)^\+\+\+ b/(.*)", diff) == ["shop/stock.py", "shop/tax.py"]
    assert "Reuses 6 steps" in done.stderr and "caveats" not in rerun and "3 files changed, +5 -5" in rerun
