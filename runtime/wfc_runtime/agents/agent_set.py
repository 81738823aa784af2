"""The agents and rules of one run, resolved at launch and stored with it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from wfc_runtime.agents.agent_spec import AgentSpec, check_enforceable
from wfc_runtime.agents.program import Program
from wfc_runtime.agents.reports import reports_named
from wfc_runtime.config import SandboxTable
from wfc_runtime.messages import Capability, Failed, Suspended, Turn, Work
from wfc_runtime.permissions.gate import Gate
from wfc_runtime.permissions.kiroignore import ignore_rules
from wfc_runtime.permissions.policy import Policy
from wfc_runtime.permissions.rules import EVERYTHING, Rule, parse_rule
from wfc_runtime.ports import WorkContext

OnAsk = Literal["pause", "deny"]  # What becomes of a request that no rule settles.


class Choices(Struct, frozen=True, omit_defaults=True):
    """What was chosen at launch."""

    backend: str | None = None
    model: str | None = None
    effort: str | None = None
    allow: tuple[str, ...] = ()
    allow_all: bool = False
    on_ask: OnAsk = "pause"


class AgentSet(Struct, frozen=True, omit_defaults=True):
    programs: dict[str, Program] = {}
    specs: dict[str, AgentSpec] = field(default={}, name="roles")  # Released runs store them under that key.
    backend: str | None = None  # For agents that a revision adds.
    rules: tuple[Rule, ...] = ()  # Those that hold for every step.
    ceiling: tuple[Rule, ...] | None = None  # A shared worker's own rules, which must also agree.
    protected: tuple[str, ...] = ()  # The run's own files. Those in the workspace are relative to it.
    on_ask: OnAsk = "pause"
    sandbox: SandboxTable | None = None  # None if it is turned off.
    why_no_sandbox: str = ""  # As the launch found.
    chosen: tuple[str, ...] = ()  # The agents that a person's recipe named at launch.
    uses_workspace: bool = False

    async def admit(self, command: str, work: Work, context: WorkContext) -> Failed | Suspended | None:
        """A program that a person named runs unless a rule holds it back. One that a model named needs permission."""
        if not work.vetted:
            return await Gate(self.program_policy(work, context.site.roots), context).admit(command)
        # Rules on files are there to hold a model back, and a person's own program may need those files.
        narrowed = replace(self, rules=_on_commands(self.rules), ceiling=self.ceiling and _on_commands(self.ceiling))
        if not narrowed.rules and not narrowed.ceiling:
            return None
        policy = Policy(roots=context.site.roots, answers=work.answers)
        return await Gate(narrowed._ruling(policy, EVERYTHING), context).admit(command)

    def policy(self, spec: AgentSpec, turn: Turn, roots: tuple[str, ...], *, sandboxed: bool = False) -> Policy:
        """It may start git, so it does not belong on the event loop."""
        deliverables = None if "fs_write" in spec.tools else turn.deliverables
        if deliverables is not None and spec.bundled:
            deliverables = tuple(dict.fromkeys((*deliverables, *reports_named(turn.task, roots))))
        tools: frozenset[Capability] = spec.usable_tools | {"shell"} if sandboxed else spec.usable_tools
        policy = Policy(roots=roots, tools=tools, deliverables=deliverables, hooks=spec.hooks, answers=turn.answers)
        return self._ruling(policy, spec.rules) if spec.bundled else self._ruling(policy, (), spec.rules)

    def program_policy(self, work: Work, roots: tuple[str, ...]) -> Policy:
        """For a program that is judged as a step's command is."""
        return self._ruling(Policy(roots=roots, answers=work.answers), ())

    def authors_policy(self, agent: str | None, roots: tuple[str, ...]) -> Policy:
        """For what a model puts in a recipe. With no agent, it is a chat's model."""
        if spec := self.specs.get(agent or ""):
            return self._ruling(Policy(roots=roots, tools=spec.usable_tools), (), spec.rules)
        return self._ruling(Policy(roots=roots), (), tuple(ignore_rules(Path(roots[0]))))

    def reaches_further(self, name: str) -> bool:
        """Whether the agent has access that none of those a person chose has."""
        spec, chosen = self.specs[name], [self.specs[each] for each in self.chosen]
        more_tools = chosen and spec.tools.difference({"fs_read"}, *(each.tools for each in chosen))
        return bool(more_tools or spec.grants.difference(*(each.grants for each in chosen)))

    def shell_without_rules(self) -> list[str]:
        """The agents that have a shell, and without a sandbox have to ask before every command."""
        return [
            name
            for name, spec in self.specs.items()
            if "shell" in spec.tools
            and self.on_ask == "pause"
            # The bundled planner and reviewers only look around, which needs no rule.
            and not (spec.bundled and "fs_write" not in spec.tools)
            and not any(
                rule.capability == "shell" and rule.effect == "allow"
                for rule in (*self.rules, *(() if spec.bundled else spec.rules))
            )
        ]

    def why_unconfined(self, spec: AgentSpec | None) -> str:
        """Empty if that agent's commands, or with None a program, have a sandbox."""
        if self.sandbox is None:
            return "the sandbox is turned off"
        if spec and not spec.backend.profile.confinement:
            return spec.backend.why_unconfined
        return self.why_no_sandbox

    def allowing(self, rule_texts: Iterable[str], allow_all: bool = False) -> "AgentSet":
        added = (*(parse_rule(text, "allow") for text in rule_texts), *(EVERYTHING if allow_all else ()))
        return replace(self, rules=tuple(dict.fromkeys((*self.rules, *added))))

    def within(self, ceiling: tuple[Rule, ...]) -> "AgentSet":
        """This set, allowed no more than these rules allow."""
        for name, spec in self.specs.items():
            check_enforceable(name, spec, ceiling)
        return replace(self, ceiling=ceiling)

    def _ruling(self, policy: Policy, given: tuple[Rule, ...], claimed: tuple[Rule, ...] = ()) -> Policy:
        """`policy` under the run's rules. A ceiling accepts the `given` rules, wfc's own, but not the `claimed`."""
        policy = replace(policy, protected=self.protected, never_asks=self.on_ask == "deny")
        ceiling = None if self.ceiling is None else replace(policy, rules=(*given, *self.ceiling))
        return replace(policy, rules=(*given, *claimed, *self.rules), ceiling=ceiling)


def _on_commands(rules: Iterable[Rule]) -> tuple[Rule, ...]:
    return tuple(rule for rule in rules if rule.capability == "shell" and rule.restricts)
