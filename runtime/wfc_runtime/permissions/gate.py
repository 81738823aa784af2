"""Where a policy meets the person following the run."""

from msgspec.structs import replace

from wfc_runtime.messages import Access, Answer, Failed, Suspended
from wfc_runtime.permissions.policy import Policy
from wfc_runtime.ports import WorkContext


class Gate:
    """Decides one piece of work's requests, and remembers the answers given while it runs."""

    def __init__(self, policy: Policy, context: WorkContext) -> None:
        self.policy, self._context = policy, context

    async def decide(self, access: Access) -> bool | Suspended:
        effect = self.policy.judge(access)
        if effect != "ask":
            return effect == "allow"
        shown = self.policy.canonical(access)
        if any(answer.access == shown for answer in self.policy.answers):
            return False  # It also leads somewhere else, which that answer did not cover.
        allowed = await self._context.ask(shown)
        if allowed is None:
            return Suspended("permission", f"needs permission for {shown}", shown)
        self.policy = _answered(self.policy, Answer(shown, allowed))
        return self.policy.judge(access) == "allow"

    async def admit(self, command: str) -> Failed | Suspended | None:
        """None if the program may start; otherwise what the work should return."""
        decision = await self.decide(Access("shell", command))
        if isinstance(decision, Suspended):
            return decision
        return None if decision else Failed(f"permission to run `{command}` was denied")


def _answered(policy: Policy, answer: Answer) -> Policy:
    ceiling = policy.ceiling and _answered(policy.ceiling, answer)
    return replace(policy, answers=(*policy.answers, answer), ceiling=ceiling)
