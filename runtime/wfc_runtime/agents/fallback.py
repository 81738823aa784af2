"""Goes on with another back end when one is out of quota."""

import time
from collections.abc import Awaitable, Callable, Sequence

from msgspec.structs import replace

from wfc_runtime.agents.acp.bookmark import Bookmark
from wfc_runtime.agents.agent_spec import AgentSpec
from wfc_runtime.messages import Finished, Suspended, Turn, TurnResult, Usage
from wfc_runtime.ports import WorkContext

RECHECK_SECONDS = 900  # How long a back end is passed over, if it did not say when its quota comes back.


class Fallbacks:
    """Remembers, while a process drives the run, which back ends are spent, so that each step need not find out."""

    def __init__(self) -> None:
        self._spent_until: dict[tuple[str, str | None], float] = {}  # By back end and model, since quotas often are.

    def in_order(self, spec: AgentSpec, model: str | None, current: str | None = None) -> list[AgentSpec]:
        """The agent on each back end: the spent ones last, and of the others first the one that has the session."""
        now = time.time()

        def rank(each: AgentSpec) -> tuple[bool, bool]:
            return self._spent_until.get(_key(each, model), 0) > now, each.backend.name != current

        return sorted(spec.on_each_backend(), key=rank)

    async def take_turn(
        self, spec: AgentSpec, turn: Turn, context: WorkContext, attempt: Callable[[AgentSpec], Awaitable[TurnResult]]
    ) -> TurnResult:
        """If every back end is spent, the step waits for the first to come back."""
        current = Bookmark.read(turn.session).backend if turn.session else None
        spent: list[Suspended] = []
        for candidate in self.in_order(spec, turn.model, current):
            if spent:
                context.log("note", f"{spent[-1].message}\ngoing on with {candidate.backend.name}")
            result = await attempt(candidate)
            if not (isinstance(result, Suspended) and _is_passed_over(result, is_stand_in=candidate is not spec)):
                return _with_work_of([*spent, result], result, spec)
            self._spent_until[_key(candidate, turn.model)] = result.until or time.time() + RECHECK_SECONDS
            spent.append(result)
        soonest = min(spent, key=lambda each: each.until or float("inf"))
        return _with_work_of(spent, replace(soonest, message="\n".join(each.message for each in spent)), spec)


def _is_passed_over(result: Suspended, *, is_stand_in: bool) -> bool:
    """A stand-in that needs a login must not hold up a step that would have gone on by itself."""
    return result.out_of_quota or (is_stand_in and result.reason == "provider" and result.until is None)


def _with_work_of(attempts: Sequence[TurnResult], result: TurnResult, spec: AgentSpec) -> TurnResult:
    if isinstance(result, Finished | Suspended):
        names = tuple(name for each in attempts if isinstance(each, Finished | Suspended) for name in each.backends)
        result = replace(result, backends=names, fell_back=any(name != spec.backend.name for name in names))
    return replace(result, usage=_total(attempts))


def _key(spec: AgentSpec, model: str | None) -> tuple[str, str | None]:
    return spec.backend.name, spec.model_for(model)


def _total(results: Sequence[TurnResult]) -> Usage | None:
    """A turn that was turned away before it used a token cost nothing, whether or not its back end gives prices."""
    used = [result.usage for result in results[:-1] if result.usage and result.usage.tokens]
    used += [results[-1].usage] if results[-1].usage else []
    return sum(used, Usage()) if used else None
