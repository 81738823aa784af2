"""A scratch workspace, home and PATH in which to call the real `wfc` command."""

import json
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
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
        self.python = sys.executable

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
        return self.spawn([self.python, "-P", "-m", "wfc", *args], cwd=cwd)

    def spawn(self, argv, cwd=None, **options):
        """Start any program as wfc would be started."""
        process = subprocess.Popen(
            list(map(str, argv)),
            cwd=cwd or self.root,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            **options,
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


class OrdinaryScratch(Scratch):
    """A scratch whose programs have none of root's powers: if the tests run as root, they run as `nobody`."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="wfc-user-"))  # Only its owner can enter pytest's own.
        super().__init__(self.folder)
        self._identity = {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self._identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            self.python = self._python_within_reach()
            self.env["PYTHONPATH"] = os.pathsep.join(filter(_is_outside_standard_library, sys.path))

    def spawn(self, argv, cwd=None, **options):
        if self._identity:  # The test itself has written files here, as root.
            owner = f"{self._identity['user']}:{self._identity['group']}"
            subprocess.run(["chown", "-RPh", "--from=0", owner, self.folder], stderr=subprocess.DEVNULL, check=False)
        return super().spawn(argv, cwd, **self._identity, **options)

    def close(self):
        super().close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _python_within_reach(self):
        """The tests' own may be installed in root's home folder."""
        system = f"/usr/bin/python{sys.version_info.major}.{sys.version_info.minor}"
        can_run = subprocess.run(["test", "-x", sys.executable], check=False, **self._identity).returncode == 0
        return sys.executable if can_run else str(need(system, f"{system}, for an ordinary user to run"))


def _is_outside_standard_library(folder):
    return "site-packages" in folder or not Path(folder).is_relative_to(sys.base_prefix)
