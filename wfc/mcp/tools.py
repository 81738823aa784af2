"""The tools. Each method's docstring and annotations are what the model reads."""

import asyncio
import contextlib
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec.structs import replace
from pydantic import Field

from wfc.mcp import results
from wfc.mcp.provenance import Provenance
from wfc.presentation import highlights, listing, transcript, tree, wording
from wfc.presentation.changes import stat_lines
from wfc.presentation.rerun import rerun_lines
from wfc_compiler.analysis.pipeline import Analysis, analyse
from wfc_compiler.diagnostics.report import render_text
from wfc_compiler.errors import Refusal
from wfc_compiler.machine.plan import make_plan
from wfc_compiler.recipe_format import json_schema
from wfc_compiler.syntax.source import Source
from wfc_compiler.values.types import as_text
from wfc_runtime.agents.agent_file import read_agent_file
from wfc_runtime.agents.agent_set import AgentSet
from wfc_runtime.agents.catalog import BUNDLED_AGENTS, load_catalog
from wfc_runtime.agents.confinement import why_it_will_ask
from wfc_runtime.core.events import PauseRun, Reply, Resume, Retry
from wfc_runtime.core.loaded_plan import LoadedPlan
from wfc_runtime.core.log import StatusChanged
from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.engine.requests import AnyControl, Revise
from wfc_runtime.permissions.sources import workspace_rules
from wfc_runtime.service.diff import diff
from wfc_runtime.service.going_back import require_at_rest
from wfc_runtime.service.launch import Options, Target, find_target, prepare_run
from wfc_runtime.service.rerun.relaunch import RerunRequest, relaunch_of
from wfc_runtime.service.rerun.service import plan_rerun
from wfc_runtime.service.runs import Runs
from wfc_runtime.service.view import RunView
from wfc_runtime.store.store import Listing
from wfc_runtime.workspace.discovery import find_recipe, list_recipes
from wfc_runtime.workspace.project import Project
from wfc_runtime.workspace.roots import confine

RunId = Annotated[str, Field(description="A run's id.")]
Node = Annotated[str, Field(description="A node's id. Leave it out if only one can be meant.")]
Part = Annotated[str, Field(description="A node's id. ID#2.1 is one iteration, and ID#2.1@3 one attempt.")]
Recipe = Annotated[str, Field(description="A name from list_recipes, or a recipe's or plan's file in the workspace.")]
Inline = Annotated[str, Field(description="A whole recipe, as YAML or JSON, in place of `recipe`.")]
Inputs = Annotated[dict[str, Any], Field(description="A value for each of the recipe's inputs.")]
Offset = Annotated[int, Field(ge=0, description="The `next_offset` of the part before.")]

NOTES_SHOWN = 15


class Tools:
    def __init__(self, runs: Runs, project: Project, options: Options) -> None:
        """`options` are the person's flags. No tool can add to them."""
        self._runs, self._roots, self._options = runs, project.roots, options
        self._provenance = Provenance(project)
        self._told: dict[str, int] = defaultdict(int)  # How much of each run's log `wait_for_workflow` has covered.

    async def list_recipes(self) -> str:
        """List the recipes that can be run by name, with the inputs that each needs."""
        listed = []
        for found in list_recipes(self._project()):
            about: dict[str, object] = {"error": "not valid; validate_workflow says why"}
            if recipe := found.analysis.recipe:
                inputs = recipe.write().get("inputs", {})  # Each with its hint, or its type if it has one.
                about = {"description": results.clip(recipe.description, results.EXCERPT), "inputs": inputs}
            listed.append({"name": found.name, "origin": found.origin, **about})
        return results.dump(recipes=listed)

    async def list_agents(self) -> str:
        """List the agents that a recipe's steps can name."""
        project, about = self._project(), {}
        for name, entry in load_catalog(project.workspace, project.config).entries.items():
            program = "A program, not a model: the prompt is its input, and exit code 0 signals success."
            described = entry.problem or (read_agent_file(entry.path).description if entry.path else program)
            about[name] = results.clip(described, results.EXCERPT)
        return results.dump(agents=about)

    async def authoring_guide(self) -> str:
        """Read this before writing a recipe: the whole format on one page, and what makes a recipe good."""
        path = BUNDLED_AGENTS / "wf-workflow-creator.md"
        prompt = read_agent_file(path).prompt
        return f"{prompt[prompt.index('## ') :]}\n\n{(Path(__file__).parent / 'example.md').read_text('utf-8')}"

    async def recipe_schema(self) -> str:
        """The JSON Schema of recipes. It is long; authoring_guide is usually enough."""
        return msgspec.json.encode(json_schema("wfc")).decode()

    async def validate_workflow(self, recipe: Recipe = "", text: Inline = "") -> str:
        """Check a recipe without running anything. Each diagnostic has its place and a way to fix it."""
        project = self._project()
        if _is_inline(recipe, text):
            analysis = _analyse(text, project)
        else:
            analysis = find_recipe(project, self._inside(recipe), fall_back=False).analysis
        diagnostics = results.clip(render_text(analysis.diagnostics), results.PAGE)
        return results.dump(valid=analysis.recipe is not None, diagnostics=diagnostics or None)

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
        self._provenance.require_same_settings()
        project = self._project()
        target = self._target(project, recipe, text)
        record = await prepare_run(target, project, replace(self._options, inputs=_as_texts(inputs), label=label))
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
        self._provenance.require_same_settings()
        project, old = self._project(), require_at_rest(self._runs, self._view(run).id)
        if not (recipe or text):  # Its file is judged anew, since it may have been edited.
            launch = old.run.settings.launch
            recipe = (launch.recipe or "") if launch else old.run.plan.recipe.name
        named = self._target(project, recipe, text) if recipe or text else None
        given = replace(self._options, inputs=_as_texts(inputs), worktree=worktree)
        request = RerunRequest(named, from_node or None, given, project.workspace)
        target, _, options = relaunch_of(old, request)
        # What a person granted the old run was for that run. This one has the rules, roots and limits of any other.
        flags = self._options.choices
        choices = replace(options.choices, allow=flags.allow, allow_all=flags.allow_all, on_ask=flags.on_ask)
        record = await prepare_run(target, project, replace(options, choices=choices, limits=self._options.limits))
        planned = await plan_rerun(self._runs, old, record, request)
        preview = rerun_lines(planned.preview, "name the first as from_node")
        if dry_run:
            return results.dump(preview=preview)
        return self._started(await planned.start(detach=True), target, record, preview=preview)

    async def list_runs(
        self,
        recipe: Annotated[str, Field(description="Only this recipe's runs.")] = "",
        search: Annotated[str, Field(description="Words in a run's inputs or label.")] = "",
    ) -> str:
        """List this workspace's runs: first those that wait for a person, with why, and then the newest."""
        found = self._runs.listing(recipe=recipe or None, search=search)
        own = listing.by_urgency(run for run in found if run.workspace == self._roots[0])
        return results.dump(runs=results.first(map(results.listed, own)) or "none")

    async def recipe_stats(
        self, recipe: Annotated[str, Field(description="The `recipe` that list_runs gives.")]
    ) -> str:
        """How this workspace's past runs of a recipe ended, and each step's failures, rounds, seconds and cost."""
        found = self._runs.statistics(recipe, workspace=self._roots[0])
        return results.dump(**msgspec.to_builtins(found[0])) if found else results.dump(runs=0)

    async def inspect_workflow(self, run: RunId, node: Part = "") -> str:
        """Where a run stands: each node's status, time and cost, what the run waits for, and the files that it wrote.

        With `node`, only that node: what is in it, its iterations or items, and its attempts.
        """
        view = self._view(run, history=True, files=not node)
        if not node:
            items = {str(loop.ref): results.iterations(loop) for loop in highlights.item_lists(view)}
            return results.dump(**results.standing(view), nodes=results.tree(highlights.overview(view)), items=items)
        ref, found = tree.select(view, node)
        return results.dump(
            nodes=results.tree(tree.shown(tree.inside(view, found, ref), ref)),
            result=results.clip(wording.result(found), results.PAGE) or None,
            comment=results.clip(found.comment, results.MESSAGE) or None,
            error=results.clip(found.error, results.MESSAGE),
            iterations=results.iterations(found),
            attempts=results.attempts(tree.attempts(view, found)),
        )

    async def wait_for_workflow(
        self, run: RunId, seconds: Annotated[float, Field(ge=0, le=3600, description="The longest to wait.")] = 45
    ) -> str:
        """Wait until a step sends a note or asks something, or the run pauses or ends. Each note is given once."""
        run_id = self._view(run).id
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
        return results.dump(**results.standing(self._view(run_id)), notes=notes[-NOTES_SHOWN:], earlier_notes=earlier)

    async def read_output(self, run: RunId, node: Part, offset: Offset = 0) -> str:
        """A node's output in full, a part at a time."""
        view = self._view(run, history=True)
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
        view = self._view(run, history=True)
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
        view = self._view(run)
        found, why_unreadable = await diff(self._runs, view.id, node or None), self._read_judge()
        patches, notes = [], list(found.notes)
        for file in found.files:
            paths = (Path(self._roots[0], path) for path in (file.path, file.old_path) if path)
            if reason := next(filter(None, map(why_unreadable, paths)), None):
                notes.append(f"{file.path} is not shown: {reason}")
            else:
                patches.append(file.patch)
        text = "\n".join([*stat_lines(found), "", "".join(patches)])
        return results.page(text, offset, notes=results.first(notes))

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
        keep: Annotated[Literal["", "workspace", "copy"], Field(description="Whose side of a conflict to keep.")] = "",
    ) -> str:
        """Go on with a paused run."""
        return await self._send(run, Resume(node or None, extend or None, complete_loop, keep=keep or None))

    async def cancel_workflow(self, run: RunId) -> str:
        """End all of a run's processes now. Files that it changed stay changed."""
        await self._runs.cancel(self._view(run).id, "through a chat (MCP)")
        return results.dump(**results.standing(self._view(run)))

    async def retry_workflow(self, run: RunId, node: Annotated[str, Field(description="Only this one.")] = "") -> str:
        """Try the unsuccessful work of a failed or aborted run again. Completed work stays, and so do files."""
        return await self._send(run, Retry(node or None))

    async def update_workflow(
        self, run: RunId, text: Annotated[str, Field(description="YAML or JSON with one key, `steps`.")]
    ) -> str:
        """Replace a run's top-level nodes that have not started. A paused run stays paused."""
        self._provenance.require_same_settings()
        await self._send(run, Revise(_file_name(text), text, vetted=False, trusted=self._options.trust))
        return await self.inspect_workflow(run)

    async def _send(self, run: str, control: AnyControl) -> str:
        run_id = await self._runs.send(self._view(run).id, control, detach=True)
        return results.dump(**results.standing(self._runs.view(run_id)))

    def _target(self, project: Project, recipe: str, text: str) -> Target:
        if _is_inline(recipe, text):
            return Target(LoadedPlan(make_plan(_analyse(text, project).require())), vetted=False)
        return self._provenance.judge(find_target(project, self._inside(recipe)))

    def _started(self, run_id: str, target: Target, record: StoredRun, **more: object) -> str:
        notes = list(target.notes)
        if warning := why_it_will_ask(msgspec.json.decode(record.crew, type=AgentSet), target.program.recipe):
            notes.append(warning)
        return results.dump(run=run_id, status="running", notes=notes + self._runs.view(run_id).notes, **more)

    def _project(self) -> Project:
        return Project(Path(self._roots[0]), self._roots[1:], self._why_unreadable)

    def _why_unreadable(self, path: Path) -> str | None:
        """What a recipe brings in is judged as the model's own read, unless a person's recipe already named it."""
        return None if path in self._provenance.named_files else self._read_judge()(path)

    def _read_judge(self) -> Callable[[Path], str | None]:
        choices, rules = self._options.choices, tuple(workspace_rules(Path(self._roots[0])))
        agents = AgentSet(rules=rules).allowing(choices.allow, choices.allow_all)
        return agents.authors_policy(None, self._roots).why_unreadable

    def _inside(self, recipe: str) -> str:
        """Diagnostics quote the file, so it must be one that the chat may read. A name passes as a path would."""
        confine(recipe, self._roots)
        return recipe

    def _view(self, run: str, *, history: bool = False, files: bool = False) -> RunView:
        view = self._runs.view(run, history=history, old_outputs=False, files=files)
        if self._roots[0] not in (view.project, view.workspace):
            raise Refusal(f"the run {view.id} belongs to another workspace", code="not_permitted")
        return view


def _as_texts(inputs: dict[str, Any]) -> dict[str, str]:
    return {name: as_text(value) for name, value in inputs.items()}


def _is_inline(recipe: str, text: str) -> bool:
    if bool(recipe) == bool(text):
        raise Refusal("give either `recipe` or `text`", code="usage")
    return bool(text)


def _analyse(text: str, project: Project) -> Analysis:
    return analyse(Source.of(_file_name(text), text), project.context)


def _file_name(text: str) -> str:
    return "text.wfc.json" if re.match(r'\s*\{\s*"', text) else "text.wfc.yaml"
