"""Judges the use of a file."""

import os
from collections.abc import Sequence
from functools import cached_property

from msgspec.structs import replace

from wfc_runtime.messages import Access, Answer, Capability
from wfc_runtime.permissions.answers import by_answer
from wfc_runtime.permissions.judgement import ALLOW, Judgement, by_rule, strictest
from wfc_runtime.permissions.kiroignore import for_commands
from wfc_runtime.permissions.path_patterns import Matcher, is_inside, rule_matcher
from wfc_runtime.permissions.protected import ProtectedFiles
from wfc_runtime.permissions.rules import FILE_CAPABILITIES, Rule


class FileJudge:
    def __init__(
        self,
        roots: Sequence[str],
        rules: Sequence[Rule],
        answers: Sequence[Answer],
        deliverables: Sequence[str] | None,
        protected: ProtectedFiles,
    ) -> None:
        self.roots, self._answers, self._deliverables, self._protected = roots, answers, deliverables, protected
        self._rules = [rule for rule in rules if rule.capability in FILE_CAPABILITIES]

    def judge(self, access: Access) -> Judgement:
        spelled, places = self.places(access.subject)
        return strictest(self._judge_place(replace(access, subject=place), spelled) for place in places)

    def places(self, path: str) -> tuple[str, set[str]]:
        """The path as it is spelled, and where it may lead.

        `link/..` leads to one place for the kernel, and to another for a program that tidies the path first.
        """
        given = os.path.join(self.roots[0], path)
        spelled = os.path.normpath(given)
        return spelled, {os.path.realpath(given), os.path.realpath(spelled)}

    def restrictions_on(self, capability: Capability, *names: str) -> list[Rule]:
        """The `deny` and `ask` rules that keep commands from a file, under any of its names."""
        return _restrictions(self._matchers_for_commands, capability, names)

    def is_restricted(self, capability: Capability) -> bool:
        return any(rule.restricts and rule.capability == capability for rule in self._rules)

    def hides(self, path: str) -> bool:
        return self._is_closed(Access("fs_read", path), self.restrictions_on("fs_read", path))

    def restricts_writing(self, path: str) -> bool:
        # What an ignore file lists is hidden already, and a build may make more of it.
        rules = [rule for rule in self.restrictions_on("fs_write", path) if rule.syntax != "gitignore"]
        return self._is_closed(Access("fs_write", path), rules)

    def protects(self, path: str) -> bool:
        if self.restricts_writing(path):
            return True
        return self._protected.is_obeyed(path) and self._judge_place(Access("fs_write", path), path) != ALLOW

    @cached_property
    def _matchers(self) -> list[tuple[Rule, Matcher]]:
        return [(rule, rule_matcher(rule, self.roots)) for rule in self._rules]

    @cached_property
    def _matchers_for_commands(self) -> list[tuple[Rule, Matcher]]:
        return [
            (rule, rule_matcher(for_commands(rule), self.roots) if rule.syntax == "gitignore" else covers)
            for rule, covers in self._matchers
        ]

    def _is_closed(self, access: Access, rules: list[Rule]) -> bool:
        is_denied = any(rule.effect == "deny" for rule in rules)
        return is_denied or (bool(rules) and by_answer(self._answers, access) != ALLOW)

    def _judge_place(self, access: Access, spelled: str) -> Judgement:
        path = access.subject
        restrictions = _restrictions(self._matchers, access.capability, (path, spelled))
        ruled = strictest(by_rule(rule, path) for rule in restrictions)
        if ruled.effect == "deny":
            return ruled
        if answered := by_answer(self._answers, access):
            return answered
        if ruled.effect == "ask":
            return ruled
        grants = [rule for rule, covers in self._matchers if rule.capability == access.capability and covers(path)]
        if any(not rule.from_kiro for rule in grants):
            return ALLOW
        if access.capability == "fs_write" and any(map(self._is_protected, {path, spelled})):
            return Judgement("unmatched", f"{path} is protected, since something would later execute or obey it")
        if grants:
            return ALLOW
        if not is_inside(path, self.roots):
            return Judgement("unmatched", f"{path} is outside the workspace")
        if access.capability == "fs_write" and not self._is_deliverable(path):
            return Judgement("unmatched", f"{path} is not among this step's deliverables")
        return ALLOW

    def _is_protected(self, path: str) -> bool:
        return self._protected.is_obeyed(path) or self._protected.is_git_state(path)

    def _is_deliverable(self, path: str) -> bool:
        return self._deliverables is None or is_inside(path, map(os.path.realpath, self._deliverables))


def _restrictions(matchers: list[tuple[Rule, Matcher]], capability: Capability, names: Sequence[str]) -> list[Rule]:
    return [
        rule
        for rule, covers in matchers
        if rule.restricts and rule.capability == capability and any(map(covers, names))
    ]
