"""`wfc schema`."""

from typing import Annotated

import typer

from wfc.cli.output import print_json
from wfc_compiler.recipe_format import json_schema


def schema(
    as_json: Annotated[bool, typer.Option("--json", help="Accepted; the schema is always JSON.")] = True,
) -> None:
    """Print the JSON Schema of recipes, for an editor's completion and checks.

    \b
    Example:
      wfc schema > .kiro/workflow.schema.json
    """
    print_json(json_schema())
