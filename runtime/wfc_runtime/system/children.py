"""Finds and stops the processes of a run's work, even those that a crashed wfc left behind.

Two traces lead to them. Each inherits a variable that marks it with its run and work, which finds one that has left
its session. And each child of wfc leads a session and has its id and start time written down, which finds one whose
environment cannot be read, as with a setgid program or Apple's own shells.
"""

import asyncio
import contextlib
import logging
import os
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

import msgspec
import psutil
from msgspec import Struct

from wfc_runtime.system.environment import MARK_PREFIX
from wfc_runtime.system.run_folder import having_folders, run_folder

GRACE_SECONDS = 3.0  # Between SIGTERM and SIGKILL.

_FILE_NAME = "processes"
_FIRST_LOOK_SECONDS, _LONGEST_LOOK_SECONDS = 0.002, 0.05
_TICK_SECONDS = 0.005  # Under the resolution of start times, and over their rounding errors.
_OUT_OF_SIGHT = (psutil.Error, OSError, SystemError)  # On macOS psutil raises the last for some protected processes.

logger = logging.getLogger(__name__)

Marks = Mapping[str, Collection[str] | None]  # Values of each marking variable; None for any.


class Child(Struct, frozen=True, array_like=True):
    """A process that wfc started. Its id alone proves nothing, since the system gives ids out again."""

    work: str
    mark: str  # Differs from `work` if it was started ahead of the work that took it on.
    pid: int
    started: float
    ended: float | None = None  # When its work did.


def mark_variable(run_id: str) -> str:
    # One variable per run, so that a wfc started by a step adds its mark and keeps its parent's.
    return f"{MARK_PREFIX}{run_id}"


def start_time(pid: int) -> float:
    """On the clock of `uptime`. For a process that has gone already, a moment ago."""
    try:
        created = psutil.Process(pid).create_time()
    except _OUT_OF_SIGHT:
        return uptime() - 1
    return created - psutil.boot_time() if psutil.LINUX else created


def uptime() -> float:
    """The clock by which the system dates processes. On Linux, setting the time of day does not move it."""
    return time.clock_gettime(time.CLOCK_BOOTTIME) if sys.platform == "linux" else time.time()


def record(run_id: str, children: Iterable[Child]) -> None:
    """No fsync, since what a power cut would lose it also ends."""
    try:
        with open(run_folder(run_id) / _FILE_NAME, "ab") as file:
            file.write(msgspec.json.Encoder().encode_lines(children))
    except OSError as error:
        logger.warning("could not record a process of the run %s: %s", run_id, error)


async def stop_work(run_id: str, serials: Collection[int]) -> int:
    """Stop the processes of these pieces of work, and return how many there were once they are gone."""
    works = set(map(str, serials))
    children = [child for child in await asyncio.to_thread(_recorded, [run_id]) if child.work in works]
    return await stop({mark_variable(run_id): works | {child.mark for child in children}}, children)


async def stop_runs(run_ids: Collection[str]) -> int:
    """Stop every process of these runs, those that completed steps left running too. Returns how many there were."""
    children = await asyncio.to_thread(_recorded, having_folders(run_ids))
    return await stop(dict.fromkeys(map(mark_variable, run_ids)), children)


async def stop(marks: Marks, children: Iterable[Child]) -> int:
    """SIGTERM, so that a program can remove its lock files; a short wait; and then SIGKILL."""
    search = _Search(marks, children)
    victims = await asyncio.to_thread(search.find)
    count = len(victims)
    search.send(victims, signal.SIGTERM)
    search.send(victims, signal.SIGCONT)
    patience_ends, pause = time.monotonic() + GRACE_SECONDS, _FIRST_LOOK_SECONDS
    # A process can fork between a search and a signal, so search until nothing is found.
    while victims:
        await asyncio.sleep(pause)
        pause = min(2 * pause, _LONGEST_LOOK_SECONDS)
        victims = await asyncio.to_thread(search.find)
        if time.monotonic() >= patience_ends:
            search.send(victims, signal.SIGKILL)
    return count


def kill_attached(pid: int) -> None:
    """Kill the descendants that are still in this process's group, such as the program that a launcher waits for."""
    with contextlib.suppress(*_OUT_OF_SIGHT):
        for descendant in psutil.Process(pid).children(recursive=True):
            with contextlib.suppress(*_OUT_OF_SIGHT):
                if os.getpgid(descendant.pid) == pid:
                    descendant.kill()


def _recorded(run_ids: Iterable[str]) -> list[Child]:
    latest = {}
    for run_id in run_ids:
        with contextlib.suppress(OSError), open(run_folder(run_id, create=False) / _FILE_NAME, "rb") as file:
            for line in file:
                with contextlib.suppress(msgspec.DecodeError):  # A full disk cuts a line short.
                    child = msgspec.json.decode(line, type=Child)
                    latest[child.pid, child.started] = child
    return list(latest.values())


class _Search:
    """Remembers the sessions that it has found, so that a process is not lost when the one that led to it ends."""

    def __init__(self, marks: Marks, children: Iterable[Child]) -> None:
        self._marks = marks
        self._children: defaultdict[int, list[Child]] = defaultdict(list)
        for child in children:
            self._children[child.pid].append(child)
        self._sessions: set[int] = set()
        self._beyond_reach: set[psutil.Process] = set()

    def find(self) -> list[psutil.Process]:
        """Whole sessions: those that hold a process of the work, or one that descends from such a session."""
        own_session = os.getsid(0)
        places: dict[psutil.Process, tuple[int, int]] = {}
        for pid in psutil.pids():
            with contextlib.suppress(*_OUT_OF_SIGHT):
                process = psutil.Process(pid)
                if (session := os.getsid(pid)) != own_session and process.status() != psutil.STATUS_ZOMBIE:
                    places[process] = session, process.ppid()
        session_of = {process.pid: session for process, (session, _) in places.items()}
        self._sessions &= set(session_of.values())
        for process, (session, _) in places.items():
            if session not in self._sessions and self._belongs(process, session):
                self._sessions.add(session)
        links = {(session_of.get(parent), session) for session, parent in places.values()}
        while beneath := {session for above, session in links if above in self._sessions} - self._sessions:
            self._sessions |= beneath
        return [each for each in places if session_of[each.pid] in self._sessions and each not in self._beyond_reach]

    def send(self, victims: Iterable[psutil.Process], number: signal.Signals) -> None:
        for victim in victims:
            try:
                victim.send_signal(number)
            except psutil.AccessDenied:  # It has become another user, as with sudo. Waiting for it would never end.
                if victim not in self._beyond_reach:
                    logger.warning("process %d belongs to another user, so it could not be stopped", victim.pid)
                self._beyond_reach.add(victim)
            except _OUT_OF_SIGHT:
                pass

    def _belongs(self, process: psutil.Process, session: int) -> bool:
        variables = _variables_of(process)
        for name in variables.keys() & self._marks.keys():
            if (values := self._marks[name]) is None or variables[name] in values:
                return True
        return any(_is_from(child, process, hidden=not variables) for child in self._children.get(session, ()))


def _variables_of(process: psutil.Process) -> dict[str, str]:
    try:
        return process.environ()
    except _OUT_OF_SIGHT:
        return {}


def _is_from(child: Child, process: psutil.Process, *, hidden: bool) -> bool:
    """Whether `process`, whose session has the child's id, is the child or was started by it."""
    if psutil.pid_exists(child.pid):
        return abs(start_time(child.pid) - child.started) < _TICK_SECONDS
    started = start_time(process.pid)
    if started < child.started - _TICK_SECONDS:
        return False
    # Where a crash left the end unknown, the id may have been given out again, so a readable environment decides.
    return hidden if child.ended is None else started <= child.ended
