"""Writes a scenario as a person would."""

import os
import re
from pathlib import Path
from typing import Any

import msgspec
import yaml

from wfc_runtime.testing.scenarios.scenario import Scenario
from wfc_runtime.workspace.discovery import Found

_LONGEST_LINE = 160


class _OneLine(dict[str, Any]):
    pass


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


_Dumper.add_representer(_OneLine, lambda dumper, data: dumper.represent_mapping("tag:yaml.org,2002:map", data, True))
# PyYAML would leave `1e3` and `0o7` bare, and YAML 1.2 reads those as numbers.
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?\.?\d"), list("-+.0123456789"))


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    """YAML 1.1 takes some characters for line breaks that 1.2 does not, so those must be escaped."""
    style = '"' if re.search("[\x85\u2028\u2029\u202a-\u202e\u2066-\u2069]", text) else "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)


def _laid_out(fields: dict[str, Any]) -> dict[str, Any]:
    if len(repr(fields)) <= _LONGEST_LINE:
        return _OneLine(fields)
    return {name: _laid_out(value) if isinstance(value, dict) else value for name, value in fields.items()}


def path_from(folder: Path, path: Path) -> str:
    return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()


def reference_to(found: Found, folder: Path) -> str:
    """How a scenario in `folder` names the recipe. A path to a bundled or personal one would suit only this machine."""
    if found.origin in ("file", "project"):
        return path_from(folder, found.path)
    return found.name


def scenario_data(recipe: str, scenario: Scenario) -> dict[str, Any]:
    return {"recipe": recipe, **msgspec.json.decode(msgspec.json.encode(scenario))}


def dump_scenario(data: dict[str, Any]) -> str:
    """YAML with one turn, poll, answer or control a line, unless it is long."""
    laid_out = {key: _laid_out(value) if isinstance(value, dict) else value for key, value in data.items()}
    for key in data.keys() & {"steps", "watches", "approvals"}:
        laid_out[key] = {node: [*map(_laid_out, script)] for node, script in data[key].items()}
    if "controls" in data:
        laid_out["controls"] = [*map(_OneLine, data["controls"])]
    return yaml.dump(laid_out, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**31)
