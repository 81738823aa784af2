"""Gives templates and conditions their values."""

import json
import os
import secrets
from typing import Literal

from wfc_compiler import ir
from wfc_runtime.core.run_data import RunData
from wfc_runtime.core.state import Execution


class Unresolved(Exception):
    """A reference has no value, which fails the node that reads it."""


def render(run_data: RunData, reader: Execution, template: ir.Template, use: Literal["prompt", "path", "text"]) -> str:
    """Substitute in one pass, so that a value which looks like a template stays as it is."""
    pieces = []
    nonce = None
    for part in template:
        if isinstance(part, str):
            pieces.append(part)
        elif isinstance(part, ir.Input):
            pieces.append(run_data.settings.inputs[part.name])
        elif isinstance(part, ir.Artifact):
            pieces.append(_artifact(run_data, reader, part.name))
        else:
            producer = part.node if isinstance(part, ir.Output) else run_data.program.places[reader.node].previous
            assert producer is not None
            text = _output(run_data, reader, producer)
            if use == "prompt":
                # Fresh for each prompt: a step that has seen one nonce must not be able to close a later frame.
                nonce = nonce or secrets.token_hex(8)
                tag = f"prior_step_output_{nonce}"
                text = f"<{tag} id={json.dumps(producer, ensure_ascii=False)}>\n{text}\n</{tag}>"
            pieces.append(text.strip() if use == "path" else text)
    return "".join(pieces)


def render_path(run_data: RunData, reader: Execution, template: ir.Template) -> str:
    return os.path.normpath(os.path.join(run_data.settings.roots[0], render(run_data, reader, template, "path")))


def settled_by_inputs(template: ir.Template, inputs: dict[str, str]) -> str | None:
    """The template's value, if it is known at launch."""
    known = [
        part if isinstance(part, str) else inputs[part.name] for part in template if isinstance(part, str | ir.Input)
    ]
    return "".join(known) if len(known) == len(template) else None


def holds(run_data: RunData, reader: Execution, condition: ir.Condition) -> bool:
    """Whether any field but `file`, which needs a look outside, matches."""
    if condition.terminal is not None:
        return run_data.recall(condition.terminal).latched
    if condition.contains is not None:
        return condition.contains.text in render(run_data, reader, (condition.contains.reference,), "text")
    body = run_data.program.places[reader.node].body
    # "Latest" goes by declaration and not by the clock, so that branches finishing in another order change nothing.
    latest = [e for node in reversed(body) if (e := run_data.entries.get(node)) and e.status == "completed"]
    candidates = latest if body else [reader]
    if condition.text is not None:
        output = next((entry.output for entry in candidates if entry.output is not None), None)
        if output is not None and condition.text in output:
            return True
    steps = (entry for entry in candidates if isinstance(run_data.program.nodes[entry.node], ir.Step))
    return condition.signal is not None and next((entry.signal for entry in steps), None) == condition.signal


def _output(run_data: RunData, reader: Execution, producer: str) -> str:
    entry = run_data.entries.get(producer)
    if entry is None or entry.output is None or (entry.status != "completed" and entry is not reader):
        ending = entry.status if entry else "skipped"
        raise Unresolved(f"{{{{{producer}.output}}}} has no value: {producer!r} was {ending}, not completed")
    return entry.output


def _artifact(run_data: RunData, reader: Execution, name: str) -> str:
    # A step's `completion` may read the step's own artifacts, which are published only once it completes.
    path = (reader.artifacts or {}).get(name) or run_data.artifacts().get(name)
    if path is None:
        raise Unresolved(f"{{{{artifacts.{name}}}}} has no value: no step that declares it has completed")
    return path
