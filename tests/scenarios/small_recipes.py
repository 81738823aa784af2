"""Seeded random recipes that use every kind of node, condition and reference."""

import itertools
import random

from tests.support.recipes import parallel, recipe, repeat, sequence, step, stop_file, watch
from wfc_compiler.analysis.pipeline import analyse_data
from wfc_compiler.machine.plan import make_plan
from wfc_runtime.core.loaded_plan import LoadedPlan


def loaded_plan(data, dialect="kiro"):
    return LoadedPlan(make_plan(analyse_data(data, dialect=dialect).require()))


def random_recipe(seed, leaves, caps=(1, 2, 3), awkward=False):
    """`awkward` adds empty containers and shared stop files."""
    chance = random.Random(seed)
    while True:
        data = _Maker(chance, caps, awkward).recipe(leaves)
        if analyse_data(data).recipe:
            return data


class _Maker:
    def __init__(self, chance, caps, awkward):
        self.chance, self.caps, self.awkward = chance, caps, awkward
        self.numbers = itertools.count()
        self.made, self.watches, self.loops = [], [], []

    def recipe(self, leaves):
        nodes = self.nodes(leaves, [], depth=0, beside=False)
        for loop in self.loops:  # A watch may be named from anywhere.
            if self.watches and self.chance.random() < 0.3:
                loop.pop("stopCondition", None)
                loop["stopWhen"] = f"{self.chance.choice(self.watches)}.terminal"
        return recipe(*nodes)

    def nodes(self, leaves, readable, depth, beside, apart=False):
        nodes, first = [], len(self.made)
        while leaves:
            size = self.chance.randint(1, leaves - (apart and not nodes and leaves > 1))
            leaves -= size
            nodes.append(self.node(size, readable if apart else readable + self.made[first:], depth + 1, beside))
        return nodes

    def node(self, leaves, readable, depth, beside):
        pick, name, first = self.chance.choice, f"n{next(self.numbers)}", len(self.made)
        if self.awkward and self.chance.random() < 0.08:
            leaves = 0
        elif depth > 4 or (leaves == 1 and self.chance.random() < 0.7):
            return self.leaf(name, readable, beside)
        kind = pick(["repeat", "repeat", "parallel", "parallel", "sequence"])
        if kind == "parallel":
            join = pick(["all", "allSettled", "any", "any"])
            return parallel(name, join, *self.nodes(leaves, readable, depth, beside=True, apart=True))
        body = self.nodes(leaves, readable, depth, beside)
        if kind == "sequence":
            return sequence(name, *body)
        outputs = [text for text in readable + self.made[first:] if text.endswith("output}}")]
        until = pick([{}, {"stopCondition": self.condition(name)}, {"stopCondition": self.condition(name)}])
        if outputs and self.chance.random() < 0.25:
            until = {"stopWhen": f"{pick(outputs)} contains OK"}
        at_cap = pick(["abort", "continue", "continue", "pause"])
        self.loops.append(repeat(name, *body, times=pick(self.caps), at_cap=at_cap, **until))
        return self.loops[-1]

    def leaf(self, name, readable, beside):
        roll = self.chance.random
        if roll() < 0.2:
            self.watches.append(name)
            self.made.append(f"{{{{{name}.output}}}}")
            return watch(name, **({"idleTimeoutSec": 9000} if roll() < 0.5 else {}))
        node = step(name, " ".join(["work", *self.chance.sample(readable, min(len(readable), int(roll() * 3)))]))
        if roll() < 0.15:
            node["captureOutput"] = False
        else:
            self.made.append(f"{{{{{name}.output}}}}")
        if roll() < 0.2:
            node["artifacts"] = {(artifact := self.chance.choice("xy")): f"{name}.md"}
            self.made.append(f"{{{{artifacts.{artifact}}}}}")
        if not beside and roll() < 0.2:
            node["completion"] = self.condition(name)
        return node

    def condition(self, name):
        pick = self.chance.choice
        file = stop_file("shared.json", pick("ab"), pick([True, "yes"])) if self.awkward else stop_file(f"{name}.json")
        signal = {"completionSignal": pick(["success", "success", "error", "need_input"])}
        return pick([{"containsText": "OK"}, signal, file, {"containsText": "OK"} | signal, file | signal])
