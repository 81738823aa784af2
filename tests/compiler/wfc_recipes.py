"""Small `.wfc` recipes, for the tests of that dialect."""

from tests.support.analysis import analysed, reported
from tests.support.recipes import recipe, step

STRINGS = {"type": "array", "items": "string"}
REVIEW = step(
    "review", result={"verdict": {"enum": ["approved", "changes", "unsure"]}, "notes": "string", "files": STRINGS}
)
APPROVED, CHANGES = (f'review.result.verdict == "{word}"' for word in ("approved", "changes"))


def node(type, id, **fields):
    return {"type": type, "id": id, **{key.rstrip("_"): value for key, value in fields.items()}}


def command(id, **fields):
    return node("run", id, **{"command": "true"} | fields)


def each(*steps, id="each", items=("x", "y"), as_="item", **fields):
    written = items if isinstance(items, str) else list(items)
    return node("forEach", id, **{"items": written, "as": as_, "maxItems": 5, "steps": list(steps)} | fields)


def by_verdict(id="s", default=None, **cases):
    others = {} if default is None else {"default": default}
    return node("switch", id, on="review.result.verdict", cases=cases, **others)


def attempt(*steps, **fields):
    return node("try", "t", steps=list(steps), **fields)


def found_in(*nodes, **fields):
    """The code and the marked text of each diagnostic, for `nodes` after a review."""
    return reported(recipe(REVIEW, *nodes, **fields), name="r.wfc.json")


def analysis_of(*nodes, **fields):
    return analysed(recipe(REVIEW, *nodes, **fields), name="r.wfc.json")
