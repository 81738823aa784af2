"""Compares a simulated run with the interpreter's reading of its recipe."""

import re
from typing import NamedTuple

from tests.durability.actor import key_of
from tests.durability.interpreter import Interpreter
from wfc_runtime.core.events import Reply
from wfc_runtime.core.log import SignalSent, StatusChanged


class Actual(NamedTuple):
    status: str
    iteration: int | None = None
    error: str | None = None
    output: str | None = None


def what_happened(view):
    """By id and iterations. A node that its `when` skipped has a time, and one that was never reached has none."""
    actual = {}
    for node in view.nodes:
        if node.started is not None:
            actual[key_of(node.id, node.iterations)] = Actual(node.status, node.iteration, node.error, node.output)
        for item in node.by_iteration if node.type == "forEach" else ():
            if item.status != "skipped":
                actual[key_of(node.id, (*node.iterations, item.number))] = Actual(item.status)
    return actual


def judge(rig, actor):
    """Returns the interpreter, which then knows all that the run did."""
    view, log = rig.history(), rig.runs.log(rig.id)
    actual = what_happened(view)
    interpreter = Interpreter(rig.recipe, actor.fate, actual)
    assert view.status == interpreter.outcome()
    assert {key: node.status for key, node in actual.items()} == interpreter.statuses
    assert {key: actual[key].output for key in interpreter.finished} == interpreter.finished
    prompts = actor.prompts | {key_of(node.id, node.iterations): node.message for node in view.nodes if node.message}
    assert {key: prompts[key] for key in interpreter.prompts} == interpreter.prompts
    # A reply is read by its step, or else the summary says that it was not.
    heard = {text for line in log if line.kind == "reply" for text in line.text.split("\n\n")}
    unread = " ".join(f"{caveat};" for caveat in view.summary.caveats)
    for control in rig.accepted:
        assert not isinstance(control, Reply) or control.text in heard or re.search(f"{control.text}[; ]", unread)
    _check_guidance(log)
    return interpreter


def judge_changes(interpreter, in_workspace):
    """`in_workspace` has the leaves whose changes are there."""
    assert not in_workspace & interpreter.discarded, "a copy was merged that should have been thrown away"
    assert interpreter.writers - interpreter.discarded - interpreter.undecided <= in_workspace, "a change was lost"


def _check_guidance(log):
    """After a turn that ends with a question, a step pauses before it hears anything more."""
    asking = set()
    for line in log:
        key = line.node, line.iterations, line.attempt
        if line.event == SignalSent("warning"):
            asking.add(key)
        elif line.event == StatusChanged("paused"):
            asking.discard(key)
        assert not (line.kind == "reply" and key in asking), f"guidance answered a question from {key}"
