"""Where each reference can be read at all. Whether it then has a value on every path is for `presence` to say."""

from wfc_compiler import ir
from wfc_compiler.analysis.outline import Place, Use
from wfc_compiler.diagnostics.rule import quote

Objection = tuple[str, str]  # What is wrong, and what to do.

_WHILE_RUNNING = ("iteration", "status", "error")  # Read from within their node, and not after it.


def out_of_scope(use: Use, producer: Place) -> Objection | None:
    """Why no order of nodes would let `use` read `producer`."""
    match use.reference:
        case ir.Item(name=name):
            if not _is_inside(use.place, producer):
                return f"{quote(name)} is an item only inside {producer.name}", _report_instead(producer)
            return None
        case ir.NodeValue(last=str() as loop, name=name):
            return _last_out_of_scope(producer, loop, name)
        case ir.NodeValue(name="iteration"):
            if not _is_inside(use.place, producer) and not (use.place is producer and use.role == "condition"):
                return f"{producer.name} has an `iteration` only inside it", "read it from a node of its body"
            return None
        case ir.NodeValue(name="status" | "error" as name):
            if not _is_inside(use.place, producer) or producer.towards(use.place).block == 0:
                return f"{producer.name} has its `{name}` only in its `onFailure` and `finally`", "read it there"
            return None
    return hidden_in_items(use.place, producer)


def hidden_in_items(reader: Place, producer: Place) -> Objection | None:
    for above in producer.lineage[:-1]:
        if isinstance(above.node, ir.ForEach) and not _is_inside(reader, above):
            return f"{producer.name} runs once for each item of {above.name}", _report_instead(above)
    return None


def must_run_first(reference: ir.Reference) -> bool:
    """Whether its producer has to come before its reader. A watch that has not run is simply not terminal."""
    if isinstance(reference, ir.NodeValue):
        return reference.last is None and reference.name not in (*_WHILE_RUNNING, "terminal")
    return isinstance(reference, ir.Output | ir.Previous | ir.Artifact)


def provides(producer: Place, reference: ir.Reference) -> bool:
    """Whether the node has such a value at all."""
    if isinstance(reference, ir.NodeValue):
        return reference.name in producer.node.values()
    return not isinstance(reference, ir.Output) or ir.has_output(producer.node)


def _last_out_of_scope(producer: Place, loop: str, name: str) -> Objection | None:
    if not loop:
        return f"no `repeat` is around both this and {producer.name}", "drop `last.`, or put both in one `repeat`"
    if name in (*_WHILE_RUNNING, "terminal"):
        return f"`{name}` is not kept from one iteration to the next", "drop `last.`"
    repeat = next(above for above in producer.lineage if above.written("id") == loop)
    for above in producer.lineage[len(repeat.lineage) : -1]:
        if isinstance(above.node, ir.ForEach):
            return f"{producer.name} runs once for each item of {above.name}", _report_instead(above, "last.")
    return None


def _is_inside(place: Place, container: Place) -> bool:
    return place is not container and container.holds(place)


def _report_instead(loop: Place, prefix: str = "") -> str:
    return f"read {quote(f'{prefix}{loop.node.id}.items')}, which has each item with its status and last output"
