"""Where a policy meets the person following the run."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from wfc_runtime.messages import Access, Answer, Failed, Suspended
from wfc_runtime.permissions.answers import covers
from wfc_runtime.permissions.hook_runner import check_tool_call
from wfc_runtime.permissions.judgement import Judgement
from wfc_runtime.permissions.policy import Policy
from wfc_runtime.ports import WorkContext


class Allowed(Struct, frozen=True):
    confined: bool = False  # It may run only in the sandbox.


class Refused(Struct, frozen=True):
    reason: str  # In words for the model.


Decision = Allowed | Refused | Suspended


class Gate:
    """Decides one piece of work's requests, and remembers the answers given while it runs.

    `confine` says whether a sandbox will hold a command that no rule bears on.
    """

    def __init__(self, policy: Policy, context: WorkContext, confine: Callable[[Access], bool] | None = None) -> None:
        self.policy, self._context, self._confine = policy, context, confine

    async def decide(self, *accesses: Access, inputs: Mapping[str, Any] = {}, confinable: bool = True) -> Decision:
        """Decide one tool call, which may need several things. `inputs` are its arguments, for hooks to see."""
        judgements = [await self._judge(access) for access in accesses]
        # Nobody is asked about one file of an edit that another file rules out.
        if denied := next((each for each in judgements if each.effect == "deny"), None):
            return Refused(denied.reason)
        for access in map(self.policy.canonical, accesses):
            if objection := await check_tool_call(self.policy.hooks, access, inputs, self._context):
                return Refused(objection)
        confined = False
        for access, judgement in zip(accesses, judgements, strict=True):
            if judgement.effect == "unmatched" and confinable and self._can_confine(access):
                confined = True
            elif judgement.effect != "allow" and (stopped := await self._ask(access, judgement)):
                return stopped
        await self._spend(accesses)
        return Allowed(confined)

    async def admit(self, command: str) -> Failed | Suspended | None:
        """None if the program may start; otherwise what the work should return."""
        decision = await self.decide_program(command)
        return None if isinstance(decision, Allowed) else decision

    async def decide_program(self, command: str) -> Allowed | Failed | Suspended:
        decision = await self.decide(Access("shell", command))
        if isinstance(decision, Refused):
            return Failed(f"permission to run `{command}` was denied: {decision.reason}")
        return decision

    def remember(self, answer: Answer) -> None:
        """For the rest of this piece of work."""
        self.policy = self.policy.with_answers((*self.policy.answers, answer))

    def _can_confine(self, access: Access) -> bool:
        return access.capability == "shell" and self._confine is not None and self._confine(access)

    async def _judge(self, access: Access) -> Judgement:
        return await asyncio.to_thread(self.policy.judge, access, harmless=self._confine is None)

    async def _ask(self, access: Access, judgement: Judgement) -> Refused | Suspended | None:
        shown = replace(self.policy.canonical(access), prefixes=judgement.prefixes)
        if self.policy.never_asks:
            await self._context.note_refusal(shown, judgement.reason)
            return Refused(f"{judgement.reason}, and nobody can be asked during this run")
        if not any(covers(answer, shown) for answer in self.policy.answers):
            answer = await self._context.ask(shown)
            if answer is None:
                return Suspended("permission", f"needs permission for {shown}", shown)
            self.remember(answer)
        # Even after a yes, a path may also lead somewhere else, which that answer did not cover.
        judgement = await self._judge(access)
        return None if judgement.effect == "allow" else Refused(judgement.reason)

    async def _spend(self, accesses: tuple[Access, ...]) -> None:
        """An answer for a single call is gone for good before that call is made."""
        needed = [self.policy.canonical(access) for access in accesses]
        for answer in self.policy.answers:
            if answer.is_single_use and any(covers(answer, access) for access in needed):
                await self._context.spend(answer)
                self.policy = self.policy.with_answers(tuple(each for each in self.policy.answers if each != answer))
