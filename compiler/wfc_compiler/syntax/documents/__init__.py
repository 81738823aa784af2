"""JSON and YAML documents of any kind, as positioned values."""

import math
import re

from wfc_compiler.diagnostics.rule import Finding, Unreadable, quote
from wfc_compiler.syntax import limits
from wfc_compiler.syntax.document_rules import BAD_VALUE, DUPLICATE_KEY
from wfc_compiler.syntax.documents.json_reader import read_json
from wfc_compiler.syntax.source import MAX_BYTES, Source, Value

_SURROGATE = re.compile("[\ud800-\udfff]")


def read_document(source: Source, findings: list[Finding], *, lenient: bool = False) -> Value | None:
    """The source's value, or None if it cannot be parsed. Whatever is wrong with it is added to `findings`.

    With `lenient`, JSON may have comments and trailing commas.
    """
    try:
        value = _parse(source, findings, lenient)
    except Unreadable as error:
        findings.append(error.finding)
        return None
    _inspect(value, findings)
    return value


def is_json(source: Source) -> bool:
    suffix = source.name.rpartition(".")[2].lower()
    return suffix == "json" or (suffix not in ("yaml", "yml") and bool(re.match(r'\s*\{\s*"', source.text)))


def _parse(source: Source, findings: list[Finding], lenient: bool) -> Value:
    if source.size > MAX_BYTES:
        raise limits.past(limits.BYTES, 0)
    if (start := source.undecodable) is not None:
        raise Unreadable(Finding(BAD_VALUE, (start, start + 1), "the file is not UTF-8 here", "save it as UTF-8"))
    if not source.text.strip():
        return Value(None, 0, 1)
    if is_json(source):
        return read_json(source.text, findings, lenient)
    from wfc_compiler.syntax.documents.yaml_reader import read_yaml  # noqa: PLC0415  PyYAML is slow to import.

    return read_yaml(source.text, findings)


def _inspect(value: Value, findings: list[Finding]) -> None:
    data = value.data
    if isinstance(data, str):
        if not data.isascii() and _SURROGATE.search(data):
            help = "write the whole character, or both halves of its \\u escape"
            findings.append(Finding(BAD_VALUE, value.span, "this text holds half of a surrogate pair", help))
    elif isinstance(data, dict):
        firsts: dict[str, Value] = {}
        for key in value.keys:
            _inspect(key, findings)
            if key.data in firsts:
                related = ((firsts[key.data].span, "first set here"),)
                findings.append(
                    Finding(DUPLICATE_KEY, key.span, f"{quote(key.data)} is set twice", "keep one", related)
                )
            firsts.setdefault(key.data, key)
        for item in data.values():
            _inspect(item, findings)
    elif isinstance(data, list):
        for item in data:
            _inspect(item, findings)
    elif isinstance(data, float) and not math.isfinite(data):
        findings.append(Finding(BAD_VALUE, value.span, "this number is not finite", "use a finite number"))
