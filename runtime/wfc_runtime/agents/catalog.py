"""Every agent that a step can name. Light enough for `wfc validate` to import."""

import contextlib
from pathlib import Path
from typing import Literal

from msgspec import Struct

from wfc_compiler.errors import Refusal
from wfc_runtime.agents.agent_file import read_agent_file, read_prompt, read_text, split_markdown
from wfc_runtime.config import Config

BUNDLED_AGENTS = Path(__file__).parents[1] / "bundled" / "agents"
AGENTS_FOLDER = Path(".kiro", "agents")

Origin = Literal["bundled", "user", "workspace", "program"]


class Entry(Struct, frozen=True):
    origin: Origin
    path: Path | None = None  # None for a program.
    problem: str | None = None  # Why its file cannot be used.


class Catalog(Struct, frozen=True):
    entries: dict[str, Entry]

    def prompts(self) -> dict[str, str]:
        """Each agent's prompt. It is empty for a program, and for an agent whose file is broken."""
        prompts = dict.fromkeys(self.entries, "")
        for name, entry in self.entries.items():
            with contextlib.suppress(Refusal):
                if entry.path and entry.origin == "bundled":  # These need no YAML parser.
                    prompts[name] = split_markdown(read_text(entry.path))[1]
                elif entry.path:
                    prompts[name] = read_prompt(read_agent_file(entry.path), entry.path)
        return prompts


def load_catalog(workspace: Path, config: Config) -> Catalog:
    """Of two agents with one name, a program wins, then the workspace's file, then the user's."""
    entries = {path.stem: Entry("bundled", path) for path in sorted(BUNDLED_AGENTS.glob("*.md"))}
    entries |= _scan(Path.home() / AGENTS_FOLDER, "user")
    entries |= _scan(workspace / AGENTS_FOLDER, "workspace")
    entries |= {name: Entry("program") for name, table in config.agents.items() if table.command}
    return Catalog(entries)


def _scan(folder: Path, origin: Origin) -> dict[str, Entry]:
    entries = {}
    for path in (*sorted(folder.glob("*.md")), *sorted(folder.glob("*.json"))):  # JSON wins a clash.
        if path.name.startswith(".") or path.stem.upper() == "README":
            continue
        try:
            entries[read_agent_file(path).name or path.stem] = Entry(origin, path)
        except Refusal as refusal:
            # Still listed, so that a step which names it hears why, and never gets a namesake with other rules.
            entries[path.stem] = Entry(origin, path, str(refusal))
    return entries
