"""`wfc graph`."""

from pathlib import Path
from typing import Annotated

import typer

from wfc.cli.options import AddDirs, Workspace
from wfc.cli.output import print_note, print_result
from wfc_compiler.diagnostics.rule import did_you_mean, quote
from wfc_compiler.emit.diagrams import Language, draw_machines, draw_recipe
from wfc_compiler.errors import Refusal
from wfc_runtime.service.launch import find_target
from wfc_runtime.workspace.project import Project


def graph(
    recipe: Annotated[str, typer.Argument(metavar="PLAN|RECIPE", help="A recipe's file or name, or a plan.")],
    format: Annotated[Language, typer.Option("--format", help="The language to draw in.")] = "mermaid",
    machines: Annotated[bool, typer.Option("--machines", help="Draw the state machines, not the recipe.")] = False,
    node: Annotated[str | None, typer.Option("--node", metavar="ID", help="Draw only this node's states.")] = None,
    workspace: Workspace = Path(),
    add_dirs: AddDirs = None,
) -> None:
    """Draw a recipe or its machines.

    \b
    Example:
      wfc graph release --format dot | dot -Tsvg > release.svg
    """
    target = find_target(Project(workspace, add_dirs), recipe)
    for note in target.notes:
        print_note(f"note: {note}")
    plan = target.plan.compiled
    if node is not None and node not in plan.places:
        raise Refusal(
            f"no node has the id {quote(node)}; {did_you_mean(node, plan.places, 'check the recipe')}",
            code="unknown_node",
        )
    drawing = draw_machines(plan.machines, node) if machines or node else draw_recipe(plan.recipe)
    print_result(drawing.render(format))
