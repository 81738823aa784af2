"""A recipe as the checks see it: each node with its place in the tree and in the file, and what it reads."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Literal, TypeVar

from msgspec import Struct

from wfc_compiler import ir
from wfc_compiler.diagnostics.rule import Finding, Rule, Span, quote
from wfc_compiler.syntax.expressions import Placeholder
from wfc_compiler.syntax.source import Source, Value

_WORD = r"[\w-]+"


class Context(Struct, frozen=True):
    """What is known of the workspace. A check that needs something unknown is skipped."""

    agents: Mapping[str, str] | None = None  # Each agent's prompt; empty for a program.
    roots: tuple[str, ...] = ()  # The workspace, then any added folders.
    ignored: tuple[str, ...] = ()


class Place:
    """A node, or the recipe as a sequence at the root. A field that could not be read is missing from `fields`."""

    node: ir.Node

    def __init__(self, parent: "Place | None", value: Value, ignored: frozenset[str]) -> None:
        self.parent, self.value, self.ignored = parent, value, ignored
        self.fields: dict[str, Value] = value.data or {}
        self.children: list[Place] = []
        self.path: tuple[int, ...] = (*parent.path, len(parent.children)) if parent else ()
        self.lineage: tuple[Place, ...] = (*parent.lineage, self) if parent else (self,)  # From the root down.

    @property
    def name(self) -> str:
        return quote(self.fields["id"].data) if "id" in self.fields else "this node" if self.parent else "the recipe"

    def span(self, *keys: str) -> Span:
        """Where the value under `keys` stands; with none, the id."""
        value = self.value
        for key in keys or ("id",):
            value = value.data.get(key, value) if isinstance(value.data, dict) else value
        return value.span

    def finding(self, rule: Rule, span: Span, message: str, help: str, *related: tuple[Span, str]) -> Finding:
        return Finding(rule, span, message, help, related, silenced=rule.code in self.ignored)

    def walk(self) -> Iterator["Place"]:
        """Everything beneath this, in declaration order."""
        for child in self.children:
            yield child
            yield from child.walk()

    def holds(self, other: "Place") -> bool:
        return other.path[: len(self.path)] == self.path

    def fork(self, other: "Place") -> "Place":
        """The lowest place that holds both."""
        return next(place for place in reversed(self.lineage) if place.holds(other))

    def happens_before(self, other: "Place") -> bool:
        """Where the two paths from the root part, the container is ordered and this one comes first."""
        return self.path < other.path and not self.holds(other) and not isinstance(self.fork(other).node, ir.Parallel)

    def previous(self) -> "Place | None":
        """What `{{previous.output}}` means here."""
        parent = self.lineage[-2]
        assert isinstance(parent.node, ir.Container)
        node = ir.previous_of(self.node, parent.node)
        return next((sibling for sibling in parent.children if sibling.node is node), None)


N = TypeVar("N")
Role = Literal["prompt", "artifact", "config", "condition"]


class Use(Struct, frozen=True):
    """One `{{…}}` in one of a node's strings."""

    place: Place
    role: Role
    string: Value
    at: Placeholder

    @property
    def reference(self) -> ir.Reference:
        return self.at.reference

    @property
    def text(self) -> str:
        return quote(self.string.data[self.at.start : self.at.end])

    def can_read(self, producer: Place) -> bool:
        """A condition is tested after its own node's work, so it may read that too."""
        return producer.happens_before(self.place) or (self.role == "condition" and self.place.holds(producer))


class Outline:
    """`rejected` is the text of whatever an error kept out of the tree."""

    def __init__(
        self, source: Source, context: Context, recipe: ir.Recipe, root: Place, uses: list[Use], rejected: str
    ) -> None:
        self.source, self.context, self.root, self.uses, self.rejected = source, context, root, uses, rejected
        self.recipe = recipe
        self._rejected_words = set(re.findall(_WORD, rejected))
        self.places = list(root.walk())
        # A string that repeats a reference makes one mistake with it, at most.
        firsts = {(use.place, use.string.span, use.reference): use for use in reversed(uses)}
        self.reads = sorted(firsts.values(), key=lambda use: (use.string.start, use.at.start))
        self.named: dict[str, list[Place]] = defaultdict(list)  # More than one only if an id is used twice.
        self.declaring: dict[str, list[Place]] = defaultdict(list)
        for place in self.places:
            if "id" in place.fields:
                self.named[place.fields["id"].data].append(place)
            for name in place.node.artifacts if isinstance(place.node, ir.Step) else ():
                self.declaring[name].append(place)

    def each(self, kind: type[N]) -> Iterator[tuple[Place, N]]:
        return ((place, place.node) for place in self.places if isinstance(place.node, kind))

    def conditions(self) -> Iterator[tuple[Place, str, ir.Condition]]:
        """Each condition, with its node and the key that it is written under."""
        for place in self.places:
            if condition := ir.condition_of(place.node):
                key = next(key for key in ("completion", "stopCondition", "stopWhen") if key in place.fields)
                yield place, key, condition

    def was_rejected(self, name: str) -> bool:
        """Whether an error kept something with this name out of the tree. Its absence is then no second mistake."""
        return bool(self.rejected) and self._rejected_words.issuperset(re.findall(_WORD, name))

    def producers(self, use: Use) -> list[Place]:
        """The nodes that a reference names, whether or not it may read them."""
        match use.reference:
            case ir.Output(node):
                return self.named.get(node, [])
            case ir.Artifact(name):
                return self.declaring.get(name, [])
            case ir.Previous() if use.role != "condition" and (previous := use.place.previous()):
                return [previous]
        return []

    def finding(self, rule: Rule, use: Use, message: str, help: str, *related: tuple[Span, str]) -> Finding:
        span = self.source.inside(use.string, use.at.start, use.at.end)
        return use.place.finding(rule, span, message, help, *related)

    def instructions(self, step: ir.Step) -> str:
        """The prompt of a step's agent. It is empty for a program or an unknown agent, which might do anything."""
        return (self.context.agents or {}).get(step.agent, "")
