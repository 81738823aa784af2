"""A plan: everything that a run needs of its recipe, as versioned data. Loading one executes nothing."""

from collections.abc import Iterable

import msgspec

from wfc_compiler import ir
from wfc_compiler.errors import Refusal
from wfc_compiler.machine.lower import lower
from wfc_compiler.machine.states import Edge, Machine, reachable, successors

FORMAT = 1
MAX_BYTES = 64 * 1024 * 1024


class Place(ir.Data, frozen=True):
    """What the runtime needs to know of a node's place in the tree."""

    parent: str | None = None
    loops: tuple[str, ...] = ()  # The repeats around it, outermost first.
    previous: str | None = None  # The node that `{{previous.output}}` reads.
    body: tuple[str, ...] = ()  # For a repeat, what each iteration clears, in the order that decides "latest".


class Plan(ir.Data, frozen=True):
    format: int
    recipe: ir.Recipe
    places: dict[str, Place]  # In declaration order.
    machines: tuple[Machine, ...]  # The root region's comes first.


class _Header(msgspec.Struct):
    format: int


def make_plan(recipe: ir.Recipe) -> Plan:
    return Plan(FORMAT, recipe, dict(_places(recipe, ())), lower(recipe))


def dump_plan(plan: Plan) -> bytes:
    """JSON with one place, state or edge a line, so that a change to a recipe reads well in a diff."""
    places = (b"%s: %s" % (_line(node), _line(place)) for node, place in plan.places.items())
    machines = (
        b'{"region": %s,\n   "states": [%s],\n   "edges": [%s]}'
        % (_line(machine.region), _lines(map(_line, machine.states), 4), _lines(map(_line, machine.edges), 4))
        for machine in plan.machines
    )
    recipe = msgspec.json.format(msgspec.json.encode(plan.recipe), indent=1).replace(b"\n", b"\n ")
    layout = b'{\n "format": %d,\n "recipe": %s,\n "places": {%s},\n "machines": [%s]\n}\n'
    return layout % (plan.format, recipe, _lines(places, 2), _lines(machines, 2))


def decode_plan(data: bytes) -> Plan:
    """A plan that wfc itself stored, and so has checked before."""
    return msgspec.json.decode(data, type=Plan)


def load_plan(data: bytes, name: str) -> Plan:
    """A plan from a file. Its edges may have been redirected by hand; the rest must agree with its recipe."""
    from wfc_compiler.analysis.pipeline import check_recipe

    try:
        if len(data) > MAX_BYTES:
            raise Refusal(f"it is larger than {MAX_BYTES // 2**20} MB", code="invalid_plan")
        data = data.decode("utf-8-sig").encode()
        if (found := msgspec.json.decode(data, type=_Header).format) != FORMAT:
            raise Refusal(
                f"it has format {found}, and this wfc reads format {FORMAT}; it needs a newer wfc", code="invalid_plan"
            )
        plan = decode_plan(data)
        check_recipe(plan.recipe)
        _check_against(plan, make_plan(plan.recipe))
    except (msgspec.MsgspecError, UnicodeError, RecursionError, Refusal) as error:
        raise Refusal(
            f"{name} is not a usable plan: {error}\nMake it again with `wfc compile RECIPE`.", code="invalid_plan"
        ) from None
    return plan


def _check_against(plan: Plan, fresh: Plan) -> None:
    same_states = [(m.region, m.states) for m in plan.machines] == [(m.region, m.states) for m in fresh.machines]
    if list(plan.places.items()) != list(fresh.places.items()) or not same_states:
        raise Refusal("its places or states do not belong to its recipe", code="invalid_plan")
    for machine, original in zip(plan.machines, fresh.machines, strict=True):
        states = {state.name for state in machine.states}
        for edge in machine.edges:
            if edge.dest not in states:
                raise Refusal(f"an edge leads to {edge.dest!r}, which is no state of its region", code="invalid_plan")
        if machine.edges != original.edges:
            _refuse_idle_cycles(machine, original)
            _refuse_empty_waits(machine, original)
        have, need = _vocabulary(machine.edges), _vocabulary(original.edges)
        for source, trigger in sorted(have.keys() ^ need.keys()):
            raise Refusal(
                f"{source!r} {'lacks an' if (source, trigger) in need else 'takes no'} edge for {trigger!r}",
                code="invalid_plan",
            )
        for (source, trigger), words in have.items():
            for word in sorted(words - need[source, trigger] - {"?held", "?may_take_turn"}):
                raise Refusal(f"the {trigger!r} edge of {source!r} cannot use {word[1:]!r}", code="invalid_plan")


def _refuse_idle_cycles(machine: Machine, original: Machine) -> None:
    """The core can raise these triggers by itself, so a cycle of them may spin. Only a compiled one is sure to end."""
    inner = [edge for edge in machine.edges if edge.trigger in ("proceed", "matched", "unmatched", "branch", "failed")]
    following, compiled = successors(inner), set(original.edges)
    for edge in inner:
        if edge not in compiled and edge.source in reachable(edge.dest, following):
            raise Refusal(
                f"its edges could go round through {edge.source!r} without doing any work", code="invalid_plan"
            )


def _refuse_empty_waits(machine: Machine, original: Machine) -> None:
    """These states wait on a request or a process that only the compiler's own edges leave behind."""
    waits = {state.name for state in machine.states if state.phase in ("asking", "suspended", "stopping")}
    compiled = {(edge.source, edge.trigger, edge.dest) for edge in original.edges}
    for edge in machine.edges:
        if edge.dest in waits and (edge.source, edge.trigger, edge.dest) not in compiled:
            raise Refusal(
                f"the {edge.trigger!r} edge of {edge.source!r} leads to {edge.dest!r}, with nothing to await",
                code="invalid_plan",
            )


def _vocabulary(edges: Iterable[Edge]) -> dict[tuple[str, str], set[str]]:
    """The guards and actions on each state's edges for each trigger."""
    words: dict[tuple[str, str], set[str]] = {}
    for edge in edges:
        used = words.setdefault((edge.source, edge.trigger), set())
        used.update(f"?{guard}" for guard in edge.conditions + edge.unless)
        used.update(f"/{action}" for action in edge.before)
    return words


def _places(parent: ir.Recipe | ir.Container, loops: tuple[str, ...]) -> Iterable[tuple[str, Place]]:
    parent_id = None if isinstance(parent, ir.Recipe) else parent.id
    for node in parent.children:
        previous = ir.previous_of(node, parent) if isinstance(node, ir.Leaf) and _reads_previous(node) else None
        body = tuple(inner.id for inner in ir.descendants(node)) if isinstance(node, ir.Repeat) else ()
        yield node.id, Place(parent_id, loops, previous.id if previous else None, body)
        if not isinstance(node, ir.Leaf):
            yield from _places(node, (*loops, node.id) if isinstance(node, ir.Repeat) else loops)


def _reads_previous(node: ir.Leaf) -> bool:
    templates = (node.prompt, *node.artifacts.values()) if isinstance(node, ir.Step) else node.templates.values()
    return any(ir.Previous() in template for template in templates)


_line = msgspec.json.encode


def _lines(items: Iterable[bytes], indent: int) -> bytes:
    return b",".join(b"\n" + b" " * indent + item for item in items)
