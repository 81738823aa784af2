"""What a model needs permission for when it revises a run."""

from wfc_compiler.errors import Refusal
from wfc_runtime.messages import Access

REVISING = Access("mcp", "wfc/update_workflow")


class NeedsPermission(Refusal):
    """The revision is valid, and was not made."""

    def __init__(self, changes: tuple[str, ...]) -> None:
        why = f"it {', and '.join(changes)}" if changes else "a rule says so"
        super().__init__(f"this revision needs a person's permission, since {why}", code="not_permitted")
        self.changes = changes
