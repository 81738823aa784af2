"""The tools for choosing and writing a recipe. Each method's docstring and annotations are what the model reads."""

from pathlib import Path

import msgspec

from wfc.mcp import results
from wfc.mcp.arguments import Inline, Recipe
from wfc.mcp.scope import Scope
from wfc_compiler.diagnostics.report import render_text
from wfc_compiler.recipe_format import json_schema
from wfc_runtime.catalog.agent_file import read_agent_file
from wfc_runtime.catalog.listing import BUNDLED_AGENTS
from wfc_runtime.workspace.discovery import list_recipes


class Authoring:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    async def list_recipes(self) -> str:
        """List the recipes that can be run by name, with the inputs that each needs."""
        listed = []
        for found in list_recipes(self._scope.project()):
            about: dict[str, object] = {"error": "not valid; validate_workflow says why"}
            if recipe := found.analysis.recipe:
                inputs = recipe.write().get("inputs", {})  # Each with its hint, or its type if it has one.
                about = {"description": results.clip(recipe.description, results.EXCERPT), "inputs": inputs}
            listed.append({"name": found.name, "origin": found.origin, **about})
        return results.dump(recipes=listed)

    async def list_agents(self) -> str:
        """List the agents that a recipe's steps can name."""
        project, about = self._scope.project(), {}
        for name, entry in project.catalog.entries.items():
            program = "A program, not a model: the prompt is its input, and exit code 0 signals success."
            described = entry.file.description if entry.file else entry.problem or program
            about[name] = results.clip(described, results.EXCERPT)
        return results.dump(agents=about)

    async def authoring_guide(self) -> str:
        """Read this before writing a recipe: the whole format on one page, and what makes a recipe good."""
        path = BUNDLED_AGENTS / "wf-workflow-creator.md"
        prompt = read_agent_file(path).prompt
        return f"{prompt[prompt.index('## ') :]}\n\n{(Path(__file__).parent / 'example.md').read_text('utf-8')}"

    async def recipe_schema(self) -> str:
        """The JSON Schema of recipes. It is long; authoring_guide is usually enough."""
        return msgspec.json.encode(json_schema("wfc")).decode()

    async def validate_workflow(self, recipe: Recipe = "", text: Inline = "") -> str:
        """Check a recipe without running anything. Each diagnostic has its place and a way to fix it."""
        analysis = self._scope.analysis(recipe, text)
        diagnostics = results.clip(render_text(analysis.diagnostics), results.PAGE)
        return results.dump(valid=analysis.recipe is not None, diagnostics=diagnostics or None)
