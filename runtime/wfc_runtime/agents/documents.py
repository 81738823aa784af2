"""The files that a step is given to read: the project's instructions, its steering, and its agent's `resources`."""

import html
import os
from collections.abc import Iterator
from pathlib import Path

from wfc_compiler.errors import Refusal
from wfc_compiler.syntax.source import read_source
from wfc_runtime.agents.agent_spec import AgentSpec
from wfc_runtime.agents.resources import resource_files
from wfc_runtime.agents.steering import referenced_files, steering_for
from wfc_runtime.messages import Access
from wfc_runtime.permissions.policy import Policy
from wfc_runtime.settings.document import split_markdown

PROJECT_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md")
MAX_QUOTED_BYTES = 256 * 1024  # In all. The rest are named, for the agent to read.


def documents_for(spec: AgentSpec, policy: Policy, prompt: str) -> list[str]:
    """As paragraphs of the step's instructions. Files that the agent reads by itself are left out."""
    workspace = policy.roots[0]
    shelf = _Shelf(policy, [os.path.join(workspace, name) for name in spec.backend.profile.instructions])
    for root in policy.roots:
        for name in PROJECT_INSTRUCTIONS:
            shelf.quote(os.path.join(root, name))
    for steering in steering_for(policy.roots, prompt):
        text = shelf.quote(steering.path, steering.applies, trusted=steering.is_users, body_only=True)
        for path in referenced_files(text, workspace):
            shelf.quote(path, steering.applies)
    for resource in spec.resources:
        for path in resource_files(resource, workspace):
            if resource.startswith("file://"):
                shelf.quote(path, trusted=True)
            else:
                shelf.name(path, trusted=True)
    return [*shelf.paragraphs(), *_hook_prompts(policy)]


def _hook_prompts(policy: Policy) -> Iterator[str]:
    for hook in policy.hooks:
        tools = ", ".join(capability for capability in sorted(policy.tools) if hook.is_for(capability))
        if hook.prompt and hook.trigger == "userPromptSubmit":
            yield hook.prompt
        elif hook.prompt and tools:
            yield f"The project asks this of you before each tool call that uses {tools}:\n{hook.prompt}"


class _Shelf:
    def __init__(self, policy: Policy, known: list[str]) -> None:
        self._reader = Policy(roots=policy.roots, rules=(*policy.rules, *policy.restrictions("fs_read")))
        self._seen = set(map(os.path.realpath, known))
        self._room = MAX_QUOTED_BYTES
        self._quoted: list[str] = []
        self._named: list[str] = []

    def quote(self, path: str, applies: str = "", *, trusted: bool = False, body_only: bool = False) -> str:
        """Returns the text, if it was quoted."""
        if not self._take(path, trusted):
            return ""
        try:
            source = read_source(Path(path)) if os.path.getsize(path) <= self._room else None
        except (OSError, Refusal):
            return ""
        if source is None:
            self._named.append(f"{path} ({applies})" if applies else path)
            return ""
        self._room -= source.size
        text = split_markdown(source.text)[1] if body_only else source.text.strip()
        condition = f' applies="{html.escape(applies)}"' if applies else ""
        self._quoted.append(f'<file path="{html.escape(path)}"{condition}>\n{text}\n</file>')
        return text

    def name(self, path: str, *, trusted: bool) -> None:
        if self._take(path, trusted):
            self._named.append(path)

    def paragraphs(self) -> list[str]:
        listed = "".join(f"\n- {path}" for path in self._named)
        return [*self._quoted, f"Read these when they bear on your task:{listed}"] if listed else self._quoted

    def _take(self, path: str, trusted: bool) -> bool:
        """A repository can link its AGENTS.md to any file, so what nobody has trusted needs the right to read."""
        real = os.path.realpath(path)
        if real in self._seen or not os.path.isfile(real) or not os.access(real, os.R_OK):
            return False
        effect = self._reader.judge(Access("fs_read", path)).effect
        if effect != "allow" and not (trusted and effect == "unmatched"):
            return False
        self._seen.add(real)
        return True
