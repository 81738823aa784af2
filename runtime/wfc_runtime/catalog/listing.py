"""Every agent that a step can name. Light enough for `wfc validate` to import."""

import contextlib
import difflib
from pathlib import Path
from typing import Literal

from msgspec import Struct

from wfc_compiler.errors import Refusal
from wfc_runtime.catalog.agent_file import AgentFile, read_agent_file
from wfc_runtime.config import Config
from wfc_runtime.settings.document import Document, read_text, split_markdown

BUNDLED_AGENTS = Path(__file__).parents[1] / "bundled" / "agents"
AGENTS_FOLDER = Path(".kiro", "agents")

Origin = Literal["bundled", "user", "workspace", "program"]


class Listing(Struct, frozen=True):
    origin: Origin
    path: Path | None = None  # None for a program.
    prompt: str = ""  # Empty for a program, and for an agent whose file is broken.
    problem: str | None = None  # Why its file cannot be used.
    can_write: bool = False  # Whether it lists a tool that edits files.
    uses_mcp_json: bool = False


class Catalog(Struct, frozen=True):
    entries: dict[str, Listing]

    def prompts(self) -> dict[str, str]:
        return {name: listing.prompt for name, listing in self.entries.items()}

    def writers(self) -> frozenset[str]:
        return frozenset(name for name, listing in self.entries.items() if listing.can_write)

    def find(self, name: str) -> Listing:
        if listing := self.entries.get(name):
            return listing
        near = "".join(f" Did you mean `{match}`?" for match in difflib.get_close_matches(name, self.entries, 1))
        broken = "".join(f"\n  could not be read: {each.problem}" for each in self.entries.values() if each.problem)
        raise Refusal(
            f"unknown agent `{name}`.{near} `wfc agents` lists the known ones; to add it, write "
            f".kiro/agents/{name}.md, or give it a `command` under [agents.{name}] in wfc.toml{broken}",
            code="unknown_agent",
        )

    def read(self, name: str) -> AgentFile:
        path = self.find(name).path
        assert path
        return read_agent_file(path)


def load_catalog(workspace: Path, config: Config) -> Catalog:
    """Of two agents with one name, a program wins, then the workspace's file, then the user's."""
    entries = {path.stem: _listing("bundled", read_agent_file(path)) for path in sorted(BUNDLED_AGENTS.glob("*.md"))}
    entries |= _scan(Path.home() / AGENTS_FOLDER, "user")
    entries |= _scan(workspace / AGENTS_FOLDER, "workspace")
    entries |= {name: Listing("program") for name, table in config.agents.items() if table.command}
    return Catalog(entries)


def is_agent_file(path: Path, folder: Path) -> bool:
    """Subfolders also hold prompts, which are Markdown with no front matter."""
    hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
    if hidden or path.suffix not in (".md", ".json") or path.stem.upper() == "README":
        return False
    if path.parent != folder and path.suffix == ".md":
        with contextlib.suppress(Refusal):
            return split_markdown(read_text(path))[0] is not None
    return True


def _listing(origin: Origin, file: AgentFile) -> Listing:
    can_write = "fs_write" in file.capabilities()
    return Listing(origin, file.path, file.prompt, can_write=can_write, uses_mcp_json=file.include_mcp_json)


def _scan(folder: Path, origin: Origin) -> dict[str, Listing]:
    paths = [path for path in folder.rglob("*") if is_agent_file(path, folder)]
    entries = {}
    # The last one wins a clash: that nearest the top, and of those the JSON.
    for path in sorted(paths, key=lambda path: (-len(path.parts), path.suffix == ".json", path)):
        by_path = path.relative_to(folder).with_suffix("").as_posix()
        name = None
        try:
            document = Document.read(path, "invalid_agent")
            name = document.at(("name",))
            listing = _listing(origin, AgentFile(document, path))
        except Refusal as refusal:
            # Still listed, so that a step which names it hears why, and never gets a namesake with other rules.
            listing = Listing(origin, path, problem=str(refusal))
        entries[name if name and isinstance(name, str) else by_path] = listing
        if path.parent != folder:
            entries[by_path] = listing
    return entries
