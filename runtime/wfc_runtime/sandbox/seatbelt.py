"""The jail on macOS. It was written from the references, and has never been run there: the trial at launch decides.

Seatbelt can refuse a path, but cannot put another in its place. So variables lead to the private folders, a `git` first
on `PATH` leads to the private `.git`, and the loopback is the machine's, less the ports that were open at the start.
"""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

from wfc_runtime.sandbox.jail import Command, Unavailable, write_script
from wfc_runtime.sandbox.variables import proxy_variables
from wfc_runtime.sandbox.walls import Mode, Walls, ancestors, outermost_first

_PROGRAM = "/usr/bin/sandbox-exec"
_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow process-info* (target same-sandbox))
(allow signal (target same-sandbox))
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.system.opendirectoryd.membership") (global-name "com.apple.trustd.agent")
  (global-name "com.apple.system.notification_center") (global-name "com.apple.logd"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/autofs_nowait"))
(allow file-read* file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/dtracehelper") (subpath "/dev/fd"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"""
# A rule for an exact operation beats any with a wildcard, so each mode names the same two.
_RULES: dict[Mode, tuple[str, str]] = {
    "write": ("allow", "allow"),
    "read": ("allow", "deny"),
    "cache": ("allow", "deny"),
    "private": ("deny", "deny"),
    "hidden": ("deny", "deny"),
}
_GIT = """\
#!/bin/sh
options() {{ while [ "$1" = -C ] || [ "$1" = -c ]; do [ "$1" = -c ] || cd "$2" || return; shift 2; done; }}
case $(options "$@" && {git} rev-parse --absolute-git-dir 2>/dev/null) in
{cases}
esac
exec {git} "$@"
"""


class Seatbelt:
    def __init__(self, walls: Walls, folder: Path, shared: Path, env: dict[str, str], search_path: str) -> None:
        if not os.access(_PROGRAM, os.X_OK):
            raise Unavailable(f"{_PROGRAM} is missing", "it is part of macOS")
        self._walls, self._folder = walls, folder
        self._git = shutil.which("git", path=search_path)
        self.home, self._temporary = folder / "home", folder / "tmp"
        for each in (self.home, self._temporary):
            each.mkdir()
        self._link_tools(os.path.realpath(env["HOME"]))
        self._closed_ports = _listening_ports()
        self.proxy = socket.create_server(("127.0.0.1", 0))
        own = {"HOME": str(self.home), "TMPDIR": str(self._temporary)}
        self._variables = proxy_variables(self.proxy.getsockname()[1]) | own

    def fix(self) -> str:
        return "macOS refuses a sandbox inside another; if wfc runs in none, please report this"

    def script(self, command: Command, path: Path) -> None:
        env = command.env | self._variables
        inner = self._folder / f"command-{path.stem}"
        inner.mkdir(exist_ok=True)
        if command.git_folders and self._git:
            _redirect_git(command, self._git, inner / "git")
            env["PATH"] = f"{inner}{os.pathsep}{env.get('PATH', os.defpath)}"
        # The variables are set inside, where they cannot affect `sandbox-exec` itself.
        write_script(
            inner / "run", ["/usr/bin/env", *(f"{name}={value}" for name, value in env.items()), *command.argv]
        )
        profile = path.with_suffix(".sb")
        profile.write_bytes(os.fsencode("\n".join(self._profile(command, inner))))
        start = f"cd {shlex.quote(command.cwd)} && . {shlex.quote(str(inner / 'run'))}"
        write_script(path, ["/usr/bin/env", "-i", _PROGRAM, "-f", str(profile), "/bin/sh", "-c", start])

    def open_port(self, port: int) -> None:
        self._closed_ports = [each for each in self._closed_ports if each != port]

    def is_standing(self) -> bool:
        return True

    def is_busy(self) -> bool:
        return True

    def clear(self) -> None:
        """With no namespace to end, its processes are stopped as all of a run's are."""

    def close(self) -> None:
        self.proxy.close()

    def _profile(self, command: Command, inner: Path) -> Iterator[str]:
        yield _BASE
        for port in self._closed_ports:
            yield f'(deny network-outbound (remote ip "localhost:{port}"))'
        modes = self._walls.modes | command.modes | {git.private: command.git_mode for git in command.git_folders}
        modes |= {str(self.home): "write", str(self._temporary): "write", str(inner): "read"}
        for path, mode in outermost_first(modes):  # The last match wins.
            reading, writing = _RULES[mode]
            yield f"({reading} file-read-data file-read-xattr (subpath {_text(path)}))"
            yield f"({writing} file-write* (subpath {_text(path)}))"
        # A renamed folder would take its files out from under these rules.
        for folder in sorted({folder for path in modes for folder in ancestors(path)}):
            yield f"(deny file-write-unlink (literal {_text(folder)}))"
        sockets = f"(subpath {_text(str(self._temporary))})"
        yield f"(allow network-bind (local unix-socket {sockets}))"
        yield f"(allow network-outbound (remote unix-socket {sockets}))"

    def _link_tools(self, home: str) -> None:
        for path, _ in outermost_first(self._walls.modes):
            if home in ancestors(path) and self._walls.shows(path):
                link = self.home / os.path.relpath(path, home)
                if not os.path.lexists(link):
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(path)


def _redirect_git(command: Command, git: str, wrapper: Path) -> None:
    cases = []
    for folder in command.git_folders:
        for name, source in folder.borrowed.items():
            if not os.path.lexists(link := Path(folder.private, name)):
                link.parent.mkdir(exist_ok=True)
                link.symlink_to(source)
        cases.append(f"  {shlex.quote(folder.real)}) export GIT_DIR={shlex.quote(folder.private)} ;;")
    wrapper.write_bytes(os.fsencode(_GIT.format(git=shlex.quote(git), cases="\n".join(cases))))
    wrapper.chmod(0o700)


def _listening_ports() -> list[int]:
    """psutil would need root for this."""
    try:
        listed = subprocess.run(["/usr/sbin/netstat", "-anp", "tcp"], capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise Unavailable(f"the machine's open ports could not be listed: {error}") from None
    return sorted(set(map(int, re.findall(r"\.(\d+)\s+\S+\s+LISTEN", listed))))


def _text(path: str) -> str:
    return json.dumps(path, ensure_ascii=False)
