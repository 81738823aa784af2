"""The tools that read runs. Each method's docstring and annotations are what the model reads."""

import asyncio
import contextlib
from collections import defaultdict
from pathlib import Path
from typing import Annotated

import msgspec
from pydantic import Field

from wfc.mcp import results
from wfc.mcp.arguments import Offset, Part, RunId
from wfc.mcp.scope import Scope
from wfc.presentation import listing, node_wording, transcript, tree, wording
from wfc.presentation.changes import stat_lines
from wfc_compiler.errors import Refusal
from wfc_runtime.core.log import StatusChanged
from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.service.diff import diff
from wfc_runtime.store.listing import Listing

NOTES_SHOWN = 15


class Following:
    def __init__(self, scope: Scope) -> None:
        self._scope, self._runs = scope, scope.runs
        self._told: dict[str, int] = defaultdict(int)  # How much of each run's log `wait_for_workflow` has covered.

    async def list_runs(
        self,
        recipe: Annotated[str, Field(description="Only this recipe's runs.")] = "",
        search: Annotated[str, Field(description="Words in a run's inputs or label.")] = "",
    ) -> str:
        """List this workspace's runs: first those that wait for a person, with why, and then the newest."""
        found = self._runs.listing(recipe=recipe or None, search=search)
        own = listing.by_urgency(run for run in found if run.workspace == self._scope.workspace)
        return results.dump(runs=results.first(map(results.listed, own)) or "none")

    async def recipe_stats(
        self, recipe: Annotated[str, Field(description="The `recipe` that list_runs gives.")]
    ) -> str:
        """How this workspace's past runs of a recipe ended, and each step's failures, rounds, seconds and cost."""
        found = self._runs.statistics(recipe, workspace=self._scope.workspace)
        return results.dump(**msgspec.to_builtins(found[0])) if found else results.dump(runs=0)

    async def inspect_workflow(self, run: RunId, node: Part = "") -> str:
        """Where a run stands: each node's status, time and cost, what the run waits for, and the files that it wrote.

        With `node`, only that node: what is in it, its iterations or items, and its attempts.
        """
        view = self._scope.view(run, history=True, files=not node)
        if not node:
            return results.whole_run(view)
        ref, found = tree.select(view, node)
        return results.dump(
            nodes=results.tree(tree.shown(tree.inside(view, found, ref), ref)),
            result=results.clip(node_wording.result(found), results.PAGE) or None,
            comment=results.clip(found.comment, results.MESSAGE) or None,
            error=results.clip(found.error, results.MESSAGE),
            iterations=results.iterations(found),
            attempts=results.attempts(tree.attempts(view, found)),
        )

    async def wait_for_workflow(
        self, run: RunId, seconds: Annotated[float, Field(ge=0, le=3600, description="The longest to wait.")] = 45
    ) -> str:
        """Wait until a step sends a note or asks something, or the run pauses or ends. Each note is given once."""
        run_id = self._scope.view(run).id
        seen, news = self._told[run_id], []

        def has_news(now: Listing) -> bool:
            nonlocal seen
            if now.lines > seen:
                for line in self._runs.log(run_id, start=seen, end=now.lines):
                    if line.kind == "note" or line.event == StatusChanged("paused"):
                        news.append(line)
                seen = now.lines
            return bool(news) or now.status != "running"

        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._runs.wait(run_id, has_news)
        self._told[run_id] = seen
        notes = [f"{wording.speaker(n)}: {results.clip(n.text, results.EXCERPT)}" for n in news if n.kind == "note"]
        earlier = max(len(notes) - NOTES_SHOWN, 0) or None
        return results.dump(
            **results.standing(self._scope.view(run_id)), notes=notes[-NOTES_SHOWN:], earlier_notes=earlier
        )

    async def read_output(self, run: RunId, node: Part, offset: Offset = 0) -> str:
        """A node's output in full, a part at a time."""
        view = self._scope.view(run, history=True)
        _, found = tree.select(view, node)
        if (output := self._runs.output(view.id, found.ref)) is None:
            raise Refusal(f"{found.ref} has no output; inspect_workflow lists the nodes", code="unknown_node")
        return results.page(output, offset)

    async def read_transcript(
        self,
        run: RunId,
        node: Part,
        iterations: Annotated[list[int], Field(description="Of each loop around it; by default the latest.")] = [],  # noqa: B006
        offset: Offset = 0,
    ) -> str:
        """A node's prompt, messages, tool calls with their results, edits and output, a part at a time."""
        view = self._scope.view(run, history=True)
        _, found = tree.select(view, str(NodeRef(node, tuple(iterations))))
        lines = self._runs.transcript(view.id, found.ref)
        return results.page(transcript.as_text(lines), offset)

    async def diff(
        self,
        run: RunId,
        node: Annotated[str, Field(description="Only what this node did: ID, or ID#2.1 for one iteration.")] = "",
        offset: Offset = 0,
    ) -> str:
        """What a run changed in its files, as a list and then as a patch, a part at a time."""
        view = self._scope.view(run)
        found, why_unreadable = await diff(self._runs, view.id, node or None), self._scope.read_policy().why_unreadable
        patches, notes = [], list(found.notes)
        for file in found.files:
            paths = (Path(self._scope.workspace, path) for path in (file.path, file.old_path) if path)
            if reason := next(filter(None, map(why_unreadable, paths)), None):
                notes.append(f"{file.path} is not shown: {reason}")
            else:
                patches.append(file.patch)
        text = "\n".join([*stat_lines(found), "", "".join(patches)])
        return results.page(text, offset, notes=results.first(notes))
