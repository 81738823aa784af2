"""`wfc schema`."""

from typing import Annotated

import typer

from wfc.cli.output import print_json
from wfc_compiler.recipe_format import json_schema
from wfc_compiler.schema.shapes import Dialect


def schema(
    dialect: Annotated[Dialect, typer.Option(help="`kiro` is for .workflow files, and `wfc` for .wfc files.")] = "kiro",
    as_json: Annotated[bool, typer.Option("--json", help="Accepted; the schema is always JSON.")] = True,
) -> None:
    """Print the JSON Schema of recipes, for an editor's completion and checks.

    \b
    Example:
      wfc schema > .kiro/workflow.schema.json
      wfc schema --dialect wfc > .kiro/wfc.schema.json
    """
    print_json(json_schema(dialect))
