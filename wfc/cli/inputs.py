"""A recipe's inputs on the command line."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from wfc_compiler.errors import Refusal
from wfc_compiler.syntax import limits
from wfc_compiler.syntax.source import MAX_BYTES, read_source

InputFiles = Annotated[
    list[str] | None, typer.Option("--input-file", metavar="NAME=FILE", help="An input whose value is in a file.")
]


def read_inputs(pairs: Iterable[str], files: Iterable[str]) -> dict[str, str]:
    """From the values of `--input` and of `--input-file`."""
    given = [*_split(pairs, "--input takes NAME=VALUE")]
    given += [
        (name, _read_file(Path(path).expanduser())) for name, path in _split(files, "--input-file takes NAME=FILE")
    ]
    inputs: dict[str, str] = {}
    for name, value in given:
        if inputs.setdefault(name, value) != value:
            raise Refusal(f"the input {name!r} is given twice", code="usage")
    return inputs


def _split(pairs: Iterable[str], usage: str) -> Iterator[tuple[str, str]]:
    for pair in pairs:
        name, has_value, value = pair.partition("=")
        if not has_value:
            raise Refusal(f"{usage}, not {pair!r}", code="usage")
        yield name, value


def _read_file(path: Path) -> str:
    source = read_source(path)
    if source.size > MAX_BYTES:
        raise Refusal(f"{path} is larger than {limits.BYTES}; give its path as the input instead", code="too_large")
    if source.undecodable is not None:
        line, _ = source.position(source.undecodable)
        raise Refusal(f"{path} is not UTF-8 text, at line {line}; save it as UTF-8", code="file_error")
    return source.text.rstrip()  # Editors add a line break, which is no part of an id or a path.
