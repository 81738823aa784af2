"""The keys that answer a request for permission at a terminal."""

from msgspec import Struct

from wfc_runtime.messages import Access, Answer


class Choice(Struct, frozen=True):
    label: str
    answer: Answer
    always: bool = False
    save: bool = False


def choices_for(access: Access) -> dict[str, Choice]:
    same, once, prefix = Answer(access, True), Answer(access, True, "once"), Answer(access, True, "prefix")
    choices = {"y": Choice(f"yes to {same.coverage()}", same)}
    if not same.is_single_use:
        choices["o"] = Choice(f"yes to {once.coverage()}", once)
        choices["a"] = Choice(f"yes to {same.coverage(always=True)}", same, always=True)
    if access.prefixes:
        choices["p"] = Choice(f"yes to {prefix.coverage()}", prefix)
    # A rule cannot name arguments or a diff, so what is saved for such a request is its prefix.
    if access.capability in ("mcp", "fs_write") and access.prefixes:
        choices["s"] = Choice("as p, and save it as a rule", prefix, save=True)
    else:
        choices["s"] = Choice("as a, and save it as a rule", same, always=True, save=True)
    return choices | {"n": Choice("no", Answer(access, False))}
