"""One example of each thing that an input, a turn, a poll or a stop file can be, as far as the recipe can tell."""

import itertools
import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

from wfc_compiler import ir
from wfc_compiler.errors import Refusal
from wfc_runtime.core.events import CheckFile, FileChecked
from wfc_runtime.core.nodes.step import SIGNALS
from wfc_runtime.core.region import Region
from wfc_runtime.core.state import Verdict
from wfc_runtime.messages import Failed, Finished, Polled
from wfc_runtime.testing.explore.reads import Reads
from wfc_runtime.testing.scenarios.executor import write_files
from wfc_runtime.testing.scenarios.scenario import ScriptedPoll, ScriptedTurn
from wfc_runtime.workspace.stop_files import check_file

Move = ScriptedTurn | ScriptedPoll
NO_FILE = object()


def inputs_of(recipe: ir.Recipe, reads: Reads) -> Iterator[dict[str, str]]:
    values = ([*_texts(reads, ir.Input(name), name)] for name in recipe.inputs)
    return (dict(zip(recipe.inputs, chosen, strict=True)) for chosen in itertools.product(*values))


def moves_of(region: Region, reads: Reads) -> Iterator[tuple[Move, bool]]:
    """Each way in which the region's work can end, as a scenario would script it, and whether it is unusual."""
    leaf = region.current
    output = ir.Output(leaf.node.id)
    plain = "output" if output in reads.examined else ""  # It may be part of a path.
    outputs = list(_texts(reads, output, plain))
    for result, seconds, unusual in leaf.moves(outputs, signal_is_read=leaf.node.id in reads.signalling):
        match result:
            case Finished():
                yield ScriptedTurn(result.output, result.severity and SIGNALS[result.severity]), unusual
            case Polled():
                yield ScriptedPoll(result.outcome, result.payload, duration=seconds), unusual
            case _ if isinstance(leaf.node, ir.Watch):
                yield ScriptedPoll(fault="fatal"), unusual
            case _:
                yield ScriptedTurn(fault="fatal"), unusual


def _texts(reads: Reads, reference: ir.Reference, plain: str) -> Iterator[str]:
    """A text for each set of the markers that are looked for, starting with one that has none."""
    markers = list(dict.fromkeys(reads.markers.get(reference, ())))
    yield next(text for text in (plain, "0", "1", "") if not any(marker in text for marker in markers))
    for size in range(1, len(markers) + 1):
        yield from map("\n".join, itertools.combinations(markers, size))


def contents_for(checks: Sequence[ir.FileCheck | CheckFile]) -> Iterator[Any]:
    """What one file could hold, to meet or miss each of these checks. It is in the form that `writes` takes."""
    wishes = []
    for check in checks:
        miss = next((value for value in (False, "no", None, 0.5) if value not in check.any_of), NO_FILE)
        wishes.append([(check.keys, value) for value in (*check.any_of, miss) if value is not NO_FILE])
    for chosen in itertools.product(*wishes):
        document = None
        for keys, value in reversed(chosen):
            document = _with(document, keys, value)
        yield json.dumps(document) if isinstance(document, str) else document
    yield ""


def _with(document: Any, keys: Sequence[str], value: Any) -> Any:
    if not keys:
        return value
    fields = document if isinstance(document, dict) else {}
    return fields | {keys[0]: _with(fields.get(keys[0]), keys[1:], value)}


class Judge:
    """Asks the real file check what it makes of a content, once for each."""

    def __init__(self) -> None:
        self._verdicts: dict[str, Verdict | Failed | None] = {}

    def verdict(self, check: CheckFile, path: str, content: Any) -> Verdict | Failed | None:
        """None if no scenario could write that file."""
        key = repr((path, check.keys, check.any_of, content))
        if key not in self._verdicts:
            self._verdicts[key] = _try(check, path, content)
        return self._verdicts[key]


def _try(check: CheckFile, path: str, content: Any) -> Verdict | Failed | None:
    with tempfile.TemporaryDirectory(prefix="wfc-explore-") as folder:
        workspace = os.path.realpath(folder)
        try:
            write_files({} if content is NO_FILE else {path: content}, workspace)
        except Refusal:
            return None
        moved = CheckFile(node=check.node, iterations=(), serial=0, path=path, keys=check.keys, any_of=check.any_of)
        result = check_file(moved, [workspace])
    return result.verdict if isinstance(result, FileChecked) else result
