"""A watch: polls a handler until there is news."""

import hashlib
import json
import math
from typing import Any, Literal

from wfc_compiler import ir
from wfc_compiler.nodes.rows import Phase, Trigger
from wfc_runtime.core.events import Result
from wfc_runtime.core.nodes.leaf import LeafBehaviour, LeafExecution
from wfc_runtime.core.values import Unresolved, render
from wfc_runtime.messages import DEFAULT_POLL_SECONDS, Failed, Poll, Polled, Suspended

LATE_SECONDS = 5  # A timer that is later than this has been asleep, and may have missed news.
_TRIGGERS = {"idle": Trigger.QUIET, "new-activity": Trigger.ACTIVITY, "terminal-state": Trigger.TERMINAL}


class WatchExecution(LeafExecution, tag="watch"):
    config: dict[str, Any] | None = None  # With templates resolved.
    outcome: Literal["idle", "new-activity", "terminal-state"] | None = None  # Of its last poll,
    cursor: Any = None  # and what that poll left for the next.


class WatchBehaviour(LeafBehaviour[ir.Watch, WatchExecution]):
    execution_type = WatchExecution

    def take(self, result: Result) -> None:
        self.execution.answered = None
        match result:
            case Polled():
                self._take_poll(result)
            case Failed():
                self.execution.error = result.message
                self.region.fire(Trigger.FAILED)
            case Suspended():
                self.suspend(result)
            case _:
                super().take(result)

    # Guards.

    def idle_too_long(self) -> bool:
        return self.run.state.clock >= self._deadline()

    def overslept(self) -> bool:
        return self.run.state.clock > (self.execution.due or 0) + LATE_SECONDS

    # Actions.

    def start_poll(self) -> None:
        run, watch, execution = self.run, self.node, self.execution
        if execution.config is None:
            try:
                rendered = {key: render(run, execution, text) for key, text in watch.templates.items()}
            except Unresolved as error:
                self.fail(error)
                return
            execution.config = watch.data | rendered
            self._aim_at(rendered)
        poll = Poll(
            **self.begin_work(),
            handler=watch.handler,
            config=execution.config,
            cursor=self.recall().cursor,
        )
        run.changes.commands.append(poll)

    def set_next_poll(self, wait: float = 0) -> None:
        interval = self.node.data.get("pollIntervalSec", DEFAULT_POLL_SECONDS)
        self.region.set_deadline(min(self.run.state.clock + max(wait, interval), self._deadline()))

    def latch(self) -> None:
        self.remember().latched = True

    def time_out(self) -> None:
        self.latch()
        self.run.add_caveat(self.execution, "timed_out")
        self._set_output(json.dumps({"outcome": "idle-timeout", "idleTimeoutSec": self.node.idle_timeout}))

    def _aim_at(self, rendered: dict[str, str]) -> None:
        """Another config is another target, of which the old cursor and latch say nothing."""
        target = hashlib.sha256(json.dumps(rendered).encode()).hexdigest()
        kept = self.remember()
        if kept.target not in (None, target):
            kept.cursor, kept.latched = None, False
        kept.target = target

    def _deadline(self) -> float:
        return self.execution.started + (self.node.idle_timeout or math.inf)

    def _take_poll(self, poll: Polled) -> None:
        self.execution.outcome = poll.outcome
        self.remember().cursor = self.execution.cursor = poll.cursor
        self.run.state.label = self.run.state.label or poll.target
        if poll.outcome != "idle":
            self._set_output(poll.payload)
        self.region.fire(_TRIGGERS[poll.outcome])
        if poll.wait and self.region.at.phase is Phase.IDLE:
            self.set_next_poll(poll.wait)

    def _set_output(self, output: str) -> None:
        self.execution.output = output
        self.execution.output_line = self.run.log(self.execution, "output", output)
