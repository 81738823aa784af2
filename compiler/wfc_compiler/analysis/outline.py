"""A recipe as the checks see it: each node with its place in the tree and in the file, and what it reads."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Literal, TypeVar

from msgspec import Struct, structs

from wfc_compiler import ir
from wfc_compiler.analysis.context import Context
from wfc_compiler.analysis.recipe_types import RecipeTypes
from wfc_compiler.diagnostics.rule import Finding, Help, Rule, Span, Suggestion, quote, with_article
from wfc_compiler.nodes.reader import Role
from wfc_compiler.syntax.source import Source, Value
from wfc_compiler.syntax.templates import Placeholder

_WORD = r"[\w-]+"
_CONDITION_KEYS = ("completion", "stopCondition", "until", "stopWhen")


class Place:
    """A node, or the recipe as a sequence at the root. A field that could not be read is missing from `fields`.

    A node that an include brings in was checked in its own file. Here it has no fields, and stands where the include
    does.
    """

    node: ir.Node

    def __init__(
        self, parent: "Place | None", value: Value, ignored: frozenset[str], block: int = 0, included: bool = False
    ) -> None:
        self.parent, self.value, self.ignored, self.included = parent, value, ignored, included
        self.block = block  # Which of its parent's `blocks()` it is in.
        self.fields: dict[str, Value] = {} if included else value.data or {}
        self.children: list[Place] = []
        self.path: tuple[int, ...] = (*parent.path, len(parent.children)) if parent else ()
        self.lineage: tuple[Place, ...] = (*parent.lineage, self) if parent else (self,)  # From the root down.
        if parent:
            parent.children.append(self)

    @property
    def name(self) -> str:
        if self.included:
            return quote(self.node.id)
        return quote(self.fields["id"].data) if "id" in self.fields else "this node" if self.parent else "the recipe"

    @property
    def kind(self) -> str:
        """With its article."""
        return with_article(ir.kind_of(self.node))

    @property
    def is_race(self) -> bool:
        return ir.is_race(self.node)

    def written(self, key: str) -> str:
        """The text of a field, or nothing. Unlike `node`, it can be asked for before the IR is built."""
        value = self.fields.get(key)
        return value.data if value and isinstance(value.data, str) else ""

    def span(self, *keys: str) -> Span:
        """Where the value under `keys` stands; with none, the id."""
        value = self.value
        for key in ("id",) if self.included or not keys else keys:
            value = value.data.get(key, value) if isinstance(value.data, dict) else value
        return value.span

    def finding(self, rule: Rule, span: Span, message: str, help: Help, *related: tuple[Span, str]) -> Finding:
        return Finding(rule, span, message, help, related, silenced=rule.code in self.ignored)

    def last_outputs(self) -> "list[Place]":
        """The nodes whose outputs are its result: itself, what ends each of its branches, or its last child's."""
        if ir.has_output(self.node):
            return [self]
        by_block = {child.block: outputs for child in self.children if (outputs := child.last_outputs())}
        if isinstance(self.node, ir.Parallel | ir.Switch):
            return [place for outputs in by_block.values() for place in outputs]
        return by_block.get(0, [])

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

    def towards(self, inner: "Place") -> "Place":
        """The child that holds `inner`."""
        return inner.lineage[len(self.lineage)]

    def happens_before(self, other: "Place") -> bool:
        """Where the two paths from the root part, the container runs both in order, and this one first."""
        if self.path >= other.path or self.holds(other):
            return False
        fork = self.fork(other)
        return isinstance(fork.node, ir.Try) or fork.towards(self).block == fork.towards(other).block

    def repeat_around(self, other: "Place", including_itself: bool) -> "Place | None":
        """The nearest repeat that has both in its body, which is the one whose iteration `last.` goes back by."""
        around = reversed(self.lineage if including_itself else self.lineage[:-1])
        repeats = (place for place in around if place.written("type") == "repeat")
        return next((place for place in repeats if place.holds(other) and place is not other), None)

    def previous(self) -> "Place | None":
        """What `previous.output` means here."""
        earlier = reversed(self.lineage[-2].children[: self.path[-1]])
        return next((place for place in earlier if place.block == self.block and ir.has_output(place.node)), None)


N = TypeVar("N")


class Use(Struct, frozen=True):
    """One reference in one of a node's strings."""

    place: Place
    role: Role
    source: Source  # The recipe, or a prompt file.
    string: Value
    at: Placeholder
    # `kiro` is a `{{…}}` that a Kiro recipe could hold, and `template` any other. The rest are in an `expression`.
    form: Literal["kiro", "template", "expression"] = "kiro"
    has_default: bool = False  # It is on the left of a `??`.
    assumed: tuple[ir.Expression, ...] = ()  # What an `and` or an `or` has found true by the time it is read.

    @property
    def reference(self) -> ir.Reference:
        return self.at.reference

    @property
    def text(self) -> str:
        return quote(self.string.data[self.at.start : self.at.end])

    @property
    def span(self) -> Span:
        return self.source.inside(self.string, self.at.start, self.at.end)

    def can_read(self, producer: Place) -> bool:
        """A condition is tested after its own node's work, so it may read that too."""
        return producer.happens_before(self.place) or (self.role == "condition" and self.place.holds(producer))


class Occurrence(Struct, frozen=True):
    """One expression of a `.wfc` recipe as it was written: a whole field, or one `{{…}}` of a template."""

    place: Place
    keys: tuple[str, ...]  # From the node to the field.
    source: Source
    string: Value
    expression: ir.Expression
    spans: dict[int, Span]  # Where in the string each part of the expression stands, by `id()`.
    in_template: bool

    def span(self, part: ir.Expression) -> Span:
        return self.source.inside(self.string, *self.spans[id(part)]) if self.spans else self.string.span


class Outline:
    """`rejected` is the text of whatever an error kept out of the tree. `places` has only the file's own nodes."""

    def __init__(
        self,
        source: Source,
        context: Context,
        recipe: ir.Recipe,
        root: Place,
        uses: list[Use],
        occurrences: list[Occurrence],
        rejected: str,
        rules: Mapping[str, Rule],
    ) -> None:
        self.source, self.context, self.recipe, self.root, self.rules = source, context, recipe, root, rules
        self.uses, self.occurrences, self.rejected = uses, occurrences, rejected
        self._rejected_words = set(re.findall(_WORD, rejected))
        self.all_places = list(root.walk())
        self.places = [place for place in self.all_places if not place.included]
        # A string that repeats a reference makes one mistake with it, at most.
        firsts = {
            (u.place, u.string.span, u.reference, u.has_default, bool(u.assumed) and u.at.start): u for u in uses[::-1]
        }
        self.reads = sorted(firsts.values(), key=lambda use: (use.string.start, use.at.start))
        self.named: dict[str, list[Place]] = defaultdict(list)  # More than one only if an id is used twice.
        self.declaring: dict[str, list[Place]] = defaultdict(list)
        for place in self.all_places:
            if place.included or "id" in place.fields:
                self.named[place.node.id].append(place)
            for name in place.node.artifacts if isinstance(place.node, ir.Step) else ():
                self.declaring[name].append(place)

    @cached_property
    def types(self) -> RecipeTypes:
        return RecipeTypes(self.recipe)

    def each(self, kind: type[N], included: bool = False) -> Iterator[tuple[Place, N]]:
        places = self.all_places if included else self.places
        return ((place, place.node) for place in places if isinstance(place.node, kind))

    def conditions(self) -> Iterator[tuple[Place, str, ir.Condition]]:
        """Each condition, with its node and the key that it is written under."""
        for place in self.places:
            if condition := place.node.condition():
                yield place, next(key for key in _CONDITION_KEYS if key in place.fields), condition

    def was_rejected(self, name: str) -> bool:
        """Whether an error kept something with this name out of the tree. Its absence is then no second mistake."""
        if not self.rejected:
            return False
        prefixes = (name[: slash.start()] for slash in re.finditer("/", name[:1000]))
        broken_include = any(
            isinstance(place.node, ir.Include) and not place.node.recipe.name
            for prefix in prefixes
            for place in self.named.get(prefix, ())
        )
        return broken_include or self._rejected_words.issuperset(re.findall(_WORD, name))

    def producers(self, use: Use) -> list[Place]:
        """The nodes that a reference names, whether or not it may read them."""
        match use.reference:
            case ir.Output(node) | ir.NodeValue(node) | ir.Item(node):
                return self.named.get(node, [])
            case ir.Artifact(name):
                return self.declaring.get(name, [])
            case ir.Previous() if use.role != "condition" and (previous := use.place.previous()):
                return [previous]
        return []

    def finding(
        self, rule: Rule, use: Use, message: str, help: Help, *related: tuple[Span, str], cause: str | None = None
    ) -> Finding:
        return structs.replace(self._finding(rule, use, use.span, message, help, related), cause=cause)

    def finding_at(self, rule: Rule, found: Occurrence, part: ir.Expression, message: str, help: Help) -> Finding:
        return self._finding(rule, found, found.span(part), message, help, ())

    def _finding(
        self,
        rule: Rule,
        at: Use | Occurrence,
        span: Span,
        message: str,
        help: Help,
        related: tuple[tuple[Span, str], ...],
    ) -> Finding:
        source = None if at.source is self.source else at.source
        return Finding(rule, span, message, help, related, rule.code in at.place.ignored, source)

    def naming(self, producers: list[Place]) -> Help:
        """Advice to read these nodes by name, in place of `previous`."""
        references = [f"{{{{{producer.node.id}.output}}}}" for producer in producers]
        if len(references) > 1:
            return f"name each node that you mean: {', '.join(map(quote, references))}"
        return Suggestion(f"name the node, as in {quote(references[0])}", "previous", producers[0].node.id)

    def instructions(self, step: ir.Step) -> str:
        """The prompt of a step's agent. It is empty for a program or an unknown agent, which might do anything."""
        return (self.context.agents or {}).get(step.agent, "")
