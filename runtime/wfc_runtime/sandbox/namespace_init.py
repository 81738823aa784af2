"""The first process of a turn's namespaces, which last as long as it does. It runs alone, without the rest of wfc.

Its standard input is a socket to wfc, which sends it `listen PORT` for a listening socket on the turn's loopback, or
`clear` to end all other processes. It does that and exits once wfc hangs up, or dies.
"""

import contextlib
import ctypes
import os
import signal
import socket
import sys
import time

GRACE_SECONDS = 2.0


def cover(cache: str, changes: str) -> None:
    """Send writes to a folder of the turn's own. Where the kernel refuses, the cache stays read-only."""
    for name in ("upper", "work"):
        os.makedirs(f"{changes}/{name}")
    os.chdir(cache)  # Its name could hold a comma.
    options = f"lowerdir=.,upperdir={changes}/upper,workdir={changes}/work,userxattr"
    ctypes.CDLL(None).mount(b"overlay", os.fsencode(cache), b"overlay", 0, options.encode())


def end_others() -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        deadline = time.monotonic() + GRACE_SECONDS
        with contextlib.suppress(ProcessLookupError):
            os.kill(-1, number)
            while time.monotonic() < deadline:
                os.kill(-1, 0)
                time.sleep(0.002)


def send_listener(wfc: socket.socket, port: int) -> None:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError:  # A command has the port.
        wfc.send(b".")
        return
    with listener:
        socket.send_fds(wfc, [b"."], [listener.fileno()])


def main(changes: str, *caches: str) -> None:
    if os.getpid() != 1:
        sys.exit("the sandbox has no processes of its own")  # And `kill -1` would reach all of the user's.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel then reaps the orphans.
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # No command can signal a first process that has no handler.
    for number, cache in enumerate(caches):
        cover(cache, f"{changes}/{number}")
    wfc = socket.socket(fileno=0)
    with contextlib.suppress(OSError):
        while request := wfc.recv(32).split():
            if request[0] == b"listen":
                send_listener(wfc, int(request[1]))
            else:
                end_others()
                wfc.send(b".")
    end_others()


if __name__ == "__main__":
    main(*sys.argv[1:])
