"""Lark grammars: JSON, templates, expressions, `stopWhen` and `jsonPath`."""

import sys
from functools import cache
from pathlib import Path
from typing import Any, Literal

from lark import Lark, Transformer


@cache
def parser(
    grammar: Literal["json", "template", "expression", "stop_when", "json_path"], builder: type[Transformer[Any, Any]]
) -> Lark:
    """A parser that calls `builder` as it goes, and so makes no tree. Each is built when it is first needed."""
    text = Path(__file__).with_name(f"{grammar}.lark").read_text(encoding="utf-8")
    # Lark's tables are a pickle, so they are kept only where whoever can change them can change this module's bytecode
    # too. If they are stale, damaged or cannot be written, Lark builds them again.
    tables = Path(__file__).with_name("__pycache__") / f"{grammar}.{sys.implementation.cache_tag}.tables"
    # A contextual lexer compiles a pattern for each of the parser's states. JSON's tokens are the same everywhere.
    lexer: Literal["basic", "contextual"] = "basic" if grammar == "json" else "contextual"
    return Lark(text, parser="lalr", lexer=lexer, transformer=builder(), maybe_placeholders=False, cache=str(tables))
