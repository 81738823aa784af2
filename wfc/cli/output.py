"""Results go to standard output, and everything else to standard error."""

import contextlib
import io
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any

import msgspec

from wfc_compiler.text import inert


def prepare_streams() -> None:
    """A stream may have been closed, as by `2>&-`, or have an encoding with no ✓, as a pipe on Windows has."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def write(stream: IO[Any], data: str | bytes, *, flush: bool = True) -> bool:
    """False if the reader has just left, as `head` does. That must change neither the work nor the exit code."""
    try:
        stream.write(data)
        if flush:
            stream.flush()
    except OSError as error:
        with open(os.devnull, "wb") as nowhere:  # Or what is still buffered fails again at exit.
            os.dup2(nowhere.fileno(), stream.fileno())
        if isinstance(error, BrokenPipeError):
            return False
        raise
    return True


def print_result(text: str) -> None:
    write(sys.stdout, f"{inert(text)}\n")


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print_result("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))


def print_json(document: object) -> None:
    write(sys.stdout.buffer, msgspec.json.format(msgspec.json.encode(document)) + b"\n")


def print_json_by_item(document: Mapping[str, object]) -> None:
    """As `print_json` would, but holding only one item of a list as JSON at a time, since outputs can be huge."""
    for piece in _pieces(document):
        if not write(sys.stdout.buffer, piece, flush=False):
            return
    write(sys.stdout.buffer, b"\n}\n")


def _pieces(document: Mapping[str, object]) -> Iterator[bytes]:
    def indented(value: object, depth: int) -> bytes:
        return msgspec.json.format(msgspec.json.encode(value)).replace(b"\n", b"\n" + b"  " * depth)

    for number, (key, value) in enumerate(document.items()):
        yield (b",\n  " if number else b"{\n  ") + msgspec.json.encode(key) + b": "
        if isinstance(value, list) and value:
            for index, item in enumerate(value):
                yield b",\n    " if index else b"[\n    "
                yield indented(item, 2)
            yield b"\n  ]"
        else:
            yield indented(value, 1)


def print_note(text: str) -> None:
    with contextlib.suppress(OSError):  # A full log or a terminal that has hung up must not stop a run.
        write(sys.stderr, f"{inert(text)}\n")


def at_terminal() -> bool:
    """Whether a person can be asked something."""
    return sys.stdin.isatty() and sys.stderr.isatty()
