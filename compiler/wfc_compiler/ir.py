"""A recipe as typed, frozen data.

Nothing here knows where in a file it came from, so a plan, which embeds it, is the same however the file was laid out.
"""

from collections.abc import Iterator
from typing import Any, Literal

import msgspec

Signal = Literal["success", "need_input", "error"]
CapPolicy = Literal["abort", "continue", "pause"]
JoinPolicy = Literal["all", "allSettled", "any"]


class Data(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Plain data that can be stored in a plan."""


class Input(Data, frozen=True, tag="input"):
    """`{{NAME}}`, for a declared input. Any other bare name is literal text."""

    name: str


class Output(Data, frozen=True, tag="output"):
    """`{{ID.output}}` or `{{steps.ID.output}}`."""

    node: str


class Previous(Data, frozen=True, tag="previous"):
    """`{{previous.output}}`."""


class Artifact(Data, frozen=True, tag="artifact"):
    """`{{artifacts.NAME}}`."""

    name: str


Reference = Input | Output | Previous | Artifact
Template = tuple[str | Reference, ...]


class FileCheck(Data, frozen=True):
    path: Template
    keys: tuple[str, ...]  # The parsed jsonPath; empty for the whole document.
    any_of: tuple[Any, ...]


class Contains(Data, frozen=True):
    reference: Reference
    text: str


class Condition(Data, frozen=True):
    """A `stopCondition`, `stopWhen` or `completion`. It holds when any one field matches."""

    text: str | None = None
    signal: Signal | None = None
    file: FileCheck | None = None
    contains: Contains | None = None
    terminal: str | None = None


class Step(Data, frozen=True, tag="step"):
    id: str
    agent: str
    prompt: Template
    artifacts: dict[str, Template] = {}
    capture_output: bool = True
    completion: Condition | None = None
    model: str | None = None  # None inherits, as `auto` does.
    effort: str | None = None


class Watch(Data, frozen=True, tag="watch"):
    id: str
    handler: str
    templates: dict[str, Template] = {}  # The config's top-level strings.
    data: dict[str, Any] = {}  # The rest of the config.
    idle_timeout: int | float | None = None


class Sequence(Data, frozen=True, tag="sequence"):
    id: str
    children: tuple["Node", ...]


class Repeat(Data, frozen=True, tag="repeat"):
    id: str
    children: tuple["Node", ...]
    max_iterations: int
    on_max_iterations: CapPolicy
    until: Condition | None = None


class Parallel(Data, frozen=True, tag="parallel"):
    id: str
    children: tuple["Node", ...]
    join_policy: JoinPolicy


Leaf = Step | Watch
Container = Sequence | Repeat | Parallel
Node = Leaf | Container


class Recipe(Data, frozen=True):
    name: str
    children: tuple[Node, ...]
    description: str = ""
    inputs: dict[str, str] = {}
    model: str | None = None
    effort: str | None = None


def kind_of(node: Node) -> str:
    """The node's `type`, as a recipe spells it."""
    return str(node.__struct_config__.tag)


def children_of(node: Node | Recipe) -> tuple[Node, ...]:
    return () if isinstance(node, Leaf) else node.children


def descendants(node: Node | Recipe) -> Iterator[Node]:
    """Everything beneath `node`, in declaration order."""
    for child in children_of(node):
        yield child
        yield from descendants(child)


def has_output(node: Node) -> bool:
    return isinstance(node, Watch) or (isinstance(node, Step) and node.capture_output)


def previous_of(node: Node, parent: Container | Recipe) -> Node | None:
    """What `{{previous.output}}` means in `node`: its nearest earlier sibling that has output."""
    if isinstance(parent, Parallel):
        return None
    nearest = None
    for sibling in parent.children:
        if sibling is node:
            break
        if has_output(sibling):
            nearest = sibling
    return nearest


def condition_of(node: Node) -> Condition | None:
    if isinstance(node, Step):
        return node.completion
    return node.until if isinstance(node, Repeat) else None
