"""One settings file: JSON, YAML, TOML, or Markdown with YAML front matter."""

import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from wfc_compiler.diagnostics.report import Diagnostic, diagnose
from wfc_compiler.diagnostics.rule import NOWHERE, Finding, Help, Rule, Span
from wfc_compiler.errors import ErrorCode, Refusal
from wfc_compiler.syntax.documents import is_json, read_document
from wfc_compiler.syntax.source import MAX_BYTES, Source, Value, read_source
from wfc_runtime.settings.refusals import InvalidFile
from wfc_runtime.settings.rules import INVALID_SETTINGS

Keys = Sequence[str | int]  # The way to a value.
Shape = TypeVar("Shape")
_FRONT_MATTER = re.compile(r"\s*?---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_START: Span = (0, 1)


def read_file(path: Path) -> Source:
    if os.path.exists(path) and not os.path.isfile(path):  # Opening a pipe would wait for ever.
        raise Refusal(f"{path} is not a plain file", code="file_error")
    return read_source(path)


def read_text(path: Path) -> str:
    source = read_file(path)
    if problem := _why_unreadable(source):
        raise Refusal(f"{path}: {'; '.join(problem)}", code="file_error")
    return source.text


def split_markdown(text: str) -> tuple[str | None, str]:
    """The front matter, if there is any, and the body."""
    found = _FRONT_MATTER.match(text)
    return (found[1], text[found.end() :].strip()) if found else (None, text.strip())


class Document:
    """Raises `InvalidFile` if it cannot be parsed. Later mistakes are noted with `reject`, and raised by `check`."""

    def __init__(self, source: Source, code: ErrorCode = "invalid_settings") -> None:
        self.source, self.name, self._code = source, source.name, code
        self._findings: list[Finding] = []
        self._value: Value | None = None
        self.data: Any = None
        if problem := _why_unreadable(source):
            self._findings.append(Finding(INVALID_SETTINGS, _START, *problem))
        elif source.name.endswith(".toml"):
            self._parse_toml()
        elif not source.name.endswith("ignore"):  # That has only lines.
            self._parse(_front_matter(source) if source.name.endswith(".md") else source)
        self.check()

    @classmethod
    def read(cls, path: Path, code: ErrorCode = "invalid_settings") -> "Document":
        try:
            return cls(read_file(path), code)
        except InvalidFile:
            raise
        except Refusal as refusal:
            finding = Finding(INVALID_SETTINGS, NOWHERE, str(refusal), "make it a readable file, or remove it")
            raise InvalidFile(diagnose(Source.of(str(path), ""), [finding]), code) from None

    def at(self, keys: Keys) -> Any:
        """None if there is no such value."""
        data = self.data
        for key in keys:
            data = data[key] if _has(data, key) else None
        return data

    def convert(self, shape: type[Shape], keys: Keys = ()) -> Shape:
        """The value at `keys`. One that is null or left out counts as an empty mapping."""
        data = _without_nulls({} if self.at(keys) is None else self.at(keys))
        try:
            return msgspec.convert(data, shape)
        except msgspec.ValidationError as error:
            raise self._explain(str(error), data, shape, keys) from None

    def regex(self, keys: Keys, pattern: str) -> str:
        """`pattern`, which is rejected unless it is a regular expression."""
        try:
            re.compile(pattern)
        except re.error as error:
            self.reject(keys, f"this is not a regular expression: {error.msg}", "write `.*` for any text")
        return pattern

    def reject(self, keys: Keys, message: str, help: Help) -> None:
        self._findings.append(Finding(INVALID_SETTINGS, self._span(keys), message, help))

    def check(self) -> None:
        if self._findings:
            raise self._refusal()

    def diagnostic(self, rule: Rule, keys: Keys, message: str, help: Help) -> Diagnostic:
        return diagnose(self.source, [Finding(rule, self._span(keys), message, help)])[0]

    def _refusal(self) -> InvalidFile:
        return InvalidFile(diagnose(self.source, self._findings), self._code)

    def _parse(self, source: Source) -> None:
        findings: list[Finding] = []
        self._value = read_document(source, findings, lenient=True)
        self.data = self._value.plain() if self._value else None
        # Kiro lets the last of two equal keys win in JSON, and refuses them in YAML.
        if self._value is None or not is_json(source):
            errors = (each for each in findings if each.rule.severity == "error")
            self._findings += (Finding(INVALID_SETTINGS, each.span, each.message, each.help) for each in errors)

    def _parse_toml(self) -> None:
        text = self.source.text
        try:
            self.data = tomllib.loads(text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            message, _, place = str(error).partition(" (at ")
            start = len(text)
            if found := re.match(r"line (\d+), column (\d+)", place):
                start = sum(len(line) + 1 for line in text.split("\n")[: int(found[1]) - 1]) + int(found[2]) - 1
            help = "check its quotes and brackets, and that no key or table is given twice"
            self._findings.append(Finding(INVALID_SETTINGS, (start, start + 1), f"this is not TOML: {message}", help))

    def _explain(self, error: str, data: Any, shape: type, keys: Keys) -> InvalidFile:
        message, _, where = error.partition(" - at `$")
        way = [*keys, *_way_to(data, re.findall(r"\.([^.\[`]+)|\[(\d+)\]|\[\.\.\.\]", where), shape, error)]
        if unknown := re.fullmatch("Object contains unknown field `(.*)`", message):
            self.reject([*way, unknown[1]], f"there is no setting `{unknown[1]}` here", "check its spelling")
        else:
            named = ".".join(key for key in way if isinstance(key, str))
            self.reject(way, f"{message[0].lower()}{message[1:]}", f"correct `{named}`" if named else "correct it")
        return self._refusal()

    def _span(self, keys: Keys) -> Span:
        if self._value is None:
            return _search(self.source.text, self.data, keys)
        value = self._value
        for key in keys:
            if not _has(value.data, key):
                break
            value = value.data[key]
        return _START if value.span == NOWHERE else value.span


def _why_unreadable(source: Source) -> tuple[str, str] | None:
    if source.size > MAX_BYTES:
        return f"it is larger than {MAX_BYTES // 2**20} MB", "make it smaller"
    return None if source.undecodable is None else ("it is not UTF-8", "save it as UTF-8")


def _front_matter(source: Source) -> Source:
    """With each character where it was, so that positions hold for the whole file."""
    found = _FRONT_MATTER.match(source.text)
    text = re.sub(r"[^\n]", " ", source.text[: found.start(1)]) + found[1] if found else ""
    return Source.of("front-matter.yaml", text)


def _without_nulls(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _without_nulls(value) for key, value in data.items() if value is not None}
    return [*map(_without_nulls, data)] if isinstance(data, list) else data


def _has(data: Any, key: str | int) -> bool:
    return key in data if isinstance(data, dict) else isinstance(data, list) and key in range(len(data))


def _way_to(root: Any, steps: list[tuple[str, str]], shape: type, error: str) -> Iterator[str | int]:
    """msgspec writes `[...]` for the key of a mapping. That key is found by putting the entries back one by one."""
    data = root
    for name, index in steps:
        key = name or (int(index) if index else _faulty_key(root, data, shape, error))
        if not _has(data, key):
            return
        yield key
        data = data[key]


def _faulty_key(root: Any, mapping: dict[str, Any], shape: type, error: str) -> str:
    entries = list(mapping.items())
    mapping.clear()
    for key, value in entries:
        mapping[key] = value
        try:
            msgspec.convert(root, shape)
        except msgspec.ValidationError as raised:
            if str(raised) == error:
                return key
    return ""


def _search(text: str, data: Any, keys: Keys) -> Span:
    """TOML's parser keeps no positions, so each key is looked for after the one that holds it."""
    span = _START
    for key in keys:
        if not _has(data, key):
            break
        data = data[key]
        wanted = key if isinstance(key, str) else data
        pattern = rf"^[^#\n]*?(?<![\w-])({re.escape(wanted)})(?![\w-])" if isinstance(wanted, str) else None
        if pattern and (found := re.compile(pattern, re.MULTILINE).search(text, text.rfind("\n", 0, span[0]) + 1)):
            span = found.span(1)
    return span
