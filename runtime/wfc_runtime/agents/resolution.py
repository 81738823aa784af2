"""From the names in a recipe to the agents and rules of a run."""

import os
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from wfc_compiler import ir
from wfc_runtime.agents.agent_set import AgentSet, Choices
from wfc_runtime.agents.agent_spec import AgentSpec, check_enforceable
from wfc_runtime.agents.backends import Backend, default_backend, find_backend
from wfc_runtime.agents.program import Program
from wfc_runtime.agents.resources import anchored_resources
from wfc_runtime.agents.servers import servers_of
from wfc_runtime.catalog.hook_files import hook_files, read_hook_file
from wfc_runtime.catalog.listing import Catalog, load_catalog
from wfc_runtime.config import FILE_NAME, AgentTable, Config, load_config_file, user_config_path
from wfc_runtime.permissions.hooks import Hook
from wfc_runtime.permissions.kiroignore import ignore_rules
from wfc_runtime.permissions.rules import Rule
from wfc_runtime.permissions.sources import workspace_rules
from wfc_runtime.sandbox.settings import load_sandbox_settings
from wfc_runtime.settings.refusals import Refusals

_UNSETTLED = Backend("", ())  # Stands in while an agent is checked, when its back end has been refused.


def resolve_agents(
    recipe: ir.Recipe,
    workspace: Path,
    config: Config,
    choices: Choices,
    *,
    base: AgentSet | None = None,
    provided: Collection[str] = (),
    choose: Callable[[list[str]], str] | None = None,
    vetted: bool = True,
    elsewhere: bool = False,
    refusals: Refusals | None = None,
) -> AgentSet:
    """`base` is the set so far, and `vetted` is False for a recipe that a model wrote.

    With `elsewhere`, back ends are only named: the machine that runs the steps finds them.
    What is wrong is raised all at once, or added to `refusals` while the rest is resolved.
    """
    gathered = refusals or Refusals()
    resolver = _Resolver(workspace, config, choose, gathered)
    agents = base or resolver.begin(choices)
    for name in dict.fromkeys(node.agent for node in ir.descendants(recipe) if isinstance(node, ir.Step)):
        if name not in provided and name not in agents.programs and name not in agents.specs:
            with gathered.gathering():
                agents = resolver.add(agents, name, elsewhere=elsewhere)
    if refusals is None:
        gathered.raise_any()
    return replace(agents, chosen=tuple(agents.specs)) if vetted and base is None else agents


def check_limits(name: str, backend: Backend, workspace: Path, config: Config) -> None:
    """Refuse a back end that could not honour a limit on this agent. Whatever else is wrong is passed over."""
    others = Refusals()
    resolver, spec = _Resolver(workspace, config, None, others), None
    with others.gathering():
        spec = None if config.agents.get(name, AgentTable()).command else resolver.spec(name, backend)
    if spec:
        check_enforceable(name, spec, resolver.begin(Choices()).rules)


class _Resolver:
    def __init__(
        self, workspace: Path, config: Config, choose: Callable[[list[str]], str] | None, refusals: Refusals
    ) -> None:
        self._workspace, self._config, self._choose, self._refusals = workspace, config, choose, refusals

    def begin(self, choices: Choices) -> AgentSet:
        agents = AgentSet(backend=choices.backend, on_ask=choices.on_ask)
        with self._refusals.gathering():
            rules = tuple(workspace_rules(self._workspace))
            grants = (rule.source for rule in rules if rule.from_kiro and not rule.restricts)
            agents = replace(agents, rules=rules, uses_workspace=self._has_settings or self._any_inside(grants))
            agents = replace(agents, sandbox=load_sandbox_settings(self._workspace))
        with self._refusals.gathering():
            return agents.allowing(choices.allow, choices.allow_all)
        return agents

    def add(self, agents: AgentSet, name: str, *, elsewhere: bool) -> AgentSet:
        entry, table = self._catalog.find(name), self._config.agents.get(name, AgentTable())
        if entry.origin == "workspace" or self._has_settings:
            agents = replace(agents, uses_workspace=True)
        if table.command:
            return replace(agents, programs={**agents.programs, name: Program.from_table(table)})
        if elsewhere:
            return replace(agents, specs={**agents.specs, name: self.spec(name, Backend(table.backend or "", ()))})
        backend = _UNSETTLED
        with self._refusals.gathering():
            if not (table.backend or agents.backend):
                agents = replace(agents, backend=default_backend(self._config, self._workspace, self._choose))
            backend = find_backend(table.backend or agents.backend or "", self._config, self._workspace)
        spec = self.spec(name, backend)
        if backend is _UNSETTLED:
            return agents
        check_enforceable(name, spec, agents.rules)
        starts_programs = self._any_inside((*spec.servers.values(), *(hook.source for hook in spec.hooks)))
        if starts_programs or backend.has_settings_in(self._workspace):
            agents = replace(agents, uses_workspace=True)
        return replace(agents, specs={**agents.specs, name: spec})

    def spec(self, name: str, backend: Backend) -> AgentSpec:
        ignored, hooks = self._ignore_rules, self._hooks  # First, so that a broken agent hides no mistake in these.
        file = self._catalog.read(name)
        servers, disabled_tools = servers_of(file, self._workspace)
        return AgentSpec(
            backend=backend,
            prompt=file.prompt,
            model=file.model,
            effort=file.effort,
            tools=file.capabilities() | ({"mcp"} if servers else set()),
            rules=(*file.rules, *disabled_tools, *ignored),
            hooks=(*hooks, *file.hooks),
            resources=anchored_resources(file, self._workspace),
            servers=servers,
            mcp_tools=file.mcp_tools(),
            excluded_mcp_tools=file.excluded_mcp_tools(),
            bundled=self._catalog.find(name).origin == "bundled",
        )

    @cached_property
    def _catalog(self) -> Catalog:
        return load_catalog(self._workspace, self._config)

    @cached_property
    def _has_settings(self) -> bool:
        path = self._workspace / FILE_NAME
        return path != user_config_path() and load_config_file(path) != Config()

    @cached_property
    def _ignore_rules(self) -> list[Rule]:
        with self._refusals.gathering():
            return ignore_rules(self._workspace)
        return []

    @cached_property
    def _hooks(self) -> list[Hook]:
        hooks = []
        for path in hook_files(self._workspace):
            with self._refusals.gathering():
                hooks += read_hook_file(path)
        return hooks

    def _any_inside(self, paths: Iterable[str]) -> bool:
        return any(os.path.isabs(path) and Path(path).is_relative_to(self._workspace) for path in paths)
