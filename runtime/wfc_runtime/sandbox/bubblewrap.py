"""The jail on Linux.

One bubblewrap holds the turn's namespaces: its view of the files, its loopback and its processes. Each command joins
them with `nsenter`, and starts a second bubblewrap that drops every capability and narrows the view as the files now
require. So commands can call and signal each other's servers, and none can look into the processes that confine it.
"""

import contextlib
import os
import shlex
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

from wfc_compiler.text import one_line
from wfc_runtime.sandbox.jail import Command, Unavailable, write_script
from wfc_runtime.sandbox.variables import proxy_variables
from wfc_runtime.sandbox.walls import Mode, Walls, ancestors, outermost_first

_ANSWER_SECONDS = 30
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_SHARED = "/dev/wfc"  # Where the first bubblewrap has the shared folder. A command's own /dev covers it.
_INSTALL = "install bubblewrap 0.8 or later and util-linux, such as with `sudo apt install bubblewrap util-linux`"
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_APPARMOR_FIX = """\
AppArmor forbids user namespaces here, as on Ubuntu 24.04. To let bubblewrap make them:
  echo 'abi <abi/4.0>, profile bwrap {bwrap} flags=(unconfined) {{ userns, }}' | sudo tee /etc/apparmor.d/bwrap
  sudo apparmor_parser -r /etc/apparmor.d/bwrap"""
_GENERAL_FIX = (
    "it needs bubblewrap 0.8 or later, and user namespaces. Most containers forbid those; "
    "elsewhere, `sysctl user.max_user_namespaces kernel.unprivileged_userns_clone` must show no 0"
)


class Bubblewrap:
    def __init__(self, walls: Walls, folder: Path, shared: Path, env: dict[str, str], search_path: str) -> None:
        self._bwrap, self._nsenter = (_find(name, search_path) for name in ("bwrap", "nsenter"))
        self._folder, self._shared, self._walls = folder, shared, walls
        walls.open(self._bwrap, "read")
        self.home = self._private(os.path.realpath(env["HOME"]))
        (shared / "unreadable").touch(mode=0)
        shutil.copyfile(Path(__file__).with_name("namespace_init.py"), shared / "init.py")
        caches = [path for path, mode in walls.modes.items() if mode == "cache"]
        init = [
            os.path.realpath(sys.executable),
            "-I",
            "-S",
            f"{_SHARED}/init.py",
            f"{_SHARED}/caches-{folder.name}",
            *caches,
        ]
        self._line, theirs = socket.socketpair()
        self._line.settimeout(_ANSWER_SECONDS)
        with theirs, (folder / "errors").open("w+b") as errors:
            try:
                argv = [self._bwrap, *self._turn_arguments(), "--", *init]
                self._process = subprocess.Popen(
                    argv, env=env, stdin=theirs.fileno(), stdout=errors, stderr=errors, start_new_session=True
                )
                theirs.close()
                self.proxy = self._listeners(0)[0]
                self._init = psutil.Process(self._process.pid).children()[0].pid
            except (OSError, IndexError, psutil.Error) as error:
                self._line.close()
                errors.seek(0)
                said = one_line(errors.read().decode(errors="replace")) or getattr(error, "strerror", "") or "no output"
                raise Unavailable(f"{self._bwrap} did not start it ({said})", self.fix()) from None
        self._variables = proxy_variables(self.proxy.getsockname()[1]) | {"TMPDIR": "/tmp"}

    def fix(self) -> str:
        with contextlib.suppress(OSError):
            if _APPARMOR_SWITCH.read_text().strip() == "1":
                return _APPARMOR_FIX.format(bwrap=self._bwrap)
        return _GENERAL_FIX

    def script(self, command: Command, path: Path) -> None:
        # In a file, since `ps` shows arguments to everyone, and `[sandbox] env` can pass a secret.
        arguments = path.with_suffix(".arguments")
        arguments.write_bytes(b"".join(os.fsencode(each) + b"\0" for each in self._command_arguments(command)))
        enter = [self._nsenter, "--preserve-credentials", f"--target={self._init}", "-U", "-m", "-n", "-p", "-i"]
        write_script(
            path, [*enter, self._bwrap, "--args", "9", "--", *command.argv], f"9<{shlex.quote(str(arguments))}"
        )

    def open_port(self, port: int) -> socket.socket | None:
        return next(iter(self._listeners(port)), None)

    def is_standing(self) -> bool:
        return self._process.poll() is None

    def is_busy(self) -> bool:
        with contextlib.suppress(OSError):
            return sum(name.isdigit() for name in os.listdir(f"/proc/{self._init}/root/proc")) > 1
        return self.is_standing()

    def clear(self) -> None:
        with contextlib.suppress(OSError):
            self._line.send(b"clear")
            self._line.recv(1)

    def close(self) -> None:
        with self._line, contextlib.suppress(OSError):
            self._line.shutdown(socket.SHUT_RDWR)
        self._process.wait()

    def _listeners(self, port: int) -> list[socket.socket]:
        self._line.send(b"listen %d" % port)
        return [socket.socket(fileno=each) for each in socket.recv_fds(self._line, 1, 1)[1]]

    def _turn_arguments(self) -> Iterator[str]:
        yield from ("--unshare-user", "--unshare-net", "--unshare-pid", "--unshare-ipc", "--as-pid-1", "--chdir", "/")
        yield from ("--cap-add", "CAP_SYS_ADMIN", "--cap-add", "CAP_DAC_OVERRIDE")  # To mount over the caches.
        yield from ("--cap-add", "CAP_NET_BIND_SERVICE")  # To stand in for a low port of the machine's.
        for path, mode in outermost_first(self._walls.modes):
            if mode == "private":
                yield from ("--bind", str(self._private(path)), path)
            elif mode != "hidden":
                yield from ("--bind" if mode == "write" else "--ro-bind", path, path)
        for link, target in self._walls.links.items():
            if not self._walls.shows(link):
                yield from ("--symlink", target, link)
        # `--dev` would nest a second user namespace, which `nsenter` could not join the others from.
        yield from ("--proc", "/proc", "--tmpfs", "/dev", "--bind", str(self._shared), _SHARED)
        for device in _DEVICES:
            yield from ("--dev-bind", f"/dev/{device}", f"/dev/{device}")
        if "/" not in self._walls.modes:
            yield from ("--remount-ro", "/")

    def _command_arguments(self, command: Command) -> Iterator[str]:
        yield from ("--unshare-user", "--disable-userns", "--cap-drop", "ALL", "--dev-bind", "/", "/", "--dev", "/dev")
        yield from ("--ro-bind", "/proc/sys", "/proc/sys")  # Root needs no capability to write there.
        modes = self._narrowed(command)
        yield from self._pins(modes)
        covers = [path for path, mode in modes.items() if mode == "hidden" and os.path.isdir(path)]
        for path, mode in outermost_first(modes):
            if path in covers:
                yield from ("--tmpfs", path)
            elif mode == "hidden":
                yield from ("--ro-bind", f"{_SHARED}/unreadable", path)
            else:
                yield from ("--ro-bind" if mode == "read" else "--bind", path, path)
        for git in command.git_folders:
            yield from ("--bind", self._inside(git.private), git.real)
            yield from ("--ro-bind", self._inside(f"{git.private}/config"), f"{git.real}/config")
            for name, source in git.borrowed.items():
                yield from ("--ro-bind", source, f"{git.real}/{name}")
            if command.git_mode == "read":
                yield from ("--remount-ro", git.real)
        for path in covers:
            if not any(git.real in ancestors(path) for git in command.git_folders):
                yield from ("--remount-ro", path)
        yield from ("--chdir", command.cwd, "--clearenv")
        for name, value in (self._variables | command.env).items():
            yield from ("--setenv", name, value)

    def _narrowed(self, command: Command) -> dict[str, Mode]:
        """What to mount for one command: what is hidden, what lies open beneath that, and the command's own modes."""
        hidden = {path for path, mode in self._walls.modes.items() if mode == "hidden" and os.path.exists(path)}
        modes = {
            path: mode
            for path, mode in self._walls.modes.items()
            if mode == "write" or path in hidden or not hidden.isdisjoint(ancestors(path))
        }
        return modes | command.modes

    def _pins(self, modes: dict[str, Mode]) -> Iterator[str]:
        """Keep the folders above each mount from being renamed, which would take files from under the next command's.

        The kernel renames no folder that has a mount on it, even one that is covered again. Covered, it does not make
        `git mv` cross a device.
        """
        walls = self._walls
        above = {folder for path in modes for folder in ancestors(path) if folder not in walls.modes}
        pinned = [folder for folder in above if walls.mode_of(folder) in ("write", "private")]
        for folder in sorted(pinned, key=len, reverse=True):
            yield from ("--tmpfs", folder)
        for wall in sorted({next(each for each in ancestors(folder) if each in walls.modes) for folder in pinned}):
            yield from ("--bind", wall, wall)

    def _private(self, path: str) -> Path:
        folder = self._folder / "private" / path.replace("/", "_")
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _inside(self, path: str) -> str:
        return f"{_SHARED}/{Path(path).relative_to(self._shared)}"


def _find(name: str, search_path: str) -> str:
    if found := shutil.which(name, path=search_path):
        return os.path.realpath(found)
    raise Unavailable(f"`{name}` is not installed", _INSTALL)
