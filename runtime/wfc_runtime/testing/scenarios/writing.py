"""Writes a scenario as a person would."""

import os
import re
from pathlib import Path
from typing import Any

import msgspec
import yaml

from wfc_runtime.testing.scenarios.scenario import Scenario
from wfc_runtime.workspace.discovery import Found


class _OneLine(dict[str, Any]):
    pass


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


_Dumper.add_representer(_OneLine, lambda dumper, data: dumper.represent_mapping("tag:yaml.org,2002:map", data, True))
# PyYAML would leave `1e3` and `0o7` bare, and YAML 1.2 reads those as numbers.
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?\.?\d"), list("-+.0123456789"))


def reference_to(found: Found, folder: Path) -> str:
    """How a scenario in `folder` names the recipe. A path to a bundled or personal one would suit only this machine."""
    if found.origin in ("file", "project"):
        return Path(os.path.relpath(found.path.resolve(), folder.resolve())).as_posix()
    return found.name


def scenario_data(recipe: str, scenario: Scenario) -> dict[str, Any]:
    return {"recipe": recipe, **msgspec.json.decode(msgspec.json.encode(scenario))}


def dump_scenario(data: dict[str, Any]) -> str:
    """YAML with one turn, poll, answer or control a line."""
    laid_out = {key: _OneLine(value) if isinstance(value, dict) else value for key, value in data.items()}
    for key in data.keys() & {"steps", "watches", "approvals"}:
        laid_out[key] = {node: [*map(_OneLine, script)] for node, script in data[key].items()}
    if "controls" in data:
        laid_out["controls"] = [*map(_OneLine, data["controls"])]
    return yaml.dump(laid_out, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**31)
