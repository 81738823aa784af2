"""The half of the control API that only reads. It needs nothing that drives a run, so it is quick to import."""

import asyncio
import contextlib
import shlex
from collections.abc import Callable
from typing import Self

from wfc_compiler import ir
from wfc_compiler.errors import Refusal
from wfc_runtime.core.node_ref import NodeRef, parse_ref
from wfc_runtime.core.nodes.step import StepExecution
from wfc_runtime.core.state import FINAL, Execution, Line
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.messages import LogKind
from wfc_runtime.service.node_view import LEAF_TYPES
from wfc_runtime.service.run_files import RunFiles
from wfc_runtime.service.statistics import RecipeStats, by_recipe
from wfc_runtime.service.view import RunView, describe
from wfc_runtime.store.listing import Listing
from wfc_runtime.store.locations import default_location
from wfc_runtime.store.statistics import node_sums
from wfc_runtime.store.store import Store

WAIT_POLL_SECONDS = 0.2


class RunReader:
    """The runs in one database. `run` is always an id or a unique prefix; what cannot be done raises `Refusal`."""

    def __init__(self, db: str | None = None) -> None:
        self.store = Store(db)
        # What a command needs in order to find this database.
        self.flags = "" if db in (None, default_location()) else f" --db {shlex.quote(self.store.database.name)}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.store.close()

    def listing(
        self, limit: int | None = None, *, recipe: str | None = None, search: str = "", unfinished: bool = False
    ) -> list[Listing]:
        return self.store.listing(limit, recipe=recipe, search=search, unfinished=unfinished)

    def statistics(self, recipe: str | None = None, workspace: str | None = None) -> list[RecipeStats]:
        with self.store.transaction() as connection:
            sums = node_sums(connection, LEAF_TYPES, recipe, workspace)
        return by_recipe((run for run in self.listing(recipe=recipe) if workspace in (None, run.workspace)), sums)

    def headline(self, run: str) -> Listing:
        """Cheap enough to poll: its `status` or `lines` differs whenever the run's view or log does."""
        for listing in self.store.listing(run_id=self.store.find(run)):
            return listing
        raise Refusal(f"the run {run} has been deleted", code="unknown_run")

    def view(self, run: str, *, history: bool = False, old_outputs: bool = True, files: bool = False) -> RunView:
        """`history` adds every earlier iteration and attempt, and with `old_outputs` what each of them said.

        `files` looks for changed files even if the run has not rested.
        """
        record, executions = self.store.load(self.store.find(run), history=history, old_outputs=old_outputs)
        state, settings = record.run.state, record.run.settings
        if state.status == "running" and self.store.is_abandoned(record.id, record.epoch, record.parked_at):
            state.status, state.interrupted = "paused", True
        if files and settings.checkpoints and state.files is None and state.status not in FINAL:
            with contextlib.suppress(Refusal):  # They are on another machine.
                state.files = RunFiles(self.store.load(record.id, outputs=False, timeline=True)[0]).summary()
        view = describe(record, executions if history else None, self.flags)
        if self.store.lacks_worker(record):
            kind, flag = (
                ("repository", f"--repo URL{self.flags}, with the URL of {settings.remote.repository}")
                if settings.remote
                else ("workspace", f"--workspace {shlex.quote(record.home)}{self.flags}")
            )
            view.notes.append(f"No worker serves this run's {kind}, so it waits. To start one: wfc worker {flag}")
        return view

    def overview(self, run: str, *, files: bool = False) -> RunView:
        """What a screen needs: every execution, for the totals, but only the outputs of the current iterations."""
        return self.view(run, history=True, old_outputs=False, files=files)

    def log(
        self,
        run: str,
        node: str | None = None,
        *,
        verbose: bool = False,
        start: int = 0,
        end: int | None = None,
        last: int | None = None,
    ) -> list[Line]:
        """From line `start` to before `end`, or the `last` so many of those.

        `node` is an id or `ID#2.1@3`, and a container stands for all in it. `verbose` adds the adapters' own chatter.
        """
        record = self.load(run)
        plan = record.run.plan
        ref = None if node is None else parse_ref(node, plan.nodes)
        nodes = None
        if ref is not None:
            plan.check_node(ref.id)
            # A container's attempts are not numbered as those of the nodes in it are.
            inside = ir.descendants(plan.nodes[ref.id]) if ref.attempt is None else ()
            nodes = [ref.id, *(each.id for each in inside)]
        return self.store.lines(
            record,
            nodes=nodes,
            iterations=ref.iterations if ref else (),
            attempt=ref.attempt if ref else None,
            without=_hidden(verbose),
            start=start,
            end=end,
            last=last,
        )

    def transcript(self, run: str, ref: NodeRef, *, verbose: bool = False, last: int | None = None) -> list[Line]:
        """One execution's own lines. With `last`, its prompt and the last so many."""
        record = self.load(run)
        if not (execution := self._execution(record, ref)):
            return []
        lines = self.store.lines_of(record, execution, without=_hidden(verbose), last=last)
        prompt = execution.prompt_line if isinstance(execution, StepExecution) else None
        if prompt is not None and lines and prompt < lines[0].number:
            return [*self.store.lines(record, start=prompt, end=prompt + 1), *lines]
        return lines

    def output(self, run: str, ref: NodeRef) -> str | None:
        execution = self._execution(self.load(run), ref)
        return execution.output if execution else None

    async def wait(self, run: str, until: Callable[[Listing], bool] | None = None) -> Listing:
        """Wait until the run pauses or ends, whoever drives it; or for what `until` accepts."""
        while not (until or _is_at_rest)(listing := self.headline(run)):
            await asyncio.sleep(WAIT_POLL_SECONDS)
        return listing

    def load(self, run: str) -> StoredRun:
        """Without its outputs."""
        return self.store.load(self.store.find(run), outputs=False)[0]

    def _execution(self, record: StoredRun, ref: NodeRef) -> Execution | None:
        record.run.plan.check_node(ref.id)
        return self.store.execution(record, ref.id, ref.iterations, ref.attempt)


def _hidden(verbose: bool) -> tuple[LogKind, ...]:
    return () if verbose else ("debug",)


def _is_at_rest(listing: Listing) -> bool:
    return listing.status != "running"
