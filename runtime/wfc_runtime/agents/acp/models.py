"""Finds a recipe's model among those that a back end offers. There is no fallback."""

import difflib
import json
import re
from collections.abc import Sequence

from wfc_compiler.diagnostics.rule import either
from wfc_compiler.errors import Refusal
from wfc_runtime.agents.agent_spec import AgentSpec

_MAX_LISTED = 12


def offered_model(spec: AgentSpec, asked: str | None, offered: list[str]) -> str | None:
    """The id to choose, or None to leave the choice to the agent."""
    refuse_unknown_models([(spec, asked)], offered)
    model = spec.model_for(asked)
    return model and _find(model, offered)


def refuse_unknown_models(wanted: Sequence[tuple[AgentSpec, str | None]], offered: list[str]) -> None:
    """`wanted` are the choices of steps on one back end. The advice is one table, to be pasted as it is."""
    unknown = {
        spec.model_named(asked): model
        for spec, asked in wanted
        if (model := spec.model_for(asked)) and not _find(model, offered)
    }
    if not unknown:
        return
    backend = wanted[0][0].backend.name
    nearest = {
        name: difflib.get_close_matches(model, offered, _MAX_LISTED, cutoff=0) for name, model in unknown.items()
    }
    listed = ", ".join(next(iter(nearest.values()))) + (", …" if len(offered) > _MAX_LISTED else "")
    key = backend if re.fullmatch(r"[\w-]+", backend, re.ASCII) else _toml(backend)
    lines = "".join(f"\n  {_toml(name)} = {_toml(next(iter(models), 'auto'))}" for name, models in nearest.items())
    raise Refusal(
        f"the back end `{backend}` has no model {either(dict.fromkeys(unknown.values()))}; "
        f"it offers {listed or 'no choice of model'}.\n"
        f'Say which to use in wfc.toml ("auto" leaves it to the agent):\n\n  [backends.{key}.models]{lines}',
        code="unknown_model",
    )


def _find(model: str, offered: list[str]) -> str | None:
    if model in offered:
        return model
    namesakes = [each for each in offered if each.partition("/")[2] == model]  # The same id, under a provider's name.
    return namesakes[0] if len(namesakes) == 1 else None


def _toml(text: str | None) -> str:
    return json.dumps(text, ensure_ascii=False)
