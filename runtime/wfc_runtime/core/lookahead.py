"""Guesses which steps come next, so that their agents can be started early. A wrong guess costs only a process."""

from collections.abc import Collection, Sequence

from wfc_compiler import ir
from wfc_runtime.core.loaded_plan import LoadedPlan


def next_steps(plan: LoadedPlan, node: str, programs: Collection[str]) -> list[ir.Step]:
    """The first steps that may start after `node`. It looks past programs, but not past a wait."""
    found: list[ir.Step] = []
    for current in plan.ancestors(node):
        parent_id = plan.places[current].parent
        parent = plan.recipe if parent_id is None else plan.nodes[parent_id]
        block = next(block for block in parent.blocks() if any(child.id == current for child in block))
        rest = block[[child.id for child in block].index(current) + 1 :]
        if _add_first_steps(rest, programs, found):
            break
        if isinstance(parent, ir.Repeat | ir.ForEach):
            _add_first_steps(block, programs, found)
        if (
            isinstance(parent, ir.Try)
            and block is not parent.cleanup
            and _add_first_steps(parent.cleanup, programs, found)
        ):
            break
    return list({step.id: step for step in found}.values())


def _add_first_steps(block: Sequence[ir.BaseNode], programs: Collection[str], found: list[ir.Step]) -> bool:
    """Returns whether nothing after `block` can be next."""
    for node in map(ir.as_node, block):
        if isinstance(node, ir.Step) and node.agent not in programs:
            found.append(node)
            settled = True
        elif isinstance(node, ir.Watch | ir.Approval):
            settled = True
        else:
            # Every block is looked into, even once one has settled it.
            settled = True in [_add_first_steps(each, programs, found) for each in _opening_blocks(node)]
        if settled and node.when is None:
            return True
    return False


def _opening_blocks(node: ir.Node) -> Sequence[Sequence[ir.BaseNode]]:
    return (node.body,) if isinstance(node, ir.Try) else node.blocks()
