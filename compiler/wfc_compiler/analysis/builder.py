"""Values that have been read against the format, to IR.

Whatever is missing has been reported already. It gets a harmless stand-in, so that the checks can still see the rest.
"""

from typing import Any

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Context, Outline, Place, Role, Use
from wfc_compiler.schema.records import ignored_codes
from wfc_compiler.schema.shapes import Reading
from wfc_compiler.syntax.documents import limits
from wfc_compiler.syntax.expression_rules import bad_json_path, bad_stop_when
from wfc_compiler.syntax.expressions import Malformed, find_placeholders, parse_json_path, parse_stop_when
from wfc_compiler.syntax.source import Source, Value


def build_outline(source: Source, context: Context, document: Value, reading: Reading) -> Outline:
    root = Place(None, document, frozenset(ignored_codes(document)))
    builder = _Builder(source, reading, _get(root, "inputs", {}))
    root.node = ir.Sequence("", builder.children(root, "steps"))
    recipe = ir.Recipe(
        name=_get(root, "name", ""),
        children=root.node.children,
        description=_get(root, "description", ""),
        inputs=builder.inputs,
        model=_model(root),
        effort=_get(root, "effortLevel") or None,
    )
    rejected = "\n".join(str(value.plain()) for value in reading.rejected)
    return Outline(source, context, recipe, root, builder.uses, rejected)


def _get(place: Place, key: str, default: Any = None) -> Any:
    return place.fields[key].plain() if key in place.fields else default


def _model(place: Place) -> str | None:
    model: str = _get(place, "modelId", "")
    return None if model in ("", "auto") else model


def _entries(place: Place, key: str) -> dict[str, Value]:
    entries: dict[str, Value] = place.fields[key].data if key in place.fields else {}
    return entries


class _Builder:
    def __init__(self, source: Source, reading: Reading, inputs: dict[str, str]) -> None:
        self.source, self.reading, self.inputs = source, reading, inputs
        self.uses: list[Use] = []
        self.count = 0

    def children(self, parent: Place, key: str) -> tuple[ir.Node, ...]:
        nodes = []
        for value in parent.fields[key].data if key in parent.fields else ():
            self.count += 1
            if self.count > limits.MAX_NODES:
                raise limits.past(limits.NODES, value.start)
            place = Place(parent, value, parent.ignored.union(ignored_codes(value) if value.data else ()))
            parent.children.append(place)
            place.node = node = self.node(place)
            nodes.append(node)
        return tuple(nodes)

    def node(self, place: Place) -> ir.Node:
        id = _get(place, "id", "")
        match _get(place, "type"):
            case "step":
                return self.step(place, id)
            case "watch":
                return self.watch(place, id)
            case "sequence":
                return ir.Sequence(id, self.children(place, "steps"))
            case "parallel":
                return ir.Parallel(id, self.children(place, "branches"), _get(place, "joinPolicy", "all"))
            case "repeat":
                until = (
                    self.condition(place, "stopCondition") if "stopCondition" in place.fields else self.stop_when(place)
                )
                cap, at_cap = int(_get(place, "maxIterations", 1)), _get(place, "onMaxIterations", "abort")
                return ir.Repeat(id, self.children(place, "steps"), cap, at_cap, until)
        return ir.Watch(id, "")  # It has output, but no agent to be unknown and no part in the count of steps.

    def step(self, place: Place, id: str) -> ir.Step:
        return ir.Step(
            id,
            agent=_get(place, "agent", ""),
            prompt=self.template(place, "prompt", place.fields.get("prompt")),
            artifacts={
                name: self.template(place, "artifact", path) for name, path in _entries(place, "artifacts").items()
            },
            capture_output=_get(place, "captureOutput", True),
            completion=self.condition(place, "completion"),
            model=_model(place),
            effort=_get(place, "effortLevel") or None,
        )

    def watch(self, place: Place, id: str) -> ir.Watch:
        handler = _get(place, "handler", "")
        templates: dict[str, ir.Template] = {}
        data = {}
        for key, value in _entries(place, "config").items():
            if not isinstance(value.data, str):
                data[key] = value.plain()
            elif key == handler == "command":
                templates[key] = (value.data,)
            else:
                templates[key] = self.template(place, "config", value)
        return ir.Watch(id, handler, templates, data, _get(place, "idleTimeoutSec"))

    def template(self, place: Place, role: Role, string: Value | None) -> ir.Template:
        if string is None or not string.data:
            return ()
        parts: list[str | ir.Reference] = []
        done = 0
        for placeholder in find_placeholders(string.data):
            self.uses.append(Use(place, role, string, placeholder))
            if self.resolves(placeholder.reference):
                parts += [string.data[done : placeholder.start], placeholder.reference]
                done = placeholder.end
        return tuple(part for part in (*parts, string.data[done:]) if part != "")

    def resolves(self, reference: ir.Reference) -> bool:
        return not isinstance(reference, ir.Input) or reference.name in self.inputs

    def condition(self, place: Place, key: str) -> ir.Condition | None:
        fields = _entries(place, key)
        if not fields:
            return None
        text, signal, file = (fields.get(name) for name in ("containsText", "completionSignal", "fileCheck"))
        return ir.Condition(
            text=text.data if text else None,
            signal=signal.data if signal else None,
            file=self.file_check(place, file.data) if file else None,
        )

    def file_check(self, place: Place, fields: dict[str, Value]) -> ir.FileCheck:
        keys: tuple[str, ...] = ()
        if json_path := fields.get("jsonPath"):
            try:
                keys = parse_json_path(json_path.data)
            except Malformed as error:
                self.reading.findings.append(bad_json_path(self.source, json_path, error.offset))
        wanted = fields["value"].plain() if "value" in fields else None
        any_of = tuple(wanted) if isinstance(wanted, list) else (wanted,)
        return ir.FileCheck(self.template(place, "condition", fields.get("path")), keys, any_of)

    def stop_when(self, place: Place) -> ir.Condition | None:
        if (string := place.fields.get("stopWhen")) is None:
            return None
        try:
            placeholder, text = parse_stop_when(string.data)
        except Malformed:
            self.reading.findings.append(bad_stop_when(string))
            self.reading.rejected.append(string)
            return None
        if placeholder is None:
            return ir.Condition(terminal=text)
        self.uses.append(Use(place, "condition", string, placeholder))
        # An undeclared name stays literal text, in which there is nothing to find.
        reference = placeholder.reference
        return ir.Condition(contains=ir.Contains(reference, text)) if self.resolves(reference) else None
