"""Judges one request for access. It reads the disk and may start git, so it does not belong on the event loop."""

import os
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from wfc_compiler.text import one_line
from wfc_runtime.messages import TOOL_CAPABILITIES, Access, Answer, Capability
from wfc_runtime.permissions.answers import by_answer, prefix_rules
from wfc_runtime.permissions.files import FileJudge
from wfc_runtime.permissions.hooks import Hook
from wfc_runtime.permissions.judgement import Judgement, by_rule, strictest
from wfc_runtime.permissions.lines import LineJudge
from wfc_runtime.permissions.prefixes import request_prefixes
from wfc_runtime.permissions.protected import ProtectedFiles
from wfc_runtime.permissions.revisions import REVISING
from wfc_runtime.permissions.rules import FILE_CAPABILITIES, Rule
from wfc_runtime.permissions.text_patterns import covers_text


class Policy(Struct, frozen=True, kw_only=True, dict=True):
    """Strongest first: a missing tool, `deny` rules, a person's answers, `ask` rules, `allow` rules, the defaults."""

    roots: tuple[str, ...]
    rules: tuple[Rule, ...] = ()
    tools: frozenset[Capability] = frozenset(TOOL_CAPABILITIES)
    deliverables: tuple[str, ...] | None = None  # If set, the only files that it may write unasked.
    protected: tuple[str, ...] = ()  # The run's own files, such as its recipe.
    hooks: tuple[Hook, ...] = ()
    answers: tuple[Answer, ...] = ()
    never_asks: bool = False  # `--on-ask deny`.
    ceiling: "Policy | None" = None  # A second policy that must agree.

    def judge(self, access: Access, *, harmless: bool = False) -> Judgement:
        """With `harmless`, a few commands that only look need no rule. That is for steps that have no sandbox."""
        own = self._judge(access, harmless)
        if own.effect != "deny" and access.capability != "shell":
            own = replace(own, prefixes=request_prefixes(self.canonical(access)))
        return strictest([own, self.ceiling.judge(access, harmless=harmless)]) if self.ceiling else own

    def canonical(self, access: Access) -> Access:
        """`access` as a person should see it: a path is where it really leads."""
        if access.capability not in FILE_CAPABILITIES or "\0" in access.subject:
            return access
        return replace(access, subject=os.path.realpath(os.path.join(self.roots[0], access.subject)))

    def why_unreadable(self, path: Path) -> str | None:
        """For a file that is read where nobody can be asked."""
        return self.judge(Access("fs_read", str(path))).reason or None

    def restrictions(self, capability: Capability) -> list[Rule]:
        """Its `deny` and `ask` rules for that capability."""
        own = [rule for rule in self.rules if rule.capability == capability and rule.restricts]
        return own + self.ceiling.restrictions(capability) if self.ceiling else own

    def restricts(self, capability: Capability) -> bool:
        return bool(self.restrictions(capability))

    def hides(self, path: str) -> bool:
        """Whether a sandbox must keep commands from reading this file or folder."""
        return self._files.hides(path) or bool(self.ceiling and self.ceiling.hides(path))

    def restricts_writing(self, path: str) -> bool:
        """Whether a `deny` or `ask` rule keeps commands from writing this file or folder."""
        return self._files.restricts_writing(path) or bool(self.ceiling and self.ceiling.restricts_writing(path))

    def protects(self, path: str) -> bool:
        """Whether a sandbox must keep commands from writing this file or folder, though it is inside a root."""
        return self._files.protects(path) or bool(self.ceiling and self.ceiling.protects(path))

    def with_answers(self, answers: tuple[Answer, ...]) -> "Policy":
        return replace(self, answers=answers, ceiling=self.ceiling and self.ceiling.with_answers(answers))

    @cached_property
    def _all_rules(self) -> list[Rule]:
        return [*self.rules, *prefix_rules(self.answers)]

    @cached_property
    def _files(self) -> FileJudge:
        protected = ProtectedFiles(self.roots, self.protected)
        return FileJudge(self.roots, self._all_rules, self.answers, self.deliverables, protected)

    def _judge(self, access: Access, harmless: bool) -> Judgement:
        # A host is reached by commands, and not by a tool of its own. Every step has wfc's own tools.
        tool = "shell" if access.capability == "net" else access.capability
        if tool not in self.tools and str(access) != str(REVISING):
            return Judgement("deny", f"this step's agent has no tool for {access.capability}")
        if "\0" in access.subject:
            return Judgement("deny", "it holds a NUL character")
        if access.capability in FILE_CAPABILITIES:
            return self._files.judge(access)
        if access.capability == "shell":
            lines = LineJudge(self._all_rules, self.answers, self._files, self.tools)
            return lines.judge(access.subject, harmless=harmless)
        return self._judge_text(access)

    def _judge_text(self, access: Access) -> Judgement:
        subject = f"`{one_line(access.subject)}`"
        rules = [rule for rule in self._all_rules if rule.capability == access.capability]
        judgements = [by_rule(rule, subject) for rule in rules if covers_text(rule, access.subject)]
        ruled = strictest(judgements) if judgements else Judgement("unmatched", f"no rule allows {subject}")
        return ruled if ruled.effect == "deny" else by_answer(self.answers, access) or ruled
