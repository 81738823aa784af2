"""Hypothesis strategies for recipes, as plain data."""

import copy
import json
from itertools import count

from hypothesis import strategies as st

from tests.support.recipes import parallel, recipe, repeat, sequence, step, stop_file, watch

# Ids that look like state names, triggers, paths and references.
ID_FORMS = ("n{}", "n{}:after", "a_b.{}", "steps.{}", "é 中/{}", 'q"{}')
CONDITIONS = st.sampled_from([{"containsText": "DONE"}, {"completionSignal": "success"}, stop_file()])
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=6,
)


@st.composite
def recipes(draw, max_nodes=10, max_depth=4, min_children=0):
    """A valid recipe with any node types, policies and conditions. Its prompts hold no references."""
    numbers, form, watches = count(), draw(st.sampled_from(ID_FORMS)), []

    def node(depth, in_parallel):
        number = next(numbers)
        id = form.format(number)
        containers = ["sequence", "repeat", "parallel"] if depth < max_depth and number < max_nodes else []
        kind = draw(st.sampled_from(["step", *containers, "step", "watch"]))
        if kind == "step":
            interactive = not in_parallel and draw(st.integers(0, 4)) == 4
            return step(id, **({"completion": draw(CONDITIONS)} if interactive else {}))
        if kind == "watch":
            watches.append(id)
            return watch(id, **draw(st.sampled_from([{}, {"idleTimeoutSec": 600}])))
        size = draw(st.sampled_from([2, 1, 3, 2, min_children]))
        children = [node(depth + 1, in_parallel or kind == "parallel") for _ in range(size)]
        if kind == "sequence":
            return sequence(id, *children)
        if kind == "parallel":
            return parallel(id, draw(st.sampled_from(["all", "allSettled", "any"])), *children)
        stops = st.sampled_from([{}, *({"stopWhen": f"{name}.terminal"} for name in watches)])
        stop = draw(stops | CONDITIONS.map(lambda condition: {"stopCondition": condition}))
        at_cap = draw(st.sampled_from(["continue", "abort", "pause"]))
        return repeat(id, *children, times=draw(st.integers(1, 3)), at_cap=at_cap, **stop)

    return recipe(*(node(1, False) for _ in range(draw(st.integers(1, 3)))))


def nodes_of(data):
    """Every node of a recipe's data, in declaration order."""
    for child in data.get("steps", data.get("branches", [])):
        yield child
        yield from nodes_of(child)


def slots_of(data):
    for key in list(data) if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ():
        yield data, key
        yield from slots_of(data[key])


_KEYS = "type Type id input args config handler url prRef stopWhen stopCondition fileCheck value inputs artifacts x-a"
_NEAR = [0, 1, 9, 10, 30, 1000, 1001, 3.0, 2.5, -1, True, None, "", "3", [], {}, [[]], ["a"], {"a": "b"}, {"a": 1}]
_WORDS = ["step", "watch", "repeat", "include", "github-pr", "other", "any", "pause", "error", "a.terminal", "{{a}}"]


@st.composite
def damaged_recipes(draw):
    """A recipe with a few values replaced, removed or added. It may still be valid."""
    data = json.loads(json.dumps(draw(recipes(max_nodes=3))))  # Nothing in it is shared.
    values = (st.sampled_from(_NEAR + _WORDS) | JSON_VALUES).map(copy.deepcopy)
    for _ in range(draw(st.integers(1, 2))):
        holder, key = draw(st.sampled_from([*slots_of(data)]))
        action = draw(st.sampled_from(["replace", "remove", "add"]))
        if action == "remove":
            del holder[key]
        else:
            adding = action == "add" and isinstance(holder, dict)
            holder[draw(st.sampled_from(_KEYS.split())) if adding else key] = draw(values)
    return data
