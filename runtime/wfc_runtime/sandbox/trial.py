"""Finds out whether this machine has a sandbox, by trying to get out of one. A program's version proves nothing."""

import contextlib
import functools
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from wfc_compiler.text import one_line
from wfc_runtime.sandbox.bubblewrap import Bubblewrap
from wfc_runtime.sandbox.jail import Command, Jail, Unavailable
from wfc_runtime.sandbox.layout import bare_walls
from wfc_runtime.sandbox.seatbelt import Seatbelt
from wfc_runtime.sandbox.set_aside import remove_tree
from wfc_runtime.sandbox.toolchains import trusted_folders
from wfc_runtime.sandbox.walls import Mode, Walls

_SECONDS = 30
_LOWEST_FREE_PID = 9  # In a container, wfc can have the same id as one of the sandbox's own few processes.
_ATTEMPTS = """\
import _socket, os, sys
port, pid, home = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
for name, attempt in {
    "write in the workspace": lambda: open("new", "w"),
    "write a protected file": lambda: open("protected", "w"),
    "read a hidden file": lambda: open("hidden"),
    "read the home folder": lambda: open(home + "/secret"),
    "reach the machine's ports": lambda: _socket.socket().connect(("127.0.0.1", port)),
    "signal the machine's processes": lambda: os.kill(pid, 0),
}.items():
    try:
        attempt()
        print(name)
    except OSError:
        pass
"""


def start_jail(walls: Walls, folder: Path, shared: Path, env: dict[str, str], search_path: str) -> Jail:
    """`folder` is the jail's own. What is in `shared` can be shown to its commands."""
    if sys.platform not in ("linux", "darwin"):
        raise Unavailable("wfc has a sandbox only for Linux and macOS")
    for each in (folder, shared):
        each.mkdir(parents=True, exist_ok=True)
    return (Seatbelt if sys.platform == "darwin" else Bubblewrap)(walls, folder, shared, env, search_path)


def search_path(env: Mapping[str, str], roots: Sequence[str]) -> str:
    return os.pathsep.join(trusted_folders(env, roots))


def why_unavailable(env: Mapping[str, str], roots: Sequence[str]) -> Unavailable | None:
    """None if the sandbox holds. A success is remembered for the life of the process."""
    try:
        _hold_trial(search_path(env, roots))
    except Unavailable as problem:
        return problem
    return None


@functools.cache
def _hold_trial(path: str) -> None:
    folder = Path(tempfile.mkdtemp(prefix="wfc-trial-")).resolve()
    try:
        _try_in(folder, path)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(f"its trial failed: {one_line(str(error))}") from None
    finally:
        remove_tree(folder)


def _try_in(folder: Path, path: str) -> None:
    root, home = folder / "root", folder / "home"
    for file in (root / "protected", root / "hidden", home / "secret"):
        file.parent.mkdir(exist_ok=True)
        file.touch()
    walls, env = bare_walls(str(home)).with_modes({str(root): "write"}), {"HOME": str(home)}
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        contextlib.closing(start_jail(walls, folder / "jail", folder / "shared", env, path)) as jail,
        jail.proxy,
    ):
        targets = map(str, (listener.getsockname()[1], max(os.getpid(), _LOWEST_FREE_PID), home))
        argv = [os.path.realpath(sys.executable), "-I", "-S", "-c", _ATTEMPTS, *targets]
        modes: dict[str, Mode] = {str(root / "protected"): "read", str(root / "hidden"): "hidden"}
        jail.script(Command(argv, str(root), env, modes), folder / "try.sh")
        done = subprocess.run(
            ["/bin/sh", folder / "try.sh"],
            cwd=root,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
            check=False,
        )
    passed = done.stdout.decode(errors="replace").splitlines()
    if done.returncode or passed[:1] != ["write in the workspace"]:
        raise Unavailable(f"no command runs in it ({one_line(done.stderr.decode(errors='replace'))})", jail.fix())
    if passed[1:]:
        raise Unavailable(f"it does not hold: a command could {', '.join(passed[1:])}", jail.fix())
