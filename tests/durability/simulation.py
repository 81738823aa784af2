"""One seed: a random recipe, outcomes, timings, controls and crashes, judged by the interpreter."""

import functools
import itertools
import json
import random
from collections import Counter

from tests.durability.actor import Actor
from tests.durability.copier import Copier, reaches_the_workspace
from tests.durability.fate import Fate
from tests.durability.judge import judge, judge_changes
from tests.durability.person import operate
from tests.support.random_language import Generator, nodes_in, random_wfc_recipe, values
from tests.support.random_recipes import random_recipe
from tests.support.recipes import step
from tests.support.rig import Rig
from wfc_runtime.store.deletion import delete_runs

BUDGETS = [{}, {}, {}, {"max_turns": 3}, {"max_time": 5}, {"max_cost": 0.5}]


async def simulate(seed, runs, folder, dialect="kiro"):
    """Returns a count of what happened, so that a test can tell that the seeds reach everything."""
    rng, fate = random.Random(seed), Fate(seed)
    # A retry clears a watch's latch, which the interpreter would have to guess at.
    retries = rng.random() < 0.4
    is_wfc = dialect == "wfc"
    recipe = random_wfc_recipe(rng, folder, isolate=True) if is_wfc else random_recipe(rng, latches=not retries)
    actor = actor_for(recipe, fate, rng, folder)
    crashes = random_crashes(rng)
    with Rig(runs, folder, actor, crashes, recorder=functools.partial(Copier, rng) if is_wfc else None) as rig:
        actor.rig = rig
        await rig.start(recipe, dialect=dialect, max_parallel=rng.choice([1, 2, 8]), **rng.choice(BUDGETS))
        await operate(rig, rng, fate, retries, _reviser(rig, rng, dialect))
        interpreter = judge(rig, actor)
    record, _ = runs.store.load(rig.id, timeline=True)
    if is_wfc:
        judge_changes(interpreter, {key for key, at in actor.folders.items() if reaches_the_workspace(at, record)})
    delete_runs(runs.store, [rig.id])
    seen = Counter(type(control).__name__ for control in rig.accepted) + Counter(rig.phases)
    seen["crash"] = sum(number <= rig.commits for number in crashes)
    return seen + Counter([f"run {record.run.state.status}"])


def actor_for(recipe, fate, rng, folder):
    """An earlier run has left each of the recipe's stop files, with a verdict that would end its loop."""
    actor, nodes = Actor(fate, rng, folder), list(nodes_in(recipe["steps"]))
    for node in nodes:
        if check := node.get("stopCondition", {}).get("fileCheck"):
            (folder / check["path"]).write_text(json.dumps({"ok": True}))
    # Of two steps that run at once, nothing can tell which wrote a file.
    actor.stashes = all(node["type"] != "parallel" for node in nodes)
    return actor


def random_crashes(rng):
    return {rng.randint(1, 60): rng.choice(["before", "after"]) for _ in range(rng.choice([0, 0, 2, 6]))}


def _reviser(rig, rng, dialect):
    generator = Generator(rng, itertools.count(100))

    def new_steps():
        if dialect == "wfc":
            return generator.chain(1, values(rig.recipe["steps"][:1]))
        return [step(name, name) for name in (f"n{next(generator.numbers)}" for _ in range(rng.randint(0, 2)))]

    return new_steps
