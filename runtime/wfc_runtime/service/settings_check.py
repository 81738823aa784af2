"""Finds what a launch would refuse in settings files, and where in them it is. It starts no back end."""

import contextlib
import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from wfc_compiler.analysis.rules import RULES
from wfc_compiler.diagnostics.report import Diagnostic
from wfc_compiler.diagnostics.rule import quote
from wfc_compiler.syntax.source import Source
from wfc_runtime import config
from wfc_runtime.agents import servers
from wfc_runtime.agents.resources import anchored_resources, resource_files
from wfc_runtime.catalog import hook_files
from wfc_runtime.catalog.agent_file import AgentFile
from wfc_runtime.catalog.listing import AGENTS_FOLDER, is_agent_file
from wfc_runtime.permissions import kiro_rules, kiroignore
from wfc_runtime.permissions.sources import read_config_rules
from wfc_runtime.settings.document import Document
from wfc_runtime.settings.refusals import InvalidFile
from wfc_runtime.settings.rules import SETTINGS_RULES, UNMATCHED_RESOURCE, UNUSABLE_AGENT, as_rule
from wfc_runtime.workspace.project import Project

ALL_RULES = RULES | SETTINGS_RULES
# These ask before everything, so `backend_check` would find nothing. Their profiles take too long to import.
ENFORCING_BACKENDS = ("opencode", "claude")


def check_settings(project: Project, agents: Collection[str], *, every_agent: bool = False) -> list[Diagnostic]:
    """The files that a run of these agents would read. With `every_agent`, others' mistakes are warnings."""
    workspace, catalog = project.workspace, project.catalog
    named = [entry for name, entry in catalog.entries.items() if name in agents and entry.path]
    paths = [*config.config_paths(workspace), *kiro_rules.permission_files(workspace)]
    paths += [entry.path for entry in named if entry.path and entry.origin != "bundled"]
    found: list[Diagnostic] = []
    if named:
        paths += filter(hook_files.may_stop_something, hook_files.hook_files(workspace))
        for path in filter(os.path.isfile, kiroignore.top_files(workspace)):
            with _noting(found):
                Document.read(path)
    mcp_files = servers.configured_files(workspace)
    if mcp_files and any(entry.file and entry.file.include_mcp_json for entry in named):
        paths += mcp_files
    for path in filter(os.path.exists, dict.fromkeys(paths)):
        found += check_file(path, project)
    if every_agent:
        others = {entry.path for entry in catalog.entries.values() if entry.origin == "workspace"} - {*paths}
        for path in sorted(filter(None, others)):
            found += [as_rule(UNUSABLE_AGENT, each) for each in check_file(path, project) if each.severity == "error"]
    return [each for each in found if each.severity == "error" or each.code not in project.config.checks.ignore]


def check_file(path: Path, project: Project, source: Source | None = None) -> list[Diagnostic]:
    """`path` is one for which `is_settings_file` holds. `source` stands in for what it has on disk."""
    found: list[Diagnostic] = []
    with _noting(found):
        document = Document(source) if source else Document.read(path)
        if path.name == config.FILE_NAME:
            with _noting(found):
                config.check_config(document, path)
            read_config_rules(document, project.workspace)
            servers.read_servers(document)
        elif _agents_folder(path):
            found += _unmatched_resources(AgentFile(document, path), project.workspace)
            servers.read_servers(document)
        elif path.match(str(servers.MCP_JSON)):
            servers.read_servers(document)
        elif path.parent.match(str(hook_files.HOOKS_FOLDER)):
            hook_files.hooks_in(document)
        else:
            kiro_rules.read_permission_file(document)
    return list(dict.fromkeys(found))


def is_settings_file(path: Path) -> bool:
    if folder := _agents_folder(path):
        return is_agent_file(path, folder)
    if path.parent.match(str(hook_files.HOOKS_FOLDER)):
        return path.name.endswith(hook_files.SUFFIXES)
    is_permissions = path.name in kiro_rules.FILE_NAMES and ".kiro" in path.parts
    return path.name == config.FILE_NAME or path.match(str(servers.MCP_JSON)) or is_permissions


def _agents_folder(path: Path) -> Path | None:
    return next((folder for folder in path.parents if folder.match(str(AGENTS_FOLDER))), None)


def _unmatched_resources(agent: AgentFile, workspace: Path) -> Iterable[Diagnostic]:
    for (index, resource), anchored in zip(agent.resources.items(), anchored_resources(agent, workspace), strict=True):
        if not resource_files(anchored, workspace):
            message, help = f"{quote(resource)} matches no file", "correct it, or remove it"
            yield agent.document.diagnostic(UNMATCHED_RESOURCE, ("resources", index), message, help)


@contextlib.contextmanager
def _noting(found: list[Diagnostic]) -> Iterator[None]:
    try:
        yield
    except InvalidFile as invalid:
        found += invalid.diagnostics
