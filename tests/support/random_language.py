"""Valid `.wfc` recipes from a seed, with every construct of the language in and around every other."""

import itertools
import json
from pathlib import Path

from tests.support.recipes import (
    approval,
    command,
    for_each,
    parallel,
    recipe,
    repeat,
    sequence,
    step,
    switch,
    try_,
    watch,
)

RESULT = {"ok": "boolean", "way": {"enum": ["left", "right", "on"]}}
TIMEOUT = 500
LEAVES = ["step"] * 4 + ["run", "run", "watch", "approval"]
CONTAINERS = ["sequence", "repeat", "parallel", "switch", "for_each", "for_each", "try_", "try_"]


def random_wfc_recipe(rng, folder=None, isolate=False):
    """Each text starts with its node's id. What may be absent is read with a default, which is everything.

    Given a `folder` to write them in, it includes other recipes, and has each one's data under `_recipe`.
    """
    while True:
        generator = Generator(rng, itertools.count(), folder, isolate)
        nodes = generator.chain(0, [])
        if next(generator.numbers) <= 24:
            write_includes(nodes)
            return recipe(*nodes)


def blocks(node):
    named = [node[key] for key in ("steps", "onFailure", "finally", "default") if isinstance(node.get(key), list)]
    included = [node["_recipe"]["steps"]] if "_recipe" in node else []
    return [*node.get("cases", {}).values(), *named, *included, *([branch] for branch in node.get("branches", ()))]


def nodes_in(block):
    for node in block:
        yield node
        for inner in blocks(node):
            yield from nodes_in(inner)


def write_includes(nodes):
    for node in nodes_in(nodes):
        if "_recipe" in node:
            Path(node["path"]).write_text(json.dumps(node["_recipe"]))


def values(nodes):
    """What later nodes can read of these: each a reference, and a value that it may have."""
    found = []
    for node in nodes:
        name, kind = node["id"], node["type"]
        if kind in ("step", "run", "watch"):
            found.append((f"{name}.output", "YES"))
        if "result" in node:
            found += [(f"{name}.result.ok", True), (f"{name}.result.way", "left")]
        if kind == "run":
            found.append((f"{name}.exitCode", 0))
        if "choices" in node:
            found.append((f"{name}.choice", "left"))
        if kind == "forEach":
            found += [(f"{name}.completed", 2), (f"{name}.failed", 0)]
        elif kind == "include":
            found += [(f"{name}/{reference}", value) for reference, value in values(node["_recipe"]["steps"])]
        else:
            found += [value for block in blocks(node) for value in values(block)]
    return found


class Generator:
    def __init__(self, rng, numbers, folder=None, isolate=False):
        self.rng, self.numbers, self.folder, self.isolate = rng, numbers, folder, isolate
        self.containers = CONTAINERS + ["include"] * bool(folder) + ["parallel"] * isolate

    def chain(self, depth, readable):
        nodes = []
        for _ in range(self.rng.choice([0, *[1, 1, 2, 3] * 6])):
            nodes.append(self.node(depth, [*readable, *values(nodes)]))
        return nodes

    def node(self, depth, readable):
        kind = self.rng.choice(LEAVES * (1 + depth) + self.containers * (3 - depth))
        node = getattr(self, kind)(f"n{next(self.numbers)}", depth + 1, readable)
        return node | self.maybe(0.2 if readable else 0, when=self.condition(readable))

    def maybe(self, chance, **fields):
        return fields if self.rng.random() < chance else {}

    def condition(self, readable):
        reference, value = self.rng.choice(readable or [("", "")])
        operator = "contains" if reference.endswith(".output") else self.rng.choice(["==", "==", "!="])
        return f"({reference} ?? {json.dumps(value)}) {operator} {json.dumps(value)}"

    def text(self, name, readable):
        chosen = self.rng.sample(readable, min(len(readable), self.rng.randint(0, 2)))
        return " ".join([name, *(f"{{{{{reference} ?? {json.dumps(value)}}}}}" for reference, value in chosen)])

    def turn_fields(self):
        return self.maybe(0.5, result=RESULT) | self.maybe(0.3, retries=1) | self.maybe(0.2, timeout=TIMEOUT)

    def step(self, name, depth, readable):
        # Only at the top is it sure to be outside every parallel.
        talks = self.maybe(0.2, completion={"containsText": "YES"}) if self.folder and depth == 1 else {}
        return step(name, self.text(name, readable), **self.turn_fields(), **talks)

    def run(self, name, depth, readable):
        fields = self.turn_fields() | self.maybe(0.5, onFailure="continue")
        return command(name, stdin=self.text(name, readable), **fields)

    def watch(self, name, depth, readable):
        return watch(name, config={"pollIntervalSec": 10}, **self.maybe(0.5, idleTimeoutSec=25))

    def approval(self, name, depth, readable):
        fields = self.maybe(0.5, choices=["left", "right"]) | self.maybe(0.15, timeout=20)
        return approval(name, self.text(name, readable), **fields)

    def sequence(self, name, depth, readable):
        return sequence(name, *self.chain(depth, readable))

    def include(self, name, depth, readable):
        given = f"{name}_given"
        included = recipe(*self.chain(depth, [(given, "x")]), inputs={given: {"type": "string"}})
        fields = {"path": f"{self.folder}/{name}.wfc.json", "inputs": {given: self.text(name, readable)}}
        return {"type": "include", "id": name, **fields, "_recipe": included}

    def isolation(self):
        return self.maybe(0.5, isolate=True) if self.isolate else {}

    def repeat(self, name, depth, readable):
        body = self.chain(depth, [*readable, (f"{name}.iteration", 1)])
        for node in body:
            if "prompt" in node and (earlier := values([each for each in body if each["type"] in ("step", "run")])):
                node["prompt"] = self.text(node["prompt"], [(f"last.{each}", value) for each, value in earlier])
        until = self.maybe(0.8 if values(body) else 0, until=self.condition(values(body)))
        at_cap = self.rng.choice(["abort", "continue", "pause"])
        return repeat(name, *body, times=self.rng.randint(1, 3), at_cap=at_cap, **until)

    def parallel(self, name, depth, readable):
        branches = [self.node(depth, readable) for _ in range(self.rng.randint(1, 3))]
        return parallel(name, self.rng.choice(["all", "allSettled", "any"]), *branches) | self.isolation()

    def switch(self, name, depth, readable):
        ways = [reference for reference, _ in readable if reference.endswith((".way", ".choice"))]
        if not ways:
            return self.step(name, depth, readable)
        cases = {way: self.chain(depth, readable) for way in ("left", "right")[: self.rng.randint(1, 2)]}
        return switch(name, f'{self.rng.choice(ways)} ?? "left"', cases, default=self.chain(depth, readable))

    def for_each(self, name, depth, readable):
        items = ["x", "y", "z"][: self.rng.choice([1, 2, 3, 3])]
        body = self.chain(depth, [*readable, (f"{name}_item", "x"), (f"{name}.iteration", 1)])
        fields = {"concurrency": self.rng.randint(1, 3), "onItemFailure": self.rng.choice(["fail", "continue"])}
        return for_each(name, items, *body, name=f"{name}_item", **fields, **self.isolation())

    def try_(self, name, depth, readable):
        body = self.chain(depth, readable)
        later = [*readable, *values(body), *[(f"{name}.status", "failed")] * 3]
        has_handler, has_cleanup = self.rng.choice([(True, False), (False, True), (True, True)])
        handler = self.chain(depth, later) if has_handler else None
        cleanup = self.chain(depth, [*later, *values(handler or [])]) if has_cleanup else None
        return try_(name, *body, handler=handler, cleanup=cleanup)
