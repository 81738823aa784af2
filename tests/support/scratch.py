"""A scratch workspace, home and PATH in which to call the real `wfc` command."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[2] / ".tools"
# Only these are linked into the scratch's PATH, so that no coding agent on the machine is ever found.
UTILITIES = ("sh", "bash", "cat", "env", "git", "ls", "mkdir", "rm", "sleep", "touch", "true", "uname")


def need(path, how):
    """`path`, or a skip that says how to get it. In CI a missing program is a failure."""
    if path is None or not Path(path).exists():
        (pytest.fail if os.environ.get("WFC_TESTS_NEED_ALL") else pytest.skip)(f"missing program: {how}")
    return Path(path)


def until(condition, seconds=30):
    """The first true value of `condition()`."""
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, "gave up waiting"
        time.sleep(0.02)
    return value


class Scratch:
    def __init__(self, folder):
        self.root, self.home, self.bin = (folder.resolve() / name for name in ("my projé", "home", "bin"))
        for path in (self.root, self.home, self.bin):
            path.mkdir()
        for name in UTILITIES:
            self.link(name, shutil.which(name))
        self.env = {
            "PATH": str(self.bin),
            "HOME": str(self.home),
            "SHELL": "/bin/sh",
            "LANG": "C.UTF-8",
            "WFC_DB": str(self.home / "runs.db"),
            "WFC_TRUST": "1",
        }
        self.started = []

    def link(self, name, target):
        (self.bin / name).symlink_to(target)

    def write(self, name, content):
        """Write text, bytes or JSON beneath the workspace, and return `name`."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            content = json.dumps(content, indent=1)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def start(self, *args, cwd=None):
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "wfc", *map(str, args)],
            cwd=cwd or self.root,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )
        self.started.append(process)
        return process

    def collect(self, process, seconds=90):
        stdout, stderr = process.communicate(timeout=seconds)
        assert "Traceback" not in stderr, stderr
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def wfc(self, *args, cwd=None):
        return self.collect(self.start(*args, cwd=cwd))

    def json(self, *args, cwd=None):
        done = self.wfc(*args, "--json", cwd=cwd)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def close(self):
        for process in self.started:
            if process.poll() is None:
                process.terminate()
                process.communicate(timeout=30)
