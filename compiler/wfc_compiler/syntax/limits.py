"""The limits on a file. Each reader measures its text in a quick pass that builds nothing, before it parses it."""

from wfc_compiler.diagnostics.rule import Finding, Unreadable
from wfc_compiler.syntax.document_rules import TOO_LARGE
from wfc_compiler.syntax.source import MAX_BYTES

MAX_LEVELS = 100
MAX_VALUES = 1_000_000
MAX_NODES = 2_000
MAX_MISTAKES = 10_000
MAX_EXPRESSION_LENGTH = 20_000
MAX_EXPRESSION_DEPTH = 32
MAX_EXPRESSION_NAMES = 200
MAX_FIELD_DEPTH = 32
MAX_INCLUDE_DEPTH = 8
# The quick pass knows a node by one of these after the key `type`. The exact count is taken later.
NODE_TYPES = frozenset({"step", "sequence", "repeat", "parallel", "watch"})
NODE_TYPES |= {"run", "switch", "forEach", "try", "approval", "include"}

BYTES = f"{MAX_BYTES // 2**20} MB"
LEVELS = f"{MAX_LEVELS} levels of nesting"
VALUES = f"{MAX_VALUES:,} values"
NODES = f"{MAX_NODES:,} nodes"
MISTAKES = f"{MAX_MISTAKES:,} mistakes"


def past(limit: str, offset: int) -> Unreadable:
    help = "split it up, and keep bulky data in files that the steps read"
    return Unreadable(Finding(TOO_LARGE, (offset, offset + 1), f"the file holds more than {limit}", help))


def number(text: str) -> int | float:
    """Python refuses to convert thousands of digits to an integer. As a float they are infinite, and get reported."""
    return int(text) if len(text) < 100 and text.lstrip("+-").isdigit() else float(text)
