"""How much the explorer takes on."""

from wfc_compiler.errors import Refusal

MAX_MOVES = 50_000


class TooLarge(Refusal):
    def __init__(self, recipe: str = "the recipe") -> None:
        super().__init__(
            f"{recipe} has too many cases to explore: over {MAX_MOVES:,} moves. Deeply nested parallels, long "
            "written lists, and many values that all decide something later multiply them",
            code="too_large",
        )
