"""Values that have been read against the format, to IR.

Whatever is missing has been reported already. It gets a harmless stand-in, so that the checks can still see the rest.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from wfc_compiler import ir
from wfc_compiler.analysis.declared_types import read_type
from wfc_compiler.analysis.files import BAD_INCLUDE, BAD_PROMPT_FILE, Files, Unusable, expanded_size
from wfc_compiler.analysis.names import Names
from wfc_compiler.analysis.outline import Outline, Place
from wfc_compiler.analysis.strings import StringParser, Written
from wfc_compiler.diagnostics.rule import Rule, quote
from wfc_compiler.nodes.base import Block
from wfc_compiler.nodes.fields import NODES
from wfc_compiler.nodes.reader import Role
from wfc_compiler.recipe_format import recipe_format
from wfc_compiler.schema.records import Record, ignored_codes
from wfc_compiler.schema.shapes import Dialect, MapOf, Reading
from wfc_compiler.syntax import limits
from wfc_compiler.syntax.expression_rules import bad_json_path, bad_stop_when
from wfc_compiler.syntax.expressions import Malformed
from wfc_compiler.syntax.source import MAX_BYTES, Source, Value
from wfc_compiler.syntax.templates import parse_json_path, parse_stop_when
from wfc_compiler.values import expressions as e


def build_outline(
    source: Source, dialect: Dialect, document: Value, reading: Reading, files: Files, rules: Mapping[str, Rule]
) -> Outline:
    root = Place(None, document, frozenset(ignored_codes(document)))
    builder = _OutlineBuilder(source, dialect, reading, files, root)
    # Every id is declared before any string is parsed, since what a name means depends on them all.
    builder.declare_children(root, recipe_format(dialect).recipe)
    recipe = ir.Recipe.read(_Fields(builder, root), dialect)
    root.node = ir.Sequence("", recipe.children)
    rejected = "\n".join(str(value.plain()) for value in reading.rejected)
    strings = builder.strings
    return Outline(source, files.context, recipe, root, strings.uses, strings.occurrences, rejected, rules)


class _OutlineBuilder:
    def __init__(self, source: Source, dialect: Dialect, reading: Reading, files: Files, root: Place) -> None:
        self.source, self.dialect, self.reading, self.files = source, dialect, reading, files
        self.names = Names(root.fields["inputs"].data if "inputs" in root.fields else ())
        self.strings = StringParser(dialect, self.names, reading, source)
        self.blocks: dict[tuple[Place, tuple[str, ...]], list[Place]] = {}
        self.included: dict[Place, ir.Recipe] = {}
        self._node_format = recipe_format(dialect).node
        self._nodes = 0
        self._size = 0  # Of what includes and prompt files bring in.

    def declare_children(self, parent: Place, record: Record) -> None:
        is_parallel = parent.written("type") == "parallel"
        for block, (keys, values) in enumerate(_written_blocks(parent, record)):
            places = self.blocks[parent, keys] = []
            for value in values:
                self._count_node(value)
                ignored = parent.ignored.union(ignored_codes(value) if value.data else ())
                places.append(place := Place(parent, value, ignored, len(places) if is_parallel else block))
                self._declare(place)

    def build(self, place: Place) -> ir.Node:
        if kind := ir.KINDS.get(place.written("type")):
            place.node = kind.read(_Fields(self, place))
        else:
            # It has output, but no agent to be unknown and no part in the count of steps.
            place.node = ir.Watch(place.written("id"), "")
        if isinstance(include := place.node, ir.Include):
            sizes = {name: expanded_size(include.argument(name), {}) for name in include.recipe.inputs}
            self.count_size(expanded_size(include.recipe.children, sizes), place.value)
            _place_included(place, place.value)
        return place.node

    def count_size(self, size: int, at: Value) -> None:
        self._size += size
        if self._size > MAX_BYTES:
            raise limits.past(f"{limits.BYTES} in its includes and prompt files", at.start)

    def _count_node(self, at: Value) -> None:
        self._nodes += 1
        if self._nodes > limits.MAX_NODES:
            raise limits.past(limits.NODES, at.start)

    def _declare(self, place: Place) -> None:
        self.names.ids.setdefault(place.written("id"), place)
        if artifacts := place.fields.get("artifacts"):
            self.names.artifacts.update(artifacts.data)
        if name := place.written("as"):
            self.names.loops.setdefault(name, place)
        if place.written("type") == "include":
            self._declare_included(place)
        elif place.fields and (record := self._node_format.record_for(place.value)):
            self.declare_children(place, record)

    def _declare_included(self, place: Place) -> None:
        if not (path := place.fields.get("path")):
            self.reading.rejected.append(place.value)
            return
        try:
            recipe = self.files.recipe(self.source, place.written("id"), path.data)
            if (self.dialect, recipe.dialect) == ("kiro", "wfc"):
                message = f"Kiro could not run {quote(path.data)}, which is a `.wfc` recipe"
                raise Unusable(message, "rename this file to NAME.wfc.yaml, or likewise for JSON")
        except Unusable as error:
            self.reading.reject(BAD_INCLUDE, path, error.message, error.help)
            return
        self.included[place] = recipe
        prefix = f"{place.written('id')}/"
        for node in ir.descendants(recipe):
            self._count_node(path)
            self.names.ids.setdefault(prefix + node.id, place)
            if isinstance(node, ir.Step):
                self.names.artifacts.update(prefix + name for name in node.artifacts)


class _Fields:
    """The `NodeReader` for one place."""

    def __init__(self, builder: _OutlineBuilder, place: Place) -> None:
        self.builder, self.place = builder, place

    @property
    def id(self) -> str:
        return self.place.written("id")

    @property
    def when(self) -> e.Expression | None:
        return self.expression("value", "when")

    def has(self, *keys: str) -> bool:
        return self._find(keys) is not None

    def get(self, *keys: str, default: Any = None) -> Any:
        value = self._find(keys)
        return default if value is None else value.plain()

    def names(self, *keys: str) -> list[str]:
        value = self._find(keys)
        return list(value.data) if value else []

    def block(self, *keys: str) -> Block:
        return tuple([self.builder.build(child) for child in self.builder.blocks.get((self.place, keys), ())])

    def included(self) -> ir.Recipe | None:
        return self.builder.included.get(self.place)

    def template(self, role: Role, *keys: str) -> e.Template:
        written = self._written(role, keys)
        return self.builder.strings.template(written) if written and written.string.data else ()

    def template_file(self, role: Role, key: str) -> e.Template:
        builder, name = self.builder, self.place.fields[key]
        try:
            source = builder.files.prompt(builder.source, name.data)
        except Unusable as error:
            builder.reading.reject(BAD_PROMPT_FILE, name, error.message, error.help)
            builder.reading.rejected.append(Value.unplaced(list(builder.names.inputs)))  # It might have used any.
            return ()
        builder.count_size(len(source.text), name)
        whole = Value(source.text, 0, len(source.text))
        return builder.strings.template(Written(self.place, role, (key,), source, whole))

    def expression(self, role: Role, key: str) -> e.Expression | None:
        written = self._written(role, (key,))
        return self.builder.strings.expression(written) if written else None

    def argument(self, *keys: str) -> e.Expression:
        value = self.get(*keys)
        filled: e.Expression = e.Constant(value)
        if isinstance(value, str):
            filled = e.TextValue(self.template("value", *keys))
        elif isinstance(value, list):
            filled = e.ListValue(tuple(self.argument(*keys, str(index)) for index in range(len(value))))
        elif isinstance(value, dict):
            filled = e.ObjectValue(tuple((name, self.argument(*keys, name)) for name in value))
        if not any(e.references_in(filled)):
            return e.Constant(value)
        # It is read by other nodes than this one, to which `previous` would mean something else.
        previous = self.place.previous()
        meant = e.Output(previous.node.id) if previous else e.Previous()
        return e.substitute(filled, lambda found: meant if isinstance(found, e.Previous) else found)

    def value_type(self, *keys: str) -> ir.ValueType:
        return read_type(self._find(keys), self.builder.reading)

    def json_path(self, *keys: str) -> tuple[str, ...]:
        if (string := self._find(keys)) is None:
            return ()
        try:
            return parse_json_path(string.data)
        except Malformed as error:
            self.builder.reading.findings.append(bad_json_path(self.builder.source, string, error.offset))
            return ()

    def stop_when(self, key: str) -> tuple[e.Expression | None, str] | None:
        if (written := self._written("condition", (key,))) is None:
            return None
        try:
            placeholder, text = parse_stop_when(written.string.data)
        except Malformed:
            self.builder.reading.findings.append(bad_stop_when(written.string))
            self.builder.reading.rejected.append(written.string)
            return None
        if placeholder is None:
            return None, text
        # An undeclared name stays literal text, in which there is nothing to find.
        reference = self.builder.strings.placeholder(written, placeholder)
        return (reference, text) if reference else None

    def _written(self, role: Role, keys: tuple[str, ...]) -> Written | None:
        string = self._find(keys)
        return None if string is None else Written(self.place, role, keys, self.builder.source, string)

    def _find(self, keys: tuple[str, ...]) -> Value | None:
        value = self.place.fields.get(keys[0])
        for key in keys[1:]:
            if value is None or value.data is None:
                return None
            value = value.data[int(key)] if isinstance(value.data, list) else value.data.get(key)
        return value


def _written_blocks(place: Place, record: Record) -> Iterator[tuple[tuple[str, ...], list[Value]]]:
    """Each list of nodes that the place can hold, with the keys that lead to it, in the order of `blocks()`."""
    for key, is_mapping in _block_fields(record):
        value = place.fields.get(key)
        if not is_mapping:
            yield (key,), value.data if value else []
        elif value:
            for name, block in value.data.items():
                yield (key, name), block.data or []


@cache
def _block_fields(record: Record) -> list[tuple[str, bool]]:
    """The fields that hold nodes, and whether each is a mapping of lists of them."""
    return [
        (key, field.shape is not NODES)
        for key, field in record.fields.items()
        if field.shape is NODES or (isinstance(field.shape, MapOf) and field.shape.item is NODES)
    ]


def _place_included(parent: Place, include: Value) -> None:
    for index, block in enumerate(parent.node.blocks()):
        for node in block:
            place = Place(parent, include, parent.ignored, index, included=True)
            place.node = ir.as_node(node)
            _place_included(place, include)
