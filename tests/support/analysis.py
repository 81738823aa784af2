"""Runs the compiler's front end in this process."""

import json

from wfc_compiler.analysis.pipeline import Context, analyse
from wfc_compiler.syntax.source import Source

CONTEXT = Context({"scripted": "Do as you are told.", "program": ""}, roots=("/work space/app",))


def analysed(content, name="r.workflow.json", context=CONTEXT):
    """`content` is a file's text, or a recipe's data."""
    text = content if isinstance(content, str) else json.dumps(content, indent=1)
    return analyse(Source.of(name, text), context)


def reported(content, **options):
    """Each diagnostic's code, and the text that it marks."""
    return [(found.code, found.excerpt[1]) for found in analysed(content, **options).diagnostics]


def codes(content, **options):
    return [code for code, _ in reported(content, **options)]
