"""Every agent that a step can name. Light enough for `wfc validate` to import."""

import contextlib
import difflib
from functools import cached_property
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


class Entry:
    def __init__(self, origin: Origin, path: Path | None = None, problem: str | None = None) -> None:
        self.origin = origin
        self.path = path  # None for a program.
        self.problem = problem  # Why its file cannot be used.

    @cached_property
    def file(self) -> AgentFile | None:
        """None for a program, and for an agent whose file is broken. A bundled one is parsed on first use."""
        return read_agent_file(self.path) if self.path and not self.problem else None

    @property
    def prompt(self) -> str:
        if self.origin == "bundled" and self.path:
            return split_markdown(read_text(self.path))[1]
        return self.file.prompt if self.file else ""


class Catalog(Struct, frozen=True):
    entries: dict[str, Entry]

    def prompts(self) -> dict[str, str]:
        return {name: entry.prompt for name, entry in self.entries.items()}

    def can_write(self, name: str) -> bool:
        """Whether the agent is known to have a tool that edits files."""
        entry = self.entries.get(name)
        return bool(entry and entry.file and "fs_write" in entry.file.capabilities())

    def find(self, name: str) -> Entry:
        if entry := self.entries.get(name):
            return entry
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
    entries = {path.stem: Entry("bundled", path) for path in sorted(BUNDLED_AGENTS.glob("*.md"))}
    entries |= _scan(Path.home() / AGENTS_FOLDER, "user")
    entries |= _scan(workspace / AGENTS_FOLDER, "workspace")
    entries |= {name: Entry("program") for name, table in config.agents.items() if table.command}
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


def _scan(folder: Path, origin: Origin) -> dict[str, Entry]:
    paths = [path for path in folder.rglob("*") if is_agent_file(path, folder)]
    entries = {}
    # The last one wins a clash: that nearest the top, and of those the JSON.
    for path in sorted(paths, key=lambda path: (-len(path.parts), path.suffix == ".json", path)):
        by_path = path.relative_to(folder).with_suffix("").as_posix()
        name, entry = None, Entry(origin, path)
        try:
            document = Document.read(path, "invalid_agent")
            name = document.at(("name",))
            entry.file = AgentFile(document, path)
        except Refusal as refusal:
            # Still listed, so that a step which names it hears why, and never gets a namesake with other rules.
            entry.problem = str(refusal)
        entries[name if name and isinstance(name, str) else by_path] = entry
        if path.parent != folder:
            entries[by_path] = entry
    return entries
