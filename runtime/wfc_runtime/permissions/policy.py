"""Judges one request for access."""

import os
from collections.abc import Iterable

from msgspec import Struct

from wfc_runtime.config import Rule
from wfc_runtime.messages import TOOL_CAPABILITIES, Access, Answer, Capability
from wfc_runtime.permissions import shell
from wfc_runtime.permissions.rules import (
    FILE_CAPABILITIES,
    Effect,
    covers_all,
    covers_path,
    covers_text,
    is_inside,
    names_exactly,
    path_matches,
)

EVERYTHING = tuple(Rule(capability, "allow") for capability in TOOL_CAPABILITIES)
# What wfc, git or a coding agent would later execute or obey. Being inside a root is not enough to edit these.
PROTECTED = (
    "./**/{wfc.toml,*.plan.json,.mcp.json,opencode.json,opencode.jsonc}",
    "./**/.kiro/{workflows,agents,settings,hooks}",
    "./**/.git/{hooks,config,config.worktree,commondir,modules,worktrees}",
    "./**/.{claude,claude.json,codex,gemini,opencode}",
    "./{.config,.local/state,Library/Application Support}/{wfc,opencode,git}",  # A root can be a home folder.
    "./.gitconfig",
)


class Policy(Struct, frozen=True, kw_only=True):
    """Strongest first: `deny` rules, a missing tool, a person's answers, `ask` rules, `allow` rules, the defaults."""

    roots: tuple[str, ...]
    rules: tuple[Rule, ...] = ()
    tools: frozenset[Capability] = frozenset(TOOL_CAPABILITIES)
    deliverables: tuple[str, ...] | None = None  # If set, the only files that it may write unasked.
    answers: tuple[Answer, ...] = ()
    ceiling: "Policy | None" = None  # A second policy that must agree.

    def judge(self, access: Access) -> Effect:
        if access.capability in FILE_CAPABILITIES:
            own = self._judge_path(access.capability, access.subject)
        elif access.capability == "shell":
            own = self._judge_line(access.subject)
        else:
            ruled = [rule.effect for rule in self._rules(access.capability) if covers_text(rule, access.subject)]
            own = self._settle(access, ruled, "ask")
        return _strictest([own, self.ceiling.judge(access)]) if self.ceiling else own

    def canonical(self, access: Access) -> Access:
        """`access` as a person should see it: a path is where it really leads."""
        if access.capability not in FILE_CAPABILITIES:
            return access
        return Access(access.capability, os.path.realpath(os.path.join(self.roots[0], access.subject)))

    def restricts(self, capability: Capability) -> bool:
        """Whether a `deny` or `ask` rule bears on it."""
        own = any(rule.effect != "allow" for rule in self._rules(capability))
        return own or bool(self.ceiling and self.ceiling.restricts(capability))

    def _rules(self, capability: Capability) -> list[Rule]:
        return [rule for rule in self.rules if rule.capability == capability]

    def _settle(self, access: Access, ruled: list[Effect], default: Effect) -> Effect:
        if "deny" in ruled or access.capability not in self.tools:
            return "deny"
        for answer in reversed(self.answers):
            if answer.access == access:
                return "allow" if answer.allowed else "deny"
        return _strictest(ruled) if ruled else default

    def _judge_path(self, capability: Capability, subject: str) -> Effect:
        given = os.path.join(self.roots[0], subject)
        spelled = os.path.normpath(given)
        rules = self._rules(capability)
        effects = []
        # `link/..` leads to one place for the kernel, and to another for a program that tidies the path first.
        for path in {os.path.realpath(given), os.path.realpath(spelled)}:
            ruled = [
                rule.effect
                for rule in rules
                if covers_path(rule, path, self.roots)
                or (rule.effect != "allow" and covers_path(rule, spelled, self.roots))
            ]
            free = is_inside(path, self.roots) and (capability == "fs_read" or self._may_edit(path, spelled))
            effects.append(self._settle(Access(capability, path), ruled, "allow" if free else "ask"))
        return _strictest(effects)

    def _may_edit(self, path: str, spelled: str) -> bool:
        if self.deliverables is not None and not is_inside(path, map(os.path.realpath, self.deliverables)):
            return False
        return not any(
            _configures_git(name) or path_matches(PROTECTED, name, self.roots, widely=True) for name in {path, spelled}
        )

    def _judge_line(self, line: str) -> Effect:
        rules = self._rules("shell")
        restrictions = [rule for rule in rules if rule.effect != "allow"]
        suspects = set(shell.suspects(line)) if restrictions else set()
        ruled = [rule.effect for rule in restrictions if any(covers_text(rule, text) for text in suspects)]
        parsed = shell.parse(line)
        files = self._judge_redirections(parsed) if parsed else "ask"
        if files == "deny":
            ruled.append("deny")
        grants = [rule for rule in rules if rule.effect == "allow"]
        admitted = any(covers_all(rule) or names_exactly(rule, line.strip()) for rule in grants) or (
            parsed is not None and files == "allow" and self._admits_each(parsed, grants)
        )
        return self._settle(Access("shell", line), ruled, "allow" if admitted else "ask")

    def _judge_redirections(self, line: shell.Line) -> Effect:
        moves = any(words[0] in ("cd", "pushd", "popd") for words in line.commands)
        files: dict[Capability, tuple[str, ...]] = {"fs_read": line.reads, "fs_write": line.writes}
        return _strictest(
            # Without the tool for it, a shell can still be allowed to use a file.
            self._judge_path(capability, path)
            if capability in self.tools and (os.path.isabs(path) or not moves)
            else "ask"
            for capability, paths in files.items()
            for path in paths
        )

    def _admits_each(self, line: shell.Line, grants: list[Rule]) -> bool:
        allowed = (answer.access for answer in self.answers if answer.allowed and answer.access.capability == "shell")
        answered = [parsed.commands for access in allowed if (parsed := shell.parse(access.subject))]
        folder: str | None = self.roots[0]
        for words in line.commands:
            if words[0] == "cd" and len(words) == 2 and shell.is_literal_path(words[1]):
                # A second relative `cd` starts from wherever the first one, which may have failed, left the shell.
                start, folder = folder if not os.path.isabs(words[1]) else "/", None
                if start and self._leads_inside(os.path.join(start, words[1])):
                    continue
            # A program whose own name holds a space must not pass for a program and its argument.
            text = " ".join((words[0].replace(" ", r"\ "), *words[1:]))
            if (words,) not in answered and not any(covers_text(rule, text) for rule in grants):
                return False
        return bool(line.commands)

    def _leads_inside(self, path: str) -> bool:
        return all(is_inside(os.path.realpath(each), self.roots) for each in (path, os.path.normpath(path)))


def _configures_git(path: str) -> bool:
    """A repository's settings can name a program for `git status` to run, and any folder with a `HEAD` can be one."""
    folder, name = os.path.split(path)
    if name.lower() in (".git", "head"):  # A worktree's `.git` is a file that says where its repository is.
        return True
    return name.lower() in ("config", "config.worktree", "commondir") and os.path.lexists(os.path.join(folder, "HEAD"))


def _strictest(effects: Iterable[Effect]) -> Effect:
    return max(effects, key=("allow", "ask", "deny").index, default="allow")
