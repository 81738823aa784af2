"""Gives a scratch the sandbox's programs, and the utilities that agents' command lines use."""

import shutil
import subprocess
import sys

import pytest

from tests.support.scratch import need

UTILITIES = (
    *("awk", "basename", "chmod", "cp", "curl", "cut", "diff", "dirname", "find", "grep", "head", "id", "kill", "ln"),
    *("mktemp", "mv", "nohup", "pkill", "ps", "readlink", "sed", "seq", "sort", "tail", "tar", "tee", "timeout", "tr"),
    *("echo", "setsid", "uniq", "unshare", "wc", "xargs"),
)


def add_sandbox(scratch):
    """Skips the test where the machine has no sandbox, judging that without wfc's own trial."""
    if sys.platform != "linux":
        pytest.skip("these tests know only bubblewrap")
    link_programs(scratch, "bwrap", "nsenter", *UTILITIES)
    trial = scratch.spawn(["bwrap", "--unshare-user", "--disable-userns", "--ro-bind", "/", "/", "true"])
    if scratch.collect(trial).returncode:
        need(None, "a bubblewrap that may make user namespaces; see docs/sandbox.md")
    if not (scratch.bin / "python3").exists():
        scratch.link("python3", need(shutil.which("python3", path="/usr/bin"), "/usr/bin/python3"))


def link_programs(scratch, *names):
    for name in names:
        if not (scratch.bin / name).exists():
            scratch.link(name, need(shutil.which(name), f"{name}, from .ci/install-sandbox"))


def git(scratch, *arguments, cwd=None):
    command = ["git", "-c", "safe.directory=*", *arguments]
    done = subprocess.run(
        command, cwd=cwd or scratch.root, env=scratch.env, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def start_repository(scratch):
    """Commits whatever the workspace holds, on `main`."""
    scratch.write(scratch.home / ".gitconfig", "[user]\nname = Ada\nemail = ada@example.invalid\n")
    scratch.write("README.md", "one\n")
    git(scratch, "init", "-q", "-b", "main")
    git(scratch, "add", "-A")
    git(scratch, "commit", "-qm", "First")
