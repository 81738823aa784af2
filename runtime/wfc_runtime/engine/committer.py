"""Lets the runs of one process share a commit, without letting one run's trouble become another's."""

import asyncio
from typing import Protocol

from wfc_runtime.engine.journal import Commit, DataRejected, Journal, StoreError

TRANSCRIPT_DELAY = 0.05  # Transcript lines decide nothing, so they wait this long for a commit to share.


class Participant(Protocol):
    """A driver, as its commits see it."""

    def prepare_commit(self) -> Commit: ...

    def carry_out(self, commit: Commit) -> None:
        """The commit is durable."""

    def abandon(self, error: Exception) -> None:
        """The commit failed, or nothing could be done about it."""


class GroupCommitter:
    def __init__(self, journal: Journal, patience: float = 0) -> None:
        """After each run that joins it, a commit waits `patience` seconds for another."""
        self._journal = journal
        self._patience = patience
        self._pending: dict[Participant, None] = {}
        self._soon: asyncio.Handle | None = None
        self._later: asyncio.Handle | None = None

    def schedule(self, participant: Participant, *, urgent: bool = True) -> None:
        """Commit its changes, along with any others that come in the same turn of the event loop."""
        if self._patience and self._soon and urgent and participant not in self._pending:
            self._soon.cancel()
            self._soon = None
        self._pending[participant] = None
        if urgent and not self._soon:
            loop = asyncio.get_running_loop()
            self._soon = loop.call_later(self._patience, self._flush) if self._patience else loop.call_soon(self._flush)
        elif not urgent and not self._later:
            self._later = asyncio.get_running_loop().call_later(TRANSCRIPT_DELAY, self._flush)

    def is_pending(self, participant: Participant) -> bool:
        return participant in self._pending

    def withdraw(self, participant: Participant) -> None:
        self._pending.pop(participant, None)

    def _flush(self) -> None:
        for handle in (self._soon, self._later):
            if handle is not None:
                handle.cancel()
        participants = self._pending
        self._soon, self._later, self._pending = None, None, {}
        commits = {}
        for participant in participants:
            try:
                commits[participant] = participant.prepare_commit()
            except Exception as error:
                participant.abandon(error)
        if commits:
            self._commit(commits)

    def _commit(self, commits: dict[Participant, Commit]) -> None:
        try:
            lost = self._journal.commit(list(commits.values()))
        except Exception as error:
            # Unless the database itself has failed, the cause is in some run's data, and the others can go on.
            one_runs_fault = isinstance(error, DataRejected) or not isinstance(error, StoreError)
            for participant, commit in commits.items():
                if one_runs_fault and len(commits) > 1:
                    self._commit({participant: commit})
                else:
                    participant.abandon(error)
            return
        for participant, commit in commits.items():
            try:
                if commit.record.id in lost:
                    raise StoreError(f"another process has taken over the run {commit.record.id}")
                participant.carry_out(commit)
            except Exception as error:
                participant.abandon(error)
