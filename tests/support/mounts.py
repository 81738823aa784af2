"""Lets a test's process have mounts of its own."""

import functools
import shutil
import subprocess

from tests.support.scratch import need


@functools.cache
def private_mounts():
    """The start of a command line."""
    command = [str(need(shutil.which("unshare"), "unshare, from util-linux")), "--map-root-user", "--mount"]
    works = subprocess.run([*command, "true"], capture_output=True, check=False).returncode == 0
    need(command[0] if works else None, "a system that allows user namespaces")
    return command
