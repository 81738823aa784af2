"""The tools that start and control runs. Each method's docstring and annotations are what the model reads."""

from typing import Annotated, Any

import msgspec
from msgspec.structs import replace
from pydantic import Field

from wfc.mcp import results
from wfc.mcp.arguments import Inline, Inputs, Node, Recipe, RunId
from wfc.mcp.scope import Scope, inline_name
from wfc.presentation.rerun import rerun_lines
from wfc_compiler.values.types import as_text
from wfc_runtime.agents.agent_set import AgentSet
from wfc_runtime.agents.confinement import why_it_will_ask
from wfc_runtime.core.events import PauseRun, Reply, Resume, Retry
from wfc_runtime.core.state import Side
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.engine.requests import AnyControl, Revise
from wfc_runtime.service.going_back import require_at_rest
from wfc_runtime.service.launch import Target, prepare_run
from wfc_runtime.service.rerun.relaunch import RerunRequest, relaunch_of
from wfc_runtime.service.rerun.service import plan_rerun


class Steering:
    def __init__(self, scope: Scope) -> None:
        self._scope, self._runs = scope, scope.runs

    async def run_workflow(
        self,
        recipe: Recipe = "",
        text: Inline = "",
        inputs: Inputs = {},  # noqa: B006
        label: Annotated[str, Field(description="What to call the run in lists.")] = "",
    ) -> str:
        """Start a run and return at once. It goes on in the background, even after this chat ends.

        Follow it with wait_for_workflow. Programs named by a recipe that you wrote wait for the user's permission.
        """
        self._scope.provenance.require_same_settings()
        target = self._scope.target(recipe, text)
        options = replace(self._scope.options, inputs=_as_texts(inputs), label=label)
        record = await prepare_run(target, self._scope.project(), options)
        return self._started(await self._runs.start(record, detach=True), target, record)

    async def rerun(
        self,
        run: RunId,
        recipe: Recipe = "",
        text: Inline = "",
        from_node: Annotated[str, Field(description="Run this node again even if it is the same: ID or ID#2.1.")] = "",
        inputs: Annotated[dict[str, Any], Field(description="Only those that are to differ.")] = {},  # noqa: B006
        worktree: Annotated[bool, Field(description="Work in a new folder, and leave this one as it is.")] = False,
        dry_run: Annotated[bool, Field(description="Only say what it would reuse, redo and do to the files.")] = False,
    ) -> str:
        """Start a new run that reuses an old one's work, up to the first step that would now differ.

        The files go back to how they were before that step. By default it reads the old run's recipe as it is now.
        """
        self._scope.provenance.require_same_settings()
        project, old = self._scope.project(), require_at_rest(self._runs, self._scope.view(run).id)
        if not (recipe or text):  # Its file is judged anew, since it may have been edited.
            launch = old.run.settings.launch
            recipe = (launch.recipe or "") if launch else old.run.plan.recipe.name
        named = self._scope.target(recipe, text) if recipe or text else None
        given = replace(self._scope.options, inputs=_as_texts(inputs), worktree=worktree)
        request = RerunRequest(named, from_node or None, given, project.workspace)
        target, _, options = relaunch_of(old, request)
        # What a person granted the old run was for that run. This one has the rules, roots and limits of any other.
        flags = self._scope.options.choices
        choices = replace(options.choices, allow=flags.allow, allow_all=flags.allow_all, on_ask=flags.on_ask)
        record = await prepare_run(
            target, project, replace(options, choices=choices, limits=self._scope.options.limits)
        )
        planned = await plan_rerun(self._runs, old, record, request)
        preview = rerun_lines(planned.preview, "name the first as from_node")
        if dry_run:
            return results.dump(preview=preview)
        return self._started(await planned.start(detach=True), target, record, preview=preview)

    async def send_message(
        self,
        run: RunId,
        text: Annotated[str, Field(min_length=1)],
        node: Node = "",
        question: Annotated[int, Field(ge=0, description="The `question` of the pause that this answers.")] = 0,
        turn: Annotated[int, Field(ge=0, description="Its `turn`, if you do not give `question`.")] = 0,
    ) -> str:
        """Answer a step's question, or give a running step guidance for its next turn."""
        return await self._send(run, Reply(text, node or None, turn or None, question or None))

    async def pause_workflow(self, run: RunId) -> str:
        """Let running turns finish, and start nothing more."""
        return await self._send(run, PauseRun())

    async def resume_workflow(
        self,
        run: RunId,
        node: Node = "",
        extend: Annotated[int, Field(ge=0, le=1000, description="More iterations for a loop at its cap.")] = 0,
        complete_loop: Annotated[bool, Field(description="Go on past a paused loop.")] = False,
        keep: Annotated[Side | None, Field(description="Whose side of a conflict to keep.")] = None,
    ) -> str:
        """Go on with a paused run."""
        return await self._send(run, Resume(node or None, extend or None, complete_loop, keep=keep))

    async def cancel_workflow(self, run: RunId) -> str:
        """End all of a run's processes now. Files that it changed stay changed."""
        await self._runs.cancel(self._scope.view(run).id, "through a chat (MCP)")
        return results.dump(**results.standing(self._scope.view(run)))

    async def retry_workflow(self, run: RunId, node: Annotated[str, Field(description="Only this one.")] = "") -> str:
        """Try the unsuccessful work of a failed or aborted run again. Completed work stays, and so do files."""
        return await self._send(run, Retry(node or None))

    async def update_workflow(
        self, run: RunId, text: Annotated[str, Field(description="YAML or JSON with one key, `steps`.")]
    ) -> str:
        """Replace a run's top-level nodes that have not started. A paused run stays paused."""
        self._scope.provenance.require_same_settings()
        await self._send(run, Revise(inline_name(text), text, vetted=False, trusted=self._scope.options.trust))
        return results.whole_run(self._scope.view(run, history=True, files=True))

    async def _send(self, run: str, control: AnyControl) -> str:
        run_id = await self._runs.send(self._scope.view(run).id, control, detach=True)
        return results.dump(**results.standing(self._runs.view(run_id)))

    def _started(self, run_id: str, target: Target, record: StoredRun, **more: object) -> str:
        notes = list(target.notes)
        if warning := why_it_will_ask(msgspec.json.decode(record.agents, type=AgentSet), target.plan.recipe):
            notes.append(warning)
        return results.dump(run=run_id, status="running", notes=notes + self._runs.view(run_id).notes, **more)


def _as_texts(inputs: dict[str, Any]) -> dict[str, str]:
    return {name: as_text(value) for name, value in inputs.items()}
