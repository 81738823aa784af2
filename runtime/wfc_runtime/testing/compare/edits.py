"""What was added to a recipe, removed from it, moved or changed. Nodes are matched by id."""

import difflib
import json
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from wfc_compiler import ir
from wfc_compiler.diagnostics.rule import quote
from wfc_compiler.nodes.fields import block_data
from wfc_compiler.values.spelling import spell

Change = Literal["added", "removed", "moved", "changed"]
_BLOCK_KEYS = ("steps", "branches", "finally", "default", "cases")


class FieldEdit(Struct, frozen=True):
    """Each side is as the recipe has it, or None."""

    name: str
    old: Any
    new: Any

    def lines(self) -> list[str]:
        """A diff, in which each line starts with `+`, `-` or a space."""
        old, new = _lines(self.old), _lines(self.new)
        diff = list(difflib.unified_diff(old, new, n=1, lineterm=""))[3:]
        return [" …" if line.startswith("@@") else line for line in diff]


class NodeEdit(Struct, frozen=True):
    change: Change
    id: str
    type: str
    place: str  # Where it is now, or was if it is removed.
    fields: tuple[FieldEdit, ...] = ()


class SetEdit(Struct, frozen=True):
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()


class Edits(Struct, frozen=True):
    fields: tuple[FieldEdit, ...]  # The recipe's own.
    nodes: tuple[NodeEdit, ...]
    agents: SetEdit
    programs: SetEdit  # The command lines of `run` nodes and watches.


class _Placed(NamedTuple):
    node: ir.Node
    holder: str  # The list that it is in, in words.
    siblings: tuple[str, ...]
    is_ordered: bool

    @property
    def place(self) -> str:
        if not self.is_ordered:
            return self.holder
        index = self.siblings.index(self.node.id)
        position = f"after {quote(self.siblings[index - 1])}" if index else "first"
        return f"{position} {self.holder}".strip()


def edits_between(old: ir.Recipe, new: ir.Recipe) -> Edits:
    before, after = dict(_placed(old)), dict(_placed(new))
    return Edits(
        _field_edits(_own_fields(old.write()), _own_fields(new.write())),
        tuple(_node_edits(before, after)),
        _set_edit(_agents(old), _agents(new)),
        _set_edit(_programs(old), _programs(new)),
    )


def _node_edits(before: Mapping[str, _Placed], after: Mapping[str, _Placed]) -> Iterator[NodeEdit]:
    moved = _moved(before, after)
    for name, placed in after.items():
        fields = _field_edits(_fields(before[name].node) if name in before else {}, _fields(placed.node))
        change: Change = "added" if name not in before else "moved" if name in moved else "changed"
        if change == "added":
            fields = tuple(field for field in fields if field.name != "type")
        if change != "changed" or fields:
            yield NodeEdit(change, name, ir.kind_of(placed.node), placed.place, fields)
    for name, placed in before.items():
        if name not in after:
            yield NodeEdit("removed", name, ir.kind_of(placed.node), placed.place)


def _moved(before: Mapping[str, _Placed], after: Mapping[str, _Placed]) -> set[str]:
    """Those that are in another list, and in each list as few as explain its new order."""
    kept = {name for name in after if name in before and before[name].holder == after[name].holder}
    moved = (before.keys() & after.keys()) - kept
    for siblings in {after[name].siblings for name in kept if after[name].is_ordered}:
        new = [name for name in siblings if name in kept]
        old = [name for name in before[new[0]].siblings if name in kept]
        matches = difflib.SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
        moved |= set(new).difference(*(new[start : start + size] for _, start, size in matches))
    return moved


def _placed(parent: ir.Recipe | ir.Node) -> Iterator[tuple[str, _Placed]]:
    for holder, block in _blocks(parent):
        siblings = tuple(node.id for node in block)
        for node in map(ir.as_node, block):
            yield node.id, _Placed(node, holder, siblings, not isinstance(parent, ir.Parallel))
            yield from _placed(node)


def _blocks(parent: ir.Recipe | ir.Node) -> Iterator[tuple[str, tuple[ir.BaseNode, ...]]]:
    if isinstance(parent, ir.Recipe):
        yield "", parent.children
        return
    name = quote(parent.id)
    if isinstance(parent, ir.Try):
        holders = f"in {name}", f"in the `onFailure` of {name}", f"in the `finally` of {name}"
        yield from zip(holders, parent.blocks(), strict=True)
    elif isinstance(parent, ir.Switch):
        yield from ((f"in the case {quote(case)} of {name}", block) for case, block in parent.cases.items())
        yield f"in the `default` of {name}", parent.default or ()
    else:
        yield f"in {name}", ir.children_of(parent)


def _fields(node: ir.Node) -> dict[str, Any]:
    [written] = block_data((node,))
    fields = {name: value for name, value in _own_fields(written).items() if name != "id"}
    if isinstance(node, ir.Try) and node.on_failure is not None:
        fields["onFailure"] = "present"  # Even an empty one makes up for a failure.
    if isinstance(node, ir.Switch):
        fields["cases"] = sorted(node.cases)
    return fields


def _own_fields(written: Mapping[str, Any]) -> dict[str, Any]:
    """Without its children, and with each input on its own."""
    fields = {name: value for name, value in written.items() if name not in (*_BLOCK_KEYS, "inputs")}
    return fields | {f"inputs.{name}": value for name, value in written.get("inputs", {}).items()}


def _field_edits(old: Mapping[str, Any], new: Mapping[str, Any]) -> tuple[FieldEdit, ...]:
    edits = (FieldEdit(name, old.get(name), new.get(name)) for name in {**new, **old})
    return tuple(edit for edit in edits if _canonical(edit.old) != _canonical(edit.new))


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True)  # To `==`, true is 1.


def _lines(value: Any) -> list[str]:
    if value is None:
        return []
    return value.split("\n") if isinstance(value, str) else [json.dumps(value, ensure_ascii=False)]


def _agents(recipe: ir.Recipe) -> list[str]:
    return [node.agent for node in ir.descendants(recipe) if isinstance(node, ir.Step)]


def _programs(recipe: ir.Recipe) -> list[str]:
    found = []
    for node in ir.descendants(recipe):
        if isinstance(node, ir.RunNode):
            found.append(node.command)
        elif isinstance(node, ir.Watch) and node.handler == "command":
            found.append(spell(node.templates.get("command", ())))
    return found


def _set_edit(old: list[str], new: list[str]) -> SetEdit:
    return SetEdit(tuple(sorted({*new} - {*old})), tuple(sorted({*old} - {*new})))
