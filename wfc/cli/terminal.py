"""A person at a terminal: shows them the run as a live tree, and puts its questions to them."""

import asyncio
import contextlib
import os
import select
import sys
import termios
from pathlib import Path
from typing import Literal

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from wfc.cli.answer_keys import choices_for
from wfc.cli.output import print_note
from wfc.presentation import run_text, wording
from wfc.presentation.changes import LISTED_AT_MOST, stat_lines
from wfc_compiler.errors import Refusal
from wfc_compiler.text import inert, one_line
from wfc_runtime.agents.user_settings import save_rule
from wfc_runtime.core.events import Approve, Permit, Reply
from wfc_runtime.engine.subscriptions import Update
from wfc_runtime.messages import Access, Answer
from wfc_runtime.service.diff import diff
from wfc_runtime.service.runs import Runs
from wfc_runtime.service.view import PauseDiff, PauseView, RunView
from wfc_runtime.system.signals import first_of

FRAME_SECONDS = 0.1
CLOCK_SECONDS = 1.0


class Terminal:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs
        self._run_id = ""
        self._live = Live(console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False)
        self._changed = asyncio.Event()
        self._asking = asyncio.Lock()
        self._passed_over: list[object] = []  # Questions that the person has left for later.
        runs.subscribe(self._on_update)
        if sys.stdin.isatty():
            runs.ask_with(self._ask_access)

    async def follow(self, run_id: str) -> None:
        """Until the run rests with no question left that the person wants to answer."""
        self._run_id = run_id
        try:
            while True:
                self._changed.clear()
                view = self._runs.view(run_id)
                if pause := next(filter(self._is_question, view.pauses), None):
                    await self._settle(pause)
                elif self._runs.is_driving(run_id):
                    self._draw(view)
                    await first_of(self._next_frame(), self._runs.rest(run_id))
                else:
                    return
        finally:
            with contextlib.suppress(OSError):  # The terminal has hung up.
                self._live.stop()

    def _on_update(self, update: Update) -> None:
        self._run_id = update.run.id
        for line in update.events:
            if line.kind == "status":
                self._changed.set()
            elif line.kind == "note":
                with contextlib.suppress(OSError):
                    self._live.console.print(
                        Text.assemble((wording.speaker(line), "dim"), " ", one_line(line.text, 500))
                    )

    async def _next_frame(self) -> None:
        await asyncio.sleep(FRAME_SECONDS)
        await first_of(self._changed.wait(), asyncio.sleep(CLOCK_SECONDS - FRAME_SECONDS))

    def _draw(self, view: RunView) -> None:
        if self._asking.locked():
            return
        # A tree taller than the screen is shown from just above where the work is.
        room = max(self._live.console.height - 3, 1)
        active = next((i for i, node in enumerate(view.nodes) if node.status == "running" and node.is_leaf), 0)
        first = max(0, min(active - room // 3, len(view.nodes) - room))
        lines = [run_text.heading(view), *run_text.tree(view.nodes[first : first + room])]
        for line in lines:
            line.no_wrap, line.overflow = True, "ellipsis"
        self._live.update(Group(*lines), refresh=True)
        self._live.start(refresh=True)

    def _is_question(self, pause: PauseView) -> bool:
        left = pause in self._passed_over or (pause.node, pause.access) in self._passed_over
        return pause.reason in ("need_input", "permission", "approval") and sys.stdin.isatty() and not left

    async def _settle(self, pause: PauseView) -> None:
        controls: list[Reply | Permit | Approve] = []

        async def ask() -> None:
            if pause.access:
                if given := await self._ask_access(str(pause.node), pause.access):
                    answer, always = given
                    verdict: Literal["allow", "deny"] = "allow" if answer.allowed else "deny"
                    permit = Permit(verdict, str(pause.ref), always, question=pause.question, scope=answer.scope)
                    return controls.append(permit)
            elif pause.reason == "approval":
                if approval := await self._ask_approval(pause):
                    return controls.append(approval)
            elif text := await self._ask(f"{pause.ref} asks:", pause.message, "Your reply (Enter to leave it paused)"):
                return controls.append(Reply(text, str(pause.ref), question=pause.question))
            return self._passed_over.append(pause)

        async def answered_elsewhere() -> None:
            while pause in self._runs.view(self._run_id).pauses:
                await asyncio.sleep(CLOCK_SECONDS)

        await first_of(ask(), answered_elsewhere())
        for control in controls:
            try:
                await self._runs.send(self._run_id, control)
            except Refusal as refusal:
                self._live.console.print(Text(inert(str(refusal)), "red"))

    async def _ask_approval(self, pause: PauseView) -> Approve | None:
        choices = {str(number): choice for number, choice in enumerate(pause.choices, 1)}
        ways = [f"{key}: {one_line(choice)}" for key, choice in choices.items()] or ["y: approve"]
        hint = "   ".join([*ways, "n: reject", "Enter: decide later"])
        question = pause.message
        if pause.diff:
            question += f"\n\n{await self._changed_files(pause.diff)}"
        while answer := (await self._ask(f"{pause.ref} needs your approval:", question, hint)).lower():
            if answer in (*(choices or ("y", "yes")), "n", "no"):
                return Approve(answer not in ("n", "no"), str(pause.ref), choices.get(answer), question=pause.question)
        return None

    async def _changed_files(self, about: PauseDiff) -> str:
        try:
            found = await diff(self._runs, self._run_id, about.node, detail="lines")
        except Refusal as refusal:
            return str(refusal)
        if not found.files:
            return "No file changed."
        *files, total = stat_lines(found)
        return "\n".join([*files[:LISTED_AT_MOST], total, f"To see the changes: {about.command}"])

    async def _ask_access(self, node: str, access: Access) -> tuple[Answer, bool] | None:
        choices = choices_for(access)
        request = "\n".join(filter(None, (str(access), access.arguments, access.diff)))
        hint = "".join(f"{key}: {inert(choice.label)}\n" for key, choice in choices.items()) + "Enter: decide later"
        while typed := (await self._ask(f"{node} asks for permission:", request, hint)).lower():
            if choice := choices.get({"yes": "y", "no": "n"}.get(typed, typed)):
                if choice.save:
                    save_rule(access, Path(self._runs.view(self._run_id).project), choice.answer.scope)
                return choice.answer, choice.always
        self._passed_over.append((node, access))
        return None

    async def _ask(self, title: str, question: str, hint: str) -> str:
        async with self._asking:
            self._live.stop()
            console = self._live.console
            termios.tcflush(sys.stdin, termios.TCIFLUSH)  # Keys pressed earlier are no answer to this.
            console.print(
                Text.assemble(
                    (one_line(title), "bold yellow"), f"\n  │ {run_text.block(question)}\n", (hint, "dim"), "\n> "
                ),
                end="",
            )
            try:
                return await _read_answer()
            except asyncio.CancelledError:  # By Ctrl-C, or an answer from elsewhere.
                print_note("")
                raise


async def _read_answer() -> str:
    """A line, or all the lines of a paste."""
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, typed.set)
    try:
        await typed.wait()
    finally:
        loop.remove_reader(sys.stdin)
    data = b""
    while select.select([sys.stdin], [], [], 0.02)[0] and (chunk := os.read(sys.stdin.fileno(), 65536)):
        data += chunk
    return data.decode(errors="replace").strip()
