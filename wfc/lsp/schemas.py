"""The JSON Schema of each kind of document, which is where its keys and their meanings come from."""

from functools import cache
from pathlib import Path

from wfc_compiler import recipe_format
from wfc_compiler.analysis.files import dialect_of
from wfc_compiler.schema.shapes import Schema
from wfc_runtime.testing.scenarios import scenario_format
from wfc_runtime.testing.scenarios.suite import is_scenario
from wfc_runtime.workspace.recipe_files import is_recipe

_recipe_schema = cache(recipe_format.json_schema)
_scenario_schema = cache(scenario_format.json_schema)


def schema_for(path: Path) -> Schema | None:
    if is_recipe(path.name):
        return _recipe_schema(dialect_of(path.name))
    return _scenario_schema() if is_scenario(path.name) else None


def description_of(schemas: list[Schema]) -> str | None:
    """The last is the most particular."""
    return next((schema["description"] for schema in reversed(schemas) if "description" in schema), None)
