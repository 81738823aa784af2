"""A recipe that compiles never meets an absent or ill-typed value, whatever fails, is skipped, retried or crashes."""

import random
import re
from collections import Counter
from types import SimpleNamespace

import pytest

from tests.durability.actor import Actor
from tests.durability.fate import Fate
from tests.durability.person import operate
from tests.support.random_language import nodes_in, random_wfc_recipe
from tests.support.rig import Rig
from wfc_compiler import ir
from wfc_compiler.analysis.pipeline import analyse_data
from wfc_compiler.analysis.readable import readable_at
from wfc_compiler.values import evaluate as expressions
from wfc_compiler.values.checking import Mismatch, check_value
from wfc_runtime.core import values
from wfc_runtime.testing.scenarios.clock import run_virtually

BATCH = 50
TEXT_KEYS = {"step": "prompt", "run": "stdin", "approval": "message"}


def daring_recipe(rng):
    """It reads all that the compiler lets it, and has no default that the compiler does not ask for."""
    recipe = random_wfc_recipe(rng)
    nodes = list(nodes_in(recipe["steps"]))

    def attempt(node, **change):
        before = dict(node)
        node.update(change)
        if analyse_data(recipe, dialect="wfc").errors:
            node.clear()
            node.update(before)

    for index, node in enumerate(nodes):
        if node["type"] == "step" and rng.random() < 0.5:
            node["artifacts"] = {rng.choice(["one", "two"]): "file"}
        # Under the same condition as an earlier node, more can be read without a default.
        earlier = [other["when"] for other in nodes[:index] if "when" in other]
        earlier += [f"({other['on']}) == 'left'" for other in nodes[:index] if "on" in other]
        if earlier and rng.random() < 0.5:
            attempt(node, when=rng.choice(["{}", "{}", "not ({})"]).format(rng.choice(earlier)))
        for key in node.keys() & {"when", "until", "on"}:
            attempt(node, **{key: re.sub(r' \?\? [\w"]+', "", node[key])})
    outline = analyse_data(recipe, dialect="wfc").outline
    for node in (node for node in nodes if node["type"] in TEXT_KEYS):
        readable = readable_at(outline, outline.named[node["id"]][0], "value")
        names = (found.name + " ?? 0" * bool(found.absent_when) for found in readable)
        node[TEXT_KEYS[node["type"]]] = " ".join([node["id"], *("{{" + name + "}}" for name in names)])
    return recipe


@pytest.fixture
def spy(monkeypatch):
    """Notes each kind of value that a run reads, and each that is of the wrong type or absent with no default."""
    seen, faults, look_up = Counter(), [], values._look_up

    def typed_look_up(run, reader, reference):
        value = look_up(run, reader, reference)
        seen[reference.name if isinstance(reference, ir.NodeValue) else type(reference).__name__] += 1
        try:
            check_value(run.plan.types.type_of(reference), value)
        except Mismatch as mismatch:
            faults.append(f"{reader.node} read {reference}: {mismatch}")
        return value

    def watched(function):
        def call(*arguments):
            try:
                return function(*arguments)
            except expressions.Absent as absent:
                faults.append(str(absent))
                raise

        return call

    monkeypatch.setattr(values, "_look_up", typed_look_up)
    spied = SimpleNamespace(evaluate=watched(expressions.evaluate), render=watched(expressions.render))
    monkeypatch.setattr(values, "expressions", spied)
    return seen, faults


async def play(seed, runs, folder):
    rng, fate = random.Random(seed), Fate(seed)
    recipe, actor = daring_recipe(rng), Actor(fate, rng, folder)
    crashes = {rng.randint(1, 60): rng.choice(["before", "after"]) for _ in range(rng.choice([0, 0, 2]))}
    with Rig(runs, folder, actor, crashes) as rig:
        actor.rig = rig
        await rig.start(recipe, dialect="wfc")
        await operate(rig, rng, fate, retries=True)


@pytest.mark.parametrize(
    "batch", [pytest.param(batch, marks=pytest.mark.sweep if batch else pytest.mark.slow) for batch in range(40)]
)
def test_what_compiles_finds_its_values(batch, spy, runs, tmp_path):
    seen, faults = spy
    for seed in range(batch * BATCH, (batch + 1) * BATCH):
        run_virtually(play(seed, runs, tmp_path))
        assert not faults, f"seed {seed}"
    assert {"Output", "Previous", "Artifact", "Item", "result", "exitCode", "items", "status", "comment"} <= set(seen)
