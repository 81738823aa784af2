"""Tests a step's `completion` or a repeat's stop condition, which may take a look at a file."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from wfc_compiler import ir
from wfc_compiler.nodes.rows import Trigger
from wfc_runtime.core.events import CheckFile, FileChecked
from wfc_runtime.core.freshness import is_fresh
from wfc_runtime.core.log import FileJudged
from wfc_runtime.core.nodes.base import Behaviour, E, N
from wfc_runtime.core.values import Unresolved, evaluate, render, render_relative_path


class Latest(NamedTuple):
    """What `containsText` and `completionSignal` look at."""

    output: str | None
    signal: ir.Signal | None

    def has_text(self, condition: ir.Condition) -> bool:
        return condition.text is not None and self.output is not None and condition.text in self.output

    def has_signal(self, condition: ir.Condition) -> bool:
        return condition.signal is not None and self.signal == condition.signal


class ConditionBehaviour(Behaviour[N, E], ABC):
    @abstractmethod
    def latest(self) -> Latest: ...

    def holds(self, condition: ir.Condition) -> bool:
        """Whether any field but `file`, which needs a look outside, matches."""
        run, execution = self.run, self.execution
        if condition.expression is not None:
            return bool(evaluate(run, execution, condition.expression))
        if condition.terminal is not None:
            return run.recall_for(execution, condition.terminal).latched
        if condition.contains is not None:
            return condition.contains.text in render(run, execution, (condition.contains.reference,))
        latest = self.latest()
        return latest.has_text(condition) or latest.has_signal(condition)

    def is_news(self, check: FileChecked) -> bool:
        """Whether the file matches, and is not left from before."""
        run = self.run
        return check.verdict.matched and (run.settings.accept_stale_files or is_fresh(run, self.execution, check))

    def take_verdict(self, check: FileChecked, *, is_news: bool) -> None:
        condition = ir.condition_of(self.node)
        verdict = self.remember().verdict = check.verdict
        judged = FileJudged(verdict.path, verdict.value, verdict.matched, stale=verdict.matched and not is_news)
        self.run.log(self.execution, "echo", "", judged)
        if verdict.problem and check.changed:  # A file that is not there yet is no news.
            self.run.log(self.execution, "note", str(verdict))
        if is_news or (condition and self.holds(condition)):
            self.region.fire(Trigger.MATCHED)
        elif verdict.matched and self.region.takes(Trigger.STALE):
            self.region.fire(Trigger.STALE)
        else:
            # Only a loop can pause on a stale file; for a step's `completion` it is simply no match.
            self.region.fire(Trigger.UNMATCHED)

    def conclude(self, *, matched: bool) -> None:
        self.region.post(Trigger.MATCHED if matched else Trigger.UNMATCHED, first=True)

    # Actions.

    def start_check(self) -> None:
        condition = ir.condition_of(self.node)
        try:
            if condition is None:
                self.conclude(matched=False)
            elif condition.file is None:
                self.conclude(matched=self.holds(condition))
            else:
                self.run.changes.commands.append(self._check(condition.file))
        except Unresolved as error:
            self.fail(error)

    def _check(self, file: ir.FileCheck) -> CheckFile:
        path = render_relative_path(self.run, self.execution, file.path)
        return CheckFile(**self.begin_work(), path=path, keys=file.keys, any_of=file.any_of)
