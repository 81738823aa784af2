"""Hypothesis strategies for recipes, as plain data."""

import copy
import json
import random
import re

from hypothesis import strategies as st

from tests.support.random_recipes import random_recipe

# Ids that look like state names, triggers, paths and references.
ID_FORMS = ("n{}", "n{}:after", "a_b.{}", "steps.{}", "é 中/{}", 'q"{}')
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=6,
)


@st.composite
def recipes(draw):
    """One of the random recipes, with awkward ids."""
    text = json.dumps(random_recipe(random.Random(draw(st.integers(0, 2**32)))))
    form = draw(st.sampled_from(ID_FORMS))
    return json.loads(
        re.sub(r"\bn(\d+)", lambda id: json.dumps(form.format(id[1]))[1:-1], text.replace("{{", "{{steps."))
    )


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
    data = draw(recipes().filter(lambda data: 0 < len([*nodes_of(data)]) <= 6))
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
