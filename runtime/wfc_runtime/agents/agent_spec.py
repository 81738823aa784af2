"""An agent file, resolved for a run."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from wfc_compiler.errors import Refusal
from wfc_runtime.agents.backends import Backend
from wfc_runtime.messages import TOOL_CAPABILITIES, Capability
from wfc_runtime.permissions.hooks import Hook
from wfc_runtime.permissions.rules import Rule
from wfc_runtime.permissions.text_patterns import text_matches

_BY_COMMAND_TOOL: frozenset[Capability] = frozenset({"shell", "fs_read"})


class AgentSpec(Struct, frozen=True, kw_only=True, omit_defaults=True):
    backend: Backend
    prompt: str = ""
    model: str | None = None
    effort: str | None = None
    tools: frozenset[Capability] = frozenset()
    rules: tuple[Rule, ...] = ()
    hooks: tuple[Hook, ...] = ()
    resources: tuple[str, ...] = ()
    servers: dict[str, str] = {}  # Its MCP servers, each with the file that defines it.
    mcp_tools: tuple[str, ...] = ()  # Patterns of `server/tool`.
    excluded_mcp_tools: tuple[str, ...] = ()
    bundled: bool = False

    @property
    def usable_tools(self) -> frozenset[Capability]:
        """Recipes have the bundled planner and reviewers write reports, so those can write too."""
        return self.tools | {"fs_write"} if self.bundled else self.tools

    @property
    def wants_shell(self) -> bool:
        """A bundled agent that cannot write has a shell wherever a sandbox keeps it from writing."""
        return "shell" in self.tools or (self.bundled and "fs_write" not in self.tools)

    @property
    def grants(self) -> frozenset[Rule | str]:
        """What its file gives it beyond the defaults: its allow rules, and the servers that it starts."""
        return frozenset(
            () if self.bundled else (*(rule for rule in self.rules if rule.effect == "allow"), *self.servers)
        )

    def on_each_backend(self) -> list["AgentSpec"]:
        """Itself, and then the same agent on each back end that may stand in for its own."""
        return [self, *(replace(self, backend=other) for other in self.backend.fallback)]

    def model_named(self, asked: str | None) -> str | None:
        """The model that a step runs on, as recipes name it."""
        return next((each for each in (asked, self.model) if each and each != "auto"), None)

    def model_for(self, asked: str | None) -> str | None:
        """The back end's id for that model. None leaves the choice to the agent."""
        model = self.model_named(asked)
        mapped = model and self.backend.models.get(model, model)
        return None if mapped == "auto" else mapped

    def has_mcp_tool(self, name: str) -> bool:
        return text_matches(self.mcp_tools, name) and not text_matches(self.excluded_mcp_tools, name)


def check_enforceable(name: str, spec: AgentSpec, run_rules: tuple[Rule, ...]) -> None:
    """Refuse a back end, or a fallback, that would go past a limit on this agent."""
    for each in spec.on_each_backend():
        _check_backend(name, each, run_rules)


def _check_backend(name: str, spec: AgentSpec, run_rules: tuple[Rule, ...]) -> None:
    backend = spec.backend
    enforced = backend.enforces | (_BY_COMMAND_TOOL if needs_command_tool(spec, run_rules) else set())
    unmet = {what: capability for capability, what in _limits(spec, run_rules) if capability not in enforced}
    if not unmet:
        return
    capabilities = list(dict.fromkeys(unmet.values()))
    way_out = f'choose another with `--backend`, or with `backend = "…"` under [agents.{name}] in wfc.toml'
    if not backend.profile.tested:
        listed = ", ".join(f'"{capability}"' for capability in capabilities)
        way_out += f". If it does always ask, add {listed} to `asks_before` under [backends.{backend.name}]"
    raise Refusal(
        f"the back end `{backend.name}` is not known to ask before {' or '.join(capabilities)}, "
        f"so for the agent `{name}` it cannot honour {', nor '.join(unmet)}; {way_out}",
        code="not_permitted",
    )


def needs_command_tool(spec: AgentSpec, run_rules: tuple[Rule, ...]) -> bool:
    """Whether a limit on this agent holds only if its commands go through a step tool."""
    can_use_it = spec.backend.profile.confinement == "tool" and "shell" in spec.tools
    return can_use_it and any(capability in _BY_COMMAND_TOOL for capability, _ in _limits(spec, run_rules))


def _limits(spec: AgentSpec, run_rules: tuple[Rule, ...]) -> Iterator[tuple[Capability, str]]:
    """Each capability that the back end must ask before, with the limit that needs it."""
    tools, is_kiro = spec.usable_tools, spec.backend.name == "kiro"  # Kiro obeys its own settings by itself.
    # An agent may have tools that it was not given, but never the MCP servers, and only a sandbox opens hosts.
    relevant = [capability for capability in TOOL_CAPABILITIES if capability != "mcp" or "mcp" in tools]
    for rule in (*spec.rules, *run_rules):
        must_hold = (rule.restricts and not is_kiro) if rule.from_kiro else rule.effect == "deny"
        if must_hold and rule.capability in relevant:
            yield rule.capability, str(rule)
    for hook in spec.hooks:
        for capability in relevant:
            if hook.command and capability in tools and hook.is_for(capability) and not is_kiro:
                yield capability, f"the {hook.trigger} hook in {hook.source}"
    if "fs_write" not in tools:
        yield "fs_write", "its lack of a write tool"
