"""Finds what a launch would refuse about the back ends that `wfc.toml` names. None of them need be installed."""

import os
from collections.abc import Collection

from wfc_compiler.diagnostics.report import Diagnostic
from wfc_compiler.diagnostics.rule import Help, did_you_mean, quote
from wfc_compiler.errors import Refusal
from wfc_runtime.agents.backends import known_backends
from wfc_runtime.agents.profiles import PROFILES
from wfc_runtime.agents.resolution import check_limits
from wfc_runtime.config import AgentTable, config_paths
from wfc_runtime.settings.document import Document, Keys
from wfc_runtime.settings.rules import INVALID_SETTINGS
from wfc_runtime.workspace.project import Project


def check_backends(project: Project, agents: Collection[str]) -> list[Diagnostic]:
    config = project.config
    undefined = [name for name, table in config.backends.items() if table.command is None and name not in PROFILES]
    if undefined:
        help = f"give it a `command`; only {', '.join(PROFILES)} are built in"
        return [
            _at(project, ("backends", name), f"the back end {quote(name)} has no command", help) for name in undefined
        ]
    backends, found = known_backends(config), []
    for agent in agents:
        own = config.agents.get(agent, AgentTable()).backend
        name, keys = (own, ("agents", agent, "backend")) if own else (config.backend, ("backend",))
        if name in backends:
            try:
                check_limits(agent, backends[name], project.workspace, config)
            except Refusal as refusal:
                message, _, advice = str(refusal).rpartition("; ")
                found.append(_at(project, keys, message, advice))
        elif name:
            hint = did_you_mean(name, backends, f"use one of {', '.join(backends)}, or add [backends.{name}]")
            found.append(_at(project, keys, f"no back end is called {quote(name)}", hint))
    return list(dict.fromkeys(found))


def _at(project: Project, keys: Keys, message: str, help: Help) -> Diagnostic:
    """In the file whose setting wins."""
    documents = [Document.read(path) for path in config_paths(project.workspace) if os.path.exists(path)]
    document = next(each for each in reversed(documents) if each.at(keys) is not None)
    return document.diagnostic(INVALID_SETTINGS, keys, message, help)
