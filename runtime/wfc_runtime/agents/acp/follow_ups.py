"""What a model is sent back for once it has answered: a result that it forgot, or a stop file that it botched."""

import asyncio
import os
from collections.abc import Callable

from wfc_runtime.agents.acp import wording
from wfc_runtime.agents.agent_spec import AgentSpec
from wfc_runtime.agents.step_tools.base import ToolContext
from wfc_runtime.messages import StopFile
from wfc_runtime.workspace.stop_files import changed_at, mistake_in

REMINDERS = 2


class FollowUps:
    def __init__(self, spec: AgentSpec, step: ToolContext, has_touched: Callable[[str], bool]) -> None:
        """Make this before the turn's text is sent. `has_touched` says whether a tool call has named a file."""
        self._spec, self._step, self._has_touched = spec, step, has_touched
        self._reminders = 0
        files = [ending.file for ending in step.turn.endings if ending.file]
        # What an attempt that was cut short wrote is this turn's too.
        self._unchecked = [(file, None if step.turn.again else changed_at(file.path)) for file in files]

    @property
    def lacks_result(self) -> bool:
        """A step that fails or asks a question owes none yet."""
        step = self._step
        return step.turn.result_type is not None and step.result is None and not step.is_unfinished

    async def next(self) -> str | None:
        if self._step.is_unfinished:
            return None
        if self.lacks_result and self._reminders < REMINDERS:
            self._reminders += 1
            return wording.reminder(self._spec)
        mistakes = await asyncio.to_thread(self._mistakes) if self._unchecked else []
        return wording.mending(mistakes) if mistakes else None

    def _mistakes(self) -> list[tuple[StopFile, str]]:
        """Each file is looked at once, so its writer has one turn to mend it."""
        files, self._unchecked = self._unchecked, []
        written = [file for file, before in files if changed_at(file.path) != before and self._is_writer(file)]
        roots = self._step.context.site.roots
        return [(file, mistake) for file in written if (mistake := mistake_in(file, roots))]

    def _is_writer(self, file: StopFile) -> bool:
        """A step in another branch may have written it meanwhile."""
        name = os.path.basename(file.path)
        return name in self._step.turn.task or self._has_touched(name)
