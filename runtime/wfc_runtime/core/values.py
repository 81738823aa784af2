"""Gives references their values, and so templates and expressions theirs."""

import functools
import json
import os
import secrets
from typing import Any, NamedTuple, assert_never

from wfc_compiler import ir
from wfc_compiler.values import evaluate as expressions
from wfc_compiler.values.types import as_text
from wfc_runtime.core.log import Parts
from wfc_runtime.core.run_data import RunData
from wfc_runtime.core.state import Execution

RUN_DIRS = ".wfc/runs"  # In the folder that a node works in.


class Unresolved(expressions.Absent):
    """A reference has no value. Unless it has a default, that fails the node that reads it."""

    def __init__(self, name: str, why: str) -> None:
        self.reference = f"{{{{{name}}}}}"
        super().__init__(f"{self.reference} has no value: {why}")


class Prompt(NamedTuple):
    text: str
    parts: Parts  # The same, with each output in it given by its line of the log.


def evaluate(run: RunData, reader: Execution, expression: ir.Expression) -> Any:
    return expressions.evaluate(expression, functools.partial(_look_up, run, reader))


def render(run: RunData, reader: Execution, template: ir.Template) -> str:
    return expressions.render(template, functools.partial(_look_up, run, reader))


def render_relative_path(run: RunData, reader: Execution, template: ir.Template) -> str:
    """As `render`, without the whitespace around what other nodes wrote."""

    def strip(expression: ir.Expression, text: str) -> str:
        return text.strip() if run.plan.types.author_of(expression, reader.node) else text

    return expressions.render(template, functools.partial(_look_up, run, reader), strip)


def render_path(run: RunData, reader: Execution, template: ir.Template) -> str:
    return os.path.normpath(os.path.join(run.folder_of(reader), render_relative_path(run, reader, template)))


def render_prompt(run: RunData, reader: Execution, template: ir.Template) -> Prompt:
    """As `render`, with what other nodes wrote in a frame."""
    if all(isinstance(part, str) for part in template):
        text = render(run, reader, template)
        return Prompt(text, (text,))
    # Fresh for each prompt: a step that has seen one nonce must not be able to close a later frame.
    tag = f"prior_step_output_{secrets.token_hex(8)}"
    separator = f"\0{tag}\0"
    framed: list[tuple[str, int | None]] = []

    def frame(expression: ir.Expression, text: str) -> str:
        author = run.plan.types.author_of(expression, reader.node)
        if author is None:
            return text
        framed.append((text, _line_of(run, reader, expression)))
        place = f"{separator}{len(framed) - 1}{separator}"
        return f"<{tag} id={json.dumps(author, ensure_ascii=False)}>\n{place}\n</{tag}>"

    pieces = expressions.render(template, functools.partial(_look_up, run, reader), frame).split(separator)
    parts: list[str | int] = list(pieces)
    for position in range(1, len(pieces), 2):
        text, line = framed[int(pieces[position])]
        pieces[position] = text
        parts[position] = text if line is None else line
    return Prompt("".join(pieces), tuple(parts))


def moved(path: str, old: str, new: str) -> str:
    """The same place in another copy of the workspace. A path outside the folder `old` stays as it is."""
    return new + path.removeprefix(old) if path == old or path.startswith(f"{old}/") else path


def run_dir(run: RunData, reader: Execution) -> str:
    return os.path.join(run.folder_of(reader), RUN_DIRS, run.settings.run_id)


def settled_by_inputs(template: ir.Template, inputs: dict[str, Any]) -> str | None:
    """The template's value, if it is known at launch."""
    known = [
        part if isinstance(part, str) else as_text(inputs[part.name])
        for part in template
        if isinstance(part, str | ir.Input)
    ]
    return "".join(known) if len(known) == len(template) else None


def _look_up(run: RunData, reader: Execution, reference: ir.Reference) -> Any:
    match reference:
        case ir.Input(name):
            return run.settings.inputs[name]
        case ir.Output() | ir.Previous():
            return _node_value(run, reader, _as_node_value(run, reader, reference))
        case ir.NodeValue():
            return _node_value(run, reader, reference)
        case ir.Artifact(name):
            return _artifact(run, reader, name)
        case ir.Item(loop):
            depth = len(run.plan.places[loop].loops) + 1
            return run.executions[loop, reader.iterations[:depth]].value("item", run.executions)
        case ir.RunValue(name):
            return run.settings.run_id if name == "id" else run_dir(run, reader)
        case _:
            assert_never(reference)


def _as_node_value(run: RunData, reader: Execution, output: ir.Output | ir.Previous) -> ir.NodeValue:
    node = output.node if isinstance(output, ir.Output) else run.plan.places[reader.node].previous
    assert node is not None
    return ir.NodeValue(node, "output")


def _node_value(run: RunData, reader: Execution, reference: ir.NodeValue) -> Any:
    node, name = reference.node, reference.name
    loops = run.plan.places[reader.node].loops
    if reference.last is None and name == "terminal":
        return run.recall_for(reader, node).latched
    if reference.last is None and name == "iteration" and node in loops:
        return reader.iterations[loops.index(node)]
    spelled = f"{'last.' if reference.last else ''}{node}.{name}"
    producer = run.find(node, reader, last_of=reference.last)
    if producer is None:
        raise Unresolved(spelled, f"{node!r} was skipped, not completed")
    # A node's own condition reads it before it completes, and so do a `try`'s later parts.
    if producer.status != "completed" and (reference.last or node not in run.plan.ancestors(reader.node)):
        raise Unresolved(spelled, f"{node!r} was {producer.status}, not completed")
    value = producer.value(name, run.executions)
    if value is None:
        raise Unresolved(spelled, f"{node!r} gave none")
    return value


def _line_of(run: RunData, reader: Execution, expression: ir.Expression) -> int | None:
    """The line of the log that holds all of an expression's value, if there is one."""
    if isinstance(expression, ir.Output | ir.Previous):
        expression = _as_node_value(run, reader, expression)
    if not isinstance(expression, ir.NodeValue) or expression.name != "output":
        return None
    producer = run.find(expression.node, reader, last_of=expression.last)
    return producer.output_line if producer else None


def _artifact(run: RunData, reader: Execution, name: str) -> str:
    # A step's `completion` may read the step's own artifacts, which are published only once it completes.
    if own := reader.declared_artifacts().get(name):
        return own
    states = [run.recall_for(reader, node) for node in run.plan.producers.get(name, ())]
    published = [kept for kept in states if name in kept.artifacts]
    if not published:
        raise Unresolved(f"artifacts.{name}", "no step that declares it has completed")
    path = max(published, key=lambda kept: kept.published).artifacts[name]
    return moved(path, run.settings.roots[0], run.folder_of(reader))
