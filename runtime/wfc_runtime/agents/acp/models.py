"""Finds a recipe's model among those that a back end offers. There is no fallback."""

import difflib
import json

from wfc_compiler.errors import Refusal
from wfc_runtime.agents.agent_spec import AgentSpec

_MAX_LISTED = 12


def offered_model(spec: AgentSpec, asked: str | None, offered: list[str]) -> str | None:
    """The id to choose, or None to leave the choice to the agent."""
    model = spec.model_for(asked)
    if model is None or model in offered:
        return model
    if len(namesakes := [each for each in offered if each.partition("/")[2] == model]) == 1:
        return namesakes[0]  # The same id, under its provider's name.
    backend, named = spec.backend.name, spec.model_named(asked)
    nearest = difflib.get_close_matches(model, offered, _MAX_LISTED, cutoff=0)
    listed = ", ".join(nearest) + (", …" if len(offered) > _MAX_LISTED else "")
    raise Refusal(
        f"the back end `{backend}` has no model `{model}`; it offers {listed or 'no choice of model'}.\n"
        f'Say which to use in wfc.toml ("auto" leaves it to the agent):\n\n'
        f"  [backends.{backend}.models]\n"
        f"  {json.dumps(named)} = {json.dumps(nearest[0] if nearest else 'auto')}",
        code="unknown_model",
    )
