"""A scratch in which the agent `scripted` is the puppet."""

import contextlib
import json
import sys
from pathlib import Path

import psutil

from tests.support.recipes import recipe
from tests.support.scratch import Scratch, until

PUPPET = [sys.executable, "-I", "-S", str(Path(__file__).with_name("puppet.py"))]


def is_alive(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def reasons(run):
    return [pause["reason"] for pause in run["pauses"]]


class Stage(Scratch):
    def __init__(self, folder):
        super().__init__(folder)
        self.write("wfc.toml", f"[agents.scripted]\ncommand = {json.dumps(PUPPET)}\n")
        self.write("calls", "")

    def recipe(self, *nodes, **fields):
        return self.write("sample.workflow.json", recipe(*nodes, **fields))

    def calls(self, node=None):
        lines = (self.root / "calls").read_text().split("\n")[:-1]
        return [call for call in map(json.loads, lines) if node in (None, call["node_id"])]

    def order(self):
        return " ".join(call["node_id"] for call in self.calls())

    def reached(self, node):
        """The run's id, once this step has started."""
        return until(lambda: self.calls(node))[0]["run_id"]

    def pid_in(self, name):
        until((self.root / name).exists)
        return int((self.root / name).read_text())

    def report(self, process):
        """The exit code and the run that a command printed with --json."""
        done = self.collect(process)
        return done.returncode, json.loads(done.stdout or "null")
