"""Judges a command line.

A rule that restricts looks at all that the line may do. A rule that allows needs certainty, so its patterns admit only
a plain line, and only if each command in it has one.
"""

import itertools
import os
from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace
from wcmatch import glob

from wfc_compiler.text import one_line
from wfc_runtime.messages import Access, Answer, Capability
from wfc_runtime.permissions import shell
from wfc_runtime.permissions.answers import by_answer
from wfc_runtime.permissions.files import FileJudge
from wfc_runtime.permissions.harmless import only_looks
from wfc_runtime.permissions.judgement import ALLOW, Judgement, by_rule, strictest
from wfc_runtime.permissions.path_patterns import is_inside
from wfc_runtime.permissions.prefixes import command_prefix
from wfc_runtime.permissions.rules import FILE_CAPABILITIES, Rule
from wfc_runtime.permissions.text_patterns import covers_text, excludes, names_exactly

MAX_GLOB_MATCHES = 1000
_NOT_UNDERSTOOD = Judgement(
    "deny", "this line could not be parsed, so the rules cannot be checked; write it more plainly, or in several calls"
)


class LineJudge:
    def __init__(
        self, rules: Sequence[Rule], answers: Sequence[Answer], files: FileJudge, tools: Collection[Capability]
    ) -> None:
        self._restrictions = [rule for rule in rules if rule.capability == "shell" and rule.restricts]
        self._grants = [rule for rule in rules if rule.capability == "shell" and not rule.restricts]
        self._answers, self._files, self._tools = answers, files, tools

    def judge(self, text: str, *, harmless: bool) -> Judgement:
        """With `harmless`, a few commands that only look need no rule."""
        is_restricted = self._restrictions or any(map(self._files.is_restricted, FILE_CAPABILITIES))
        allows_all = any(rule.covers_all for rule in self._grants)
        access = Access("shell", text)
        if allows_all and not is_restricted:
            return by_answer(self._answers, access) or ALLOW
        line = shell.parse(text)
        ruled = strictest(self._restrictions_on(text, line))
        if ruled.effect == "deny":
            return ruled
        if answered := by_answer(self._answers, access):
            return answered
        if ruled.effect == "ask" or any(names_exactly(rule, text.strip()) for rule in self._grants):
            return ruled
        if not line.understood and (allows_all or self._restrictions):
            return _NOT_UNDERSTOOD
        if allows_all:
            return strictest(map(self._judge_unknown_file, line.files))
        return self._judge_by_patterns(line, harmless)

    def _restrictions_on(self, text: str, line: shell.Line) -> Iterator[Judgement]:
        for rule in self._restrictions:
            # A pattern may span commands, as `curl * | sh` does. Only such a pattern is matched with the whole line.
            spanning = replace(rule, match=tuple(each for each in rule.match or () if _spans_commands(rule, each)))
            if rule.covers_all or covers_text(spanning, text.strip()):
                yield by_rule(rule, "this line")
            for command in line.commands:
                if covers_text(rule, command.text) and not (command.respells and excludes(rule, command.respells)):
                    yield by_rule(rule, f"`{one_line(command.respells or command.text)}`")
        for use in dict.fromkeys(line.files):
            if self._files.is_restricted(use.capability):
                for path in self._paths_of(use):
                    yield from self._restrictions_on_file(use, path)

    def _restrictions_on_file(self, use: shell.FileUse, path: str) -> Iterator[Judgement]:
        spelled, places = self._files.places(path)
        if not use.redirected and use.capability == "fs_read" and not os.path.exists(spelled):
            return  # It is no file, but the value of an option.
        verb = "reading" if use.capability == "fs_read" else "writing"
        for rule in self._files.restrictions_on(use.capability, spelled, *places):
            # To deny all writes is how Kiro's agents give up their file tools, while their commands still work.
            if use.redirected or not rule.covers_all:
                yield by_rule(rule, f"{verb} {spelled}")

    def _paths_of(self, use: shell.FileUse) -> list[str]:
        if use.path is None:
            return []
        if not use.expands:
            return [use.path]
        matches = glob.iglob(use.path, flags=glob.BRACE, root_dir=self._files.roots[0], limit=0)
        return [use.path, *itertools.islice(matches, MAX_GLOB_MATCHES)]

    def _judge_unknown_file(self, use: shell.FileUse) -> Judgement:
        if use.path is not None or not use.redirected or not self._files.is_restricted(use.capability):
            return ALLOW
        return Judgement(
            "deny",
            f"some files are closed to this step, and which file `{one_line(use.written)}` is cannot be told before "
            "the line runs; spell out its path, and that of any folder that the line changes to",
        )

    def _judge_by_patterns(self, line: shell.Line, harmless: bool) -> Judgement:
        commands = [command for command in line.commands if not command.implied]
        if not line.plain or not commands:
            return Judgement("unmatched", "no rule allows this line")
        for use in line.files:
            if use.redirected and not self._may_use(use):
                return Judgement("unmatched", f"no rule allows this line to use `{one_line(use.written)}`")
        answered = self._answered_commands()
        lacking = [
            command
            for command in commands
            if not (
                command.words in answered
                or any(covers_text(rule, command.text) for rule in self._grants)
                or self._stays_inside(command)
                or (harmless and only_looks(command, self._files))
            )
        ]
        if not lacking:
            return ALLOW
        prefixes = dict.fromkeys(map(command_prefix, lacking))
        offered = () if None in prefixes else tuple(filter(None, prefixes))
        return Judgement("unmatched", f"no rule allows `{one_line(lacking[0].text)}`", offered)

    def _may_use(self, use: shell.FileUse) -> bool:
        if use.path is None or use.capability not in self._tools:
            return False
        return self._files.judge(Access(use.capability, use.path)) == ALLOW

    def _answered_commands(self) -> set[tuple[str, ...]]:
        """A command that was allowed on its own is allowed in a longer line too."""
        answered = set()
        for answer in self._answers:
            if answer.allowed and answer.access.capability == "shell" and not answer.is_single_use:
                line = shell.parse(answer.access.subject)
                commands = [command.words for command in line.commands if not command.implied]
                if line.plain and len(commands) == 1:
                    answered.update(commands)
        return answered

    def _stays_inside(self, command: shell.Command) -> bool:
        """Whether it is a `cd` to a folder inside the roots."""
        if command.words[0] != "cd" or len(command.words) != 2 or command.expands or command.words[1][:1] in "-~":
            return False
        for folder in command.folders:
            if folder is None:
                return False
            _, places = self._files.places(os.path.join(folder, command.words[1]))
            if not all(is_inside(place, self._files.roots) for place in places):
                return False
        return True


def _spans_commands(rule: Rule, pattern: str) -> bool:
    operators = ("\\|", "&", ";", ">", "<") if rule.syntax == "regex" else "|&;<>"
    return any(operator in pattern for operator in operators)
