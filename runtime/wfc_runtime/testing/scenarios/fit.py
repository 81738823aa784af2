"""Checks that a scenario fits its recipe: the nodes that it names, and the values that it gives them."""

import posixpath
from collections.abc import Collection, Iterator
from typing import Any, Literal, NamedTuple, get_args

from wfc_compiler import ir
from wfc_compiler.diagnostics.rule import Suggestion, did_you_mean, either, quote, with_article
from wfc_compiler.schema.shape_rules import INVALID_VALUE
from wfc_compiler.schema.shapes import Reading
from wfc_compiler.syntax.source import Value
from wfc_compiler.values.checking import Mismatch, check_value, parse_value
from wfc_runtime.core.node_ref import parse_ref
from wfc_runtime.messages import Capability
from wfc_runtime.testing.scenarios.outcomes import kinds_of

_NOTHING = Value({}, 0, 0)
_TURNS = ("step", "run")
_LEAVES = (*_TURNS, "watch", "approval")
_SCRIPTED_UNDER = {"step": "steps", "run": "steps", "watch": "watches", "approval": "approvals"}


class Mention(NamedTuple):
    """Where a scenario names a part of its recipe."""

    kind: Literal["input", "node"]
    name: Value


class Fit:
    def __init__(self, recipe: ir.Recipe, parts: Collection[Value], reading: Reading) -> None:
        """`parts` are the file's own keys and each of its cases. What is wrong goes to `reading`."""
        self.mentions: list[Mention] = []
        self._recipe, self._reading = recipe, reading
        self._nodes = {node.id: node for node in ir.descendants(recipe)}
        self._kinds = {name: ir.kind_of(node) for name, node in self._nodes.items()}
        self._depths = dict(_loop_depths(recipe, 0))
        for part in parts:
            for control in get(part, "controls").data:
                revised = _declared(get(control, "steps").plain())
                self._kinds |= revised
                self._nodes = {name: node for name, node in self._nodes.items() if name not in revised}
        for part in parts:
            self._check_inputs(get(part, "inputs"))
            self._check_paths(get(part, "files"))
            self._check_scripts(part)
            self._check_controls(get(part, "controls"))
            self._check_expectations(get(part, "expect"))

    def _check_inputs(self, inputs: Value) -> None:
        types = self._recipe.input_types
        for name, value in _entries(inputs):
            self.mentions.append(Mention("input", name))
            if not self._require(name, types, "input"):
                continue
            try:
                (parse_value if isinstance(value.data, str) else check_value)(
                    types[name.data], value.plain(), name.data
                )
            except Mismatch as mismatch:
                self._report(value, f"the input {mismatch}", _advice(types[name.data]))

    def _check_scripts(self, part: Value) -> None:
        for key, kinds in (("steps", _TURNS), ("watches", ("watch",)), ("approvals", ("approval",))):
            for name, script in _entries(get(part, key)):
                node = self._node(name, *kinds)
                for item in script.data:
                    self._check_paths(get(item, "writes"))
                    self._check_access(item)
                    if isinstance(node, ir.Step | ir.RunNode):
                        self._check_turn(node, item)
                    elif isinstance(node, ir.Approval):
                        self._check_choice(node, item, item.plain().get("answer", "approve") == "approve")
        for name in get(part, "replies").keys:
            self._node(name, "step")

    def _check_turn(self, node: ir.Step | ir.RunNode, turn: Value) -> None:
        if isinstance(node, ir.Step) and (code := turn.data.get("exit_code")):
            self._report(code, f"{quote(node.id)} is a step, and has no exit code", "write `signal: error` to fail it")
        result = turn.data.get("result")
        if result is None or result.data is None:
            return
        if node.result is None:
            self._report(
                result, f"{quote(node.id)} declares no `result`", "give `output`, or declare one in the recipe"
            )
        else:
            self._check_result(node.result, result, "result")

    def _check_result(self, wanted: ir.ValueType, value: Value, name: str) -> None:
        """Fields may be left out, but a misspelt one would get a plain value and so test something else."""
        if wanted.properties is not None and isinstance(value.data, dict):
            for key, field in _entries(value):
                if self._require(key, wanted.properties, "field", quote(name)):
                    self._check_result(wanted.properties[key.data], field, f"{name}.{key.data}")
        elif wanted.items and isinstance(value.data, list):
            for index, item in enumerate(value.data):
                self._check_result(wanted.items, item, f"{name}.{index}")
        else:
            try:
                check_value(wanted, value.plain(), name)
            except Mismatch as mismatch:
                self._report(value, str(mismatch), _advice(wanted))

    def _check_choice(self, node: ir.Approval, answer: Value, approves: bool) -> None:
        if choice := answer.data.get("choice"):
            self._require(choice, node.choices, "choice", quote(node.id))
        elif node.choices and approves:
            self._report(answer, f"{quote(node.id)} needs a choice", f"give `choice`, with {either(node.choices)}")

    def _check_access(self, item: Value) -> None:
        if (asks := item.data.get("asks")) and asks.data.partition(":")[0] not in get_args(Capability):
            help = f"write CAPABILITY:SUBJECT, with {either(get_args(Capability))}"
            self._report(asks, f"{quote(asks.data)} names no capability", help)

    def _check_controls(self, controls: Value) -> None:
        for control in controls.data:
            verb = control.data["do"].data
            if "node" in control.data:
                node = self._node(control.data["node"], *(("approval",) if verb in ("approve", "reject") else ()))
                if isinstance(node, ir.Approval):
                    self._check_choice(node, control, verb == "approve")
            if "during" in control.data:
                self._node(control.data["during"], *_LEAVES)

    def _check_expectations(self, expect: Value) -> None:
        for name in get(expect, "prompts").keys:
            self._node(name, *_TURNS, "approval")
        for name in get(expect, "order").data:
            self._node(name, *_LEAVES, numbered=False)
        for name in (*get(expect, "count").keys, *get(expect, "nodes").keys, *get(expect, "errors").keys):
            self._node(name)
        for name, kinds in (*_entries(get(expect, "outcomes")), *_entries(get(expect, "never"))):
            node = self._node(name, numbered=False)
            for kind in kinds.data:
                if node and kind.data not in kinds_of(node):
                    message = f"{quote(kind.data)} is no outcome of {with_article(ir.kind_of(node))}"
                    without = " without a `when`" * (kind.data == "skipped")
                    self._report(kind, message + without, f"use {either(kinds_of(node))}")

    def _node(self, name: Value, *kinds: str, numbered: bool = True) -> ir.Node | None:
        """The node, unless it is wrongly named or comes from a revision. `numbered` allows `ID#2.1`."""
        ref = parse_ref(name.data, self._kinds)
        kind, node = self._kinds.get(ref.id), self._nodes.get(ref.id)
        numbers = len(name.data) - len(ref.id)  # Which a rename leaves as they are.
        self.mentions.append(Mention("node", Value(ref.id, name.start, name.end - numbers, style=name.style)))
        if kind is None:
            known = [each for each, kind in self._kinds.items() if not kinds or kind in kinds]
            self._require(name, known, kinds[0] if 0 < len(kinds) < len(_LEAVES) else "node")
        elif kinds and kind not in kinds:
            key = _SCRIPTED_UNDER.get(kind)
            help = f"it is scripted under `{key}`" if key else "name a node inside it"
            self._report(name, f"{quote(ref.id)} is {with_article(kind)}, not {with_article(kinds[0])}", help)
        elif ref.attempt is not None or (ref.iterations and (not numbered or node is None)):
            self._report(name, f"{quote(name.data)} cannot have a number here", f"write {quote(ref.id)}")
        elif len(ref.iterations) > self._depths.get(ref.id, 0) or 0 in ref.iterations:
            help = "give one number for each loop around it, outermost first and counting from 1"
            self._report(name, f"{quote(name.data)} names no iteration of {quote(ref.id)}", help)
        else:
            return node
        return None

    def _require(self, name: Value, known: Collection[str], what: str, holder: str = "the recipe") -> bool:
        if name.data not in known:
            help = did_you_mean(name.data, known, f"use {either([*known][:20])}" if known else "remove it")
            self._report(name, f"{holder} has no {what} {quote(name.data)}", help)
        return name.data in known

    def _check_paths(self, files: Value) -> None:
        for path in files.keys:
            if posixpath.normpath(path.data).split("/")[0] in ("", ".", ".."):
                message = f"{quote(path.data)} is not a file inside the scratch workspace"
                self._report(path, message, "give a relative path that stays inside it")

    def _report(self, value: Value, message: str, help: str | Suggestion) -> None:
        self._reading.report(INVALID_VALUE, value.span, message, help)


def get(record: Value, key: str) -> Value:
    value: Value = record.data.get(key, _NOTHING)
    return value


def _entries(mapping: Value) -> Iterator[tuple[Value, Value]]:
    return ((key, mapping.data[key.data]) for key in mapping.keys if key.data in mapping.data)


def _advice(wanted: ir.ValueType) -> str:
    return "put it in quotes" if wanted.kind == "string" and not wanted.enum else f"give {wanted.phrase}"


def _loop_depths(parent: ir.Recipe | ir.Node, depth: int) -> Iterator[tuple[str, int]]:
    """How many numbers each node can be named with. A forEach has one more, for its items."""
    for node in ir.children_of(parent):
        yield node.id, depth + isinstance(node, ir.ForEach)
        yield from _loop_depths(node, depth + isinstance(node, ir.Repeat | ir.ForEach))


def _declared(data: Any) -> dict[str, str]:
    """The ids and types in a revision, which is checked only once it is sent."""
    found: dict[str, str] = {}
    if isinstance(data, dict) and isinstance(data.get("id"), str) and isinstance(data.get("type"), str):
        found[data["id"]] = data["type"] or "node"
    for inner in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        found |= _declared(inner)
    return found
