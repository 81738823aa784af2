"""An agent file, resolved for a run."""

from pathlib import Path

from msgspec import Struct

from wfc_compiler.errors import Refusal
from wfc_runtime.agents.agent_file import read_agent_file, read_prompt
from wfc_runtime.agents.backends import Backend
from wfc_runtime.agents.catalog import Entry
from wfc_runtime.agents.servers import configured_files, locate_servers
from wfc_runtime.config import Rule
from wfc_runtime.messages import Capability
from wfc_runtime.permissions.rules import text_matches


class AgentSpec(Struct, frozen=True, kw_only=True, omit_defaults=True):
    backend: Backend
    prompt: str = ""
    model: str | None = None
    effort: str | None = None
    tools: frozenset[Capability] = frozenset()
    rules: tuple[Rule, ...] = ()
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
    def grants(self) -> frozenset[Rule | str]:
        """What its file gives it beyond the defaults: its allow rules, and the servers that it starts."""
        return frozenset(
            () if self.bundled else (*(rule for rule in self.rules if rule.effect == "allow"), *self.servers)
        )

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


def resolve_role(entry: Entry, backend: Backend, workspace: Path) -> AgentSpec:
    assert entry.path
    file = read_agent_file(entry.path)
    shared = configured_files(workspace) if file.include_mcp_json else []
    servers = locate_servers([*shared, entry.path] if file.mcp_servers else shared)
    patterns = file.mcp_tools()
    wanted = [pattern.partition("/")[0] for pattern in patterns]
    servers = {
        name: path
        for name, path in servers.items()
        if text_matches(wanted, name) and not {"*", f"{name}/*"}.intersection(file.excluded_mcp_tools())
    }
    return AgentSpec(
        backend=backend,
        prompt=read_prompt(file, entry.path),
        model=file.model,
        effort=file.effort_level,
        tools=file.capabilities() | ({"mcp"} if servers else set()),
        rules=file.rules(),
        resources=tuple(resource for resource in file.resources if isinstance(resource, str)),
        servers=servers,
        mcp_tools=patterns,
        excluded_mcp_tools=file.excluded_mcp_tools(),
        bundled=entry.origin == "bundled",
    )


def check_enforceable(name: str, role: AgentSpec, run_rules: tuple[Rule, ...]) -> None:
    """Refuse a back end that would go past a `deny` rule, or write for an agent that has no write tool."""
    backend, tools = role.backend, role.usable_tools
    needs = {rule.capability: "`deny` rule" for rule in (*role.rules, *run_rules) if rule.effect == "deny"}
    if "mcp" not in tools:
        needs.pop("mcp", None)
    if "fs_write" not in tools:
        needs["fs_write"] = "lack of a write tool"
    for capability, what in needs.items():
        if capability not in backend.enforces:
            way_out = f'choose another with `--backend`, or with `backend = "…"` under [agents.{name}] in wfc.toml'
            if not backend.profile.tested:
                way_out += (
                    f'. If it does always ask, add "{capability}" to `asks_before` under [backends.{backend.name}]'
                )
            raise Refusal(
                f"the back end `{backend.name}` is not known to ask before {capability}, "
                f"so it cannot honour the {what} of the agent `{name}`; {way_out}",
                code="not_permitted",
            )
