"""The arguments that several tools take, described for the model."""

from typing import Annotated, Any

from pydantic import Field

RunId = Annotated[str, Field(description="A run's id.")]
Node = Annotated[str, Field(description="A node's id. Leave it out if only one can be meant.")]
Part = Annotated[str, Field(description="A node's id. ID#2.1 is one iteration, and ID#2.1@3 one attempt.")]
Recipe = Annotated[str, Field(description="A name from list_recipes, or a recipe's or plan's file in the workspace.")]
Inline = Annotated[str, Field(description="A whole recipe, as YAML or JSON, in place of `recipe`.")]
Inputs = Annotated[dict[str, Any], Field(description="A value for each of the recipe's inputs.")]
Offset = Annotated[int, Field(ge=0, description="The `next_offset` of the part before.")]
