"""Results go to standard output, and everything else to standard error."""

import sys

import msgspec

from wfc_compiler.text import inert


def print_result(text: str) -> None:
    print(inert(text), flush=True)


def print_json(document: object) -> None:
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(document)) + b"\n")
    sys.stdout.flush()


def print_note(text: str) -> None:
    print(inert(text), file=sys.stderr, flush=True)


def at_terminal() -> bool:
    """Whether a person can be asked something."""
    return sys.stdin.isatty() and sys.stderr.isatty()
