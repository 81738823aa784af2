"""The agents and rules of one run, resolved at launch and stored with it."""

import difflib
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from wfc_compiler import ir
from wfc_compiler.errors import Refusal
from wfc_runtime.agents.agent_spec import AgentSpec, check_enforceable, resolve_role
from wfc_runtime.agents.backends import default_backend, find_backend
from wfc_runtime.agents.catalog import Catalog, load_catalog
from wfc_runtime.agents.program import Program
from wfc_runtime.agents.user_settings import save_rule
from wfc_runtime.config import FILE_NAME, AgentTable, Config, Rule, load_config, load_config_file, user_config_path
from wfc_runtime.messages import Failed, Suspended, Turn, Work
from wfc_runtime.permissions.gate import Gate
from wfc_runtime.permissions.policy import EVERYTHING, Policy
from wfc_runtime.permissions.rules import parse_rule, rules_in
from wfc_runtime.ports import WorkContext

__all__ = ["AgentSet", "Choices", "resolve_agents", "save_rule"]


class Choices(Struct, frozen=True, omit_defaults=True):
    """What was chosen at launch."""

    backend: str | None = None
    model: str | None = None
    effort: str | None = None
    allow: tuple[str, ...] = ()
    allow_all: bool = False


class AgentSet(Struct, frozen=True, omit_defaults=True):
    programs: dict[str, Program] = {}
    roles: dict[str, AgentSpec] = {}
    backend: str | None = None  # For agents that a revision adds.
    rules: tuple[Rule, ...] = ()  # Those that hold for every step.
    ceiling: tuple[Rule, ...] | None = None  # A shared worker's own rules, which must also agree.
    chosen: tuple[str, ...] = ()  # The roles that a person's recipe named at launch.
    uses_workspace: bool = False

    async def admit(self, command: str, work: Work, context: WorkContext) -> Failed | Suspended | None:
        """A program that a person named runs unless a rule holds it back. One that a model named needs permission."""
        if work.vetted and not self.rules and not self.ceiling:
            return None
        policy = Policy(roots=context.site.roots, answers=work.answers)
        return await Gate(self._ruling(policy, EVERYTHING if work.vetted else ()), context).admit(command)

    def policy(self, role: AgentSpec, turn: Turn, roots: tuple[str, ...]) -> Policy:
        reports_only = "fs_write" not in role.tools
        policy = Policy(
            roots=roots,
            tools=role.usable_tools,
            deliverables=turn.deliverables if reports_only else None,
            answers=turn.answers,
        )
        return self._ruling(policy, role.rules) if role.bundled else self._ruling(policy, (), role.rules)

    def reaches_further(self, name: str) -> bool:
        """Whether the role has access that none of those a person chose has."""
        role, chosen = self.roles[name], [self.roles[each] for each in self.chosen]
        more_tools = chosen and role.tools.difference({"fs_read"}, *(each.tools for each in chosen))
        return bool(more_tools or role.grants.difference(*(each.grants for each in chosen)))

    def shell_without_rules(self) -> list[str]:
        """The agents that have a shell, and will have to ask before every command."""
        return [
            name
            for name, role in self.roles.items()
            if "shell" in role.tools
            # The bundled agents' rules cover looking around, and not a project's builds and tests.
            and not (role.bundled and "fs_write" not in role.tools)
            and not any(
                rule.capability == "shell" and rule.effect == "allow"
                for rule in (*self.rules, *(() if role.bundled else role.rules))
            )
        ]

    def allowing(self, rule_texts: Iterable[str], allow_all: bool = False) -> "AgentSet":
        added = (*(parse_rule(text, "allow") for text in rule_texts), *(EVERYTHING if allow_all else ()))
        return replace(self, rules=tuple(dict.fromkeys((*self.rules, *added))))

    def within(self, choices: Choices, config: Config) -> "AgentSet":
        """This crew, allowed no more than these settings allow."""
        limits = AgentSet(rules=tuple(rules_in(config.permissions, None))).allowing(choices.allow, choices.allow_all)
        for name, role in self.roles.items():
            check_enforceable(name, role, limits.rules)
        return replace(self, ceiling=limits.rules)

    def _ruling(self, policy: Policy, given: tuple[Rule, ...], claimed: tuple[Rule, ...] = ()) -> Policy:
        """`policy` under the run's rules. A ceiling accepts the `given` rules, wfc's own, but not the `claimed`."""
        ceiling = None if self.ceiling is None else replace(policy, rules=(*given, *self.ceiling))
        return replace(policy, rules=(*given, *claimed, *self.rules), ceiling=ceiling)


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
) -> AgentSet:
    """Resolve the recipe's agents. `base` is the crew so far, and `vetted` is False for a recipe that a model wrote."""
    crew = base or _ruled_crew(workspace, config, choices)
    programs, roles = dict(crew.programs), dict(crew.roles)
    backend, uses_workspace = crew.backend, crew.uses_workspace
    named = dict.fromkeys(step.agent for step in _steps(recipe))
    new = [name for name in named if name not in provided and name not in programs and name not in roles]
    catalog = load_catalog(workspace, config) if new else Catalog({})
    for name in new:
        _check_known(name, catalog)
    for name in new:
        entry, table = catalog.entries[name], config.agents.get(name, AgentTable())
        uses_workspace |= entry.origin == "workspace" or _has_settings(workspace)
        if table.command:
            programs[name] = Program.from_table(table)
            continue
        if not (wanted := table.backend or backend):
            wanted = backend = default_backend(config, workspace, choose)
        role = roles[name] = resolve_role(entry, find_backend(wanted, config, workspace), workspace)
        check_enforceable(name, role, crew.rules)
        uses_workspace |= any(Path(file).is_relative_to(workspace) for file in role.servers.values())
        uses_workspace |= role.backend.has_settings_in(workspace)
    chosen = tuple(roles) if vetted and base is None else crew.chosen
    return replace(crew, programs=programs, roles=roles, backend=backend, chosen=chosen, uses_workspace=uses_workspace)


def _ruled_crew(workspace: Path, config: Config, choices: Choices) -> AgentSet:
    # A workspace's lists replace the user's in `config`, but rules add up: a repository cannot lift a `deny`.
    rules = (*rules_in(load_config(None).permissions, workspace), *rules_in(config.permissions, workspace))
    crew = AgentSet(backend=choices.backend, rules=rules, uses_workspace=_has_settings(workspace))
    return crew.allowing(choices.allow, choices.allow_all)


def _has_settings(workspace: Path) -> bool:
    path = workspace / FILE_NAME
    return load_config_file(path) != Config() and path != user_config_path()


def _steps(recipe: ir.Recipe) -> list[ir.Step]:
    return [node for node in ir.descendants(recipe) if isinstance(node, ir.Step)]


def _check_known(name: str, catalog: Catalog) -> None:
    if entry := catalog.entries.get(name):
        if entry.problem:
            raise Refusal(f"the agent `{name}` cannot be used: {entry.problem}", code="invalid_agent")
        return
    near = "".join(f" Did you mean `{match}`?" for match in difflib.get_close_matches(name, catalog.entries, 1))
    broken = "".join(f"\n  could not be read: {each.problem}" for each in catalog.entries.values() if each.problem)
    raise Refusal(
        f"unknown agent `{name}`.{near} `wfc agents` lists the known ones; to add it, write .kiro/agents/{name}.md, "
        f"or give it a `command` under [agents.{name}] in wfc.toml{broken}",
        code="unknown_agent",
    )
