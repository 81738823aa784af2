"""Gives templates their values."""

import json
import os
import secrets
from typing import Literal, NamedTuple

from wfc_compiler import ir
from wfc_runtime.core.log import Parts
from wfc_runtime.core.run_data import RunData
from wfc_runtime.core.state import Execution


class Unresolved(Exception):
    """A reference has no value, which fails the node that reads it."""

    def __init__(self, reference: str, why: str) -> None:
        super().__init__(f"{reference} has no value: {why}")
        self.reference = reference


class Prompt(NamedTuple):
    text: str
    parts: Parts  # The same, with each output in it given by its line of the log.


def render(run: RunData, reader: Execution, template: ir.Template, use: Literal["path", "text"] = "text") -> str:
    """Substitute in one pass, so that a value which looks like a template stays as it is."""
    pieces = []
    for part in template:
        text, producer = _value(run, reader, part)
        pieces.append(text.strip() if producer and use == "path" else text)
    return "".join(pieces)


def render_path(run: RunData, reader: Execution, template: ir.Template) -> str:
    return os.path.normpath(os.path.join(run.folder_of(reader), render(run, reader, template, "path")))


def render_prompt(run: RunData, reader: Execution, template: ir.Template) -> Prompt:
    """As `render`, with what other nodes wrote in a frame."""
    texts: list[str] = []
    parts: list[str | int] = []
    nonce = None
    for part in template:
        text, producer = _value(run, reader, part)
        if producer is None:
            texts.append(text)
            parts.append(text)
            continue
        # Fresh for each prompt: a step that has seen one nonce must not be able to close a later frame.
        nonce = nonce or secrets.token_hex(8)
        opening = f"<prior_step_output_{nonce} id={json.dumps(producer.node, ensure_ascii=False)}>\n"
        closing = f"\n</prior_step_output_{nonce}>"
        texts += [opening, text, closing]
        parts += [opening, text if producer.output_line is None else producer.output_line, closing]
    return Prompt("".join(texts), tuple(parts))


def settled_by_inputs(template: ir.Template, inputs: dict[str, str]) -> str | None:
    """The template's value, if it is known at launch."""
    known = [
        part if isinstance(part, str) else inputs[part.name] for part in template if isinstance(part, str | ir.Input)
    ]
    return "".join(known) if len(known) == len(template) else None


def _value(run: RunData, reader: Execution, part: str | ir.Expression) -> tuple[str, Execution | None]:
    """The text, and the execution whose output it is."""
    if isinstance(part, str):
        return part, None
    if isinstance(part, ir.Input):
        return run.settings.inputs[part.name], None
    if isinstance(part, ir.Artifact):
        return _artifact(run, reader, part.name), None
    node = part.node if isinstance(part, ir.Output) else run.plan.places[reader.node].previous
    assert node is not None
    producer = run.find(node, reader)
    if producer is None or producer.output is None or (producer.status != "completed" and producer is not reader):
        ending = producer.status if producer else "skipped"
        raise Unresolved(f"{{{{{node}.output}}}}", f"{node!r} was {ending}, not completed")
    return producer.output, producer


def _artifact(run: RunData, reader: Execution, name: str) -> str:
    # A step's `completion` may read the step's own artifacts, which are published only once it completes.
    if own := reader.declared_artifacts().get(name):
        return own
    states = [run.recall_for(reader, node) for node in run.plan.producers.get(name, ())]
    published = [kept for kept in states if name in kept.artifacts]
    if not published:
        raise Unresolved(f"{{{{artifacts.{name}}}}}", "no step that declares it has completed")
    return max(published, key=lambda kept: kept.published).artifacts[name]
