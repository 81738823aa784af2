"""Controls on their way to the process that owns a run, and its answers."""

import secrets
import time
from collections.abc import Sequence
from typing import cast

import msgspec
from sqlalchemy import Connection, bindparam
from sqlmodel import Session, col, delete, select, update

from wfc_runtime.engine.journal import Outcome
from wfc_runtime.store.tables import RequestRow, table_of

REQUEST_SECONDS = 60  # After this long, whoever posted a request has given up or died.

# Asked ten times a second, so it is built once and needs no session.
_INBOX = table_of(RequestRow)
_OPEN = _INBOX.select().where(_INBOX.c.answer.is_(None), _INBOX.c.posted > bindparam("since")).order_by(_INBOX.c.posted)


def post(session: Session, run_id: str, request: bytes) -> int:
    """Returns the ticket by which to collect the answer."""
    ticket = secrets.randbits(62)
    session.add(RequestRow(ticket=ticket, run=run_id, posted=time.time(), request=request, answer=None))
    return ticket


def open_requests(connection: Connection) -> Sequence[RequestRow]:
    """Oldest first."""
    return cast(Sequence[RequestRow], connection.execute(_OPEN, {"since": time.time() - REQUEST_SECONDS}).all())


def answer(connection: Connection, ticket: int, outcome: Outcome) -> None:
    """Part of the commit that holds the request's effect."""
    is_the_request = col(RequestRow.ticket) == ticket
    connection.execute(update(RequestRow).where(is_the_request).values(answer=msgspec.json.encode(outcome)))


def collect(session: Session, ticket: int, *, withdraw: bool) -> Outcome | None:
    """The answer, if there is one yet. An answered or withdrawn request is removed."""
    is_the_request = col(RequestRow.ticket) == ticket
    its_answer = select(RequestRow.answer).where(is_the_request)
    if not withdraw and session.exec(its_answer).first() is None:
        return None
    # Locks the row against a late answer. DELETE … RETURNING would too, but older systems' SQLite lacks it.
    session.exec(update(RequestRow).where(is_the_request).values(posted=0))
    found = session.exec(its_answer).first()
    session.exec(delete(RequestRow).where(is_the_request))
    return None if found is None else msgspec.json.decode(found, type=Outcome)
