"""Seeded random `.wfc` recipes that are small enough for brute force. Most of their values decide something."""

import itertools
import json
import random

from tests.support.recipes import approval, command, for_each, parallel, recipe, repeat, step, switch, try_, watch
from wfc_compiler.analysis.pipeline import analyse_data

WAYS = ["left", "right"]
INPUTS = {"flag": {"type": "boolean"}, "ways": {"type": "array", "items": {"enum": WAYS}}}
FIELDS = {"ok": ("boolean", True), "way": ({"enum": WAYS}, "left"), "score": ("integer", 1)}


def random_wfc_recipe(seed, leaves):
    chance = random.Random(seed)
    while True:
        nodes = _Maker(chance).chain(leaves, [("flag", True)], 0)
        used = {name: kind for name, kind in INPUTS.items() if name in json.dumps(nodes)}
        if analyse_data(data := recipe(*nodes, inputs=used), dialect="wfc").recipe:
            return data


def values(nodes):
    """What later nodes can read of these: each a reference, and a value that it may have."""
    found = []
    for node in nodes:
        name, kind = node["id"], node["type"]
        found += [(f"{name}.result.{field}", FIELDS[field][1]) for field in node.get("result", ())]
        found += [(f"{name}.exitCode", 1)] if node.get("onFailure") == "continue" else []
        found += [(f"{name}.choice", "left")] if "choices" in node else []
        if kind == "forEach":
            found += [(f"{name}.completed", 1), (f"{name}.failed", 1)]
            continue
        blocks = [node.get(key) for key in ("steps", "branches", "onFailure", "finally", "default")]
        for block in (*blocks, *node.get("cases", {}).values()):
            found += values(block) if isinstance(block, list) else []
    return found


class _Maker:
    def __init__(self, chance):
        self.chance, self.numbers = chance, itertools.count()

    def maybe(self, odds, **fields):
        return fields if self.chance.random() < odds else {}

    def pick(self, readable):
        return self.chance.choice([*readable, *readable[-2:] * 2])

    def test(self, readable):
        reference, value = self.pick(readable)
        operator = self.chance.choice(["==", "!=", ">", "<"] if type(value) is int else ["==", "!="])
        default = self.chance.choice({bool: [True, False], int: [0, 1], str: WAYS}[type(value)])
        return f"({reference} ?? {json.dumps(default)}) {operator} {json.dumps(value)}"

    def condition(self, readable):
        tests = [self.test(readable) for _ in range(self.chance.choice([1, 1, 2]))]
        return self.chance.choice([" and ", " or "]).join(tests)

    def split(self, leaves, parts):
        sizes = [0] * parts
        for number in range(leaves):
            sizes[number if number < parts else self.chance.randrange(parts)] += 1
        return sizes

    def chain(self, leaves, readable, depth):
        nodes = []
        for size in self.split(leaves, self.chance.randint(min(leaves, 1), leaves)):
            nodes.append(self.node(size, [*readable, *values(nodes)], depth))
        return nodes

    def node(self, leaves, readable, depth):
        name = f"n{next(self.numbers)}"
        if depth > 2 or (leaves == 1 and self.chance.random() < 0.8):
            node = self.leaf(name)
        else:
            make = self.chance.choice([self.repeat, self.parallel, self.switch, self.for_each, self.try_, self.try_])
            node = make(name, leaves, readable, depth + 1)
        return node | self.maybe(0.35 if len(readable) > 1 else 0.1, when=self.condition(readable))

    def leaf(self, name):
        field = self.chance.choice(list(FIELDS))
        result, roll = {field: FIELDS[field][0]}, self.chance.random()
        if roll < 0.5:
            return step(name, result=result, **self.maybe(0.15, retries=1))
        if roll < 0.7:
            return command(name, **self.maybe(0.7, onFailure="continue"), **self.maybe(0.3, result=result))
        if roll < 0.93:
            return approval(name, **self.maybe(0.5, choices=WAYS), **self.maybe(0.3, timeout=9000))
        return watch(name)

    def repeat(self, name, leaves, readable, depth):
        body = self.chain(leaves, [*readable, (f"{name}.iteration", 1)], depth)
        earlier = [(f"last.{reference}", value) for reference, value in values(body)]
        if earlier and self.chance.random() < 0.4:
            self.chance.choice(body)["when"] = self.condition(earlier)
        until = self.maybe(0.8, until=self.condition([*readable, *earlier[:1], *values(body)]))
        at_cap = self.chance.choice(["abort", "continue", "pause"])
        return repeat(name, *body, times=self.chance.randint(1, 3), at_cap=at_cap, **until)

    def parallel(self, name, leaves, readable, depth):
        branches = [self.node(size, readable, depth) for size in self.split(leaves, min(leaves, 2))]
        node = parallel(name, self.chance.choice(["all", "allSettled", "any"]), *branches)
        return node | self.maybe(0.2, isolate=True)

    def switch(self, name, leaves, readable, depth):
        reference, value = self.pick(readable)
        case, default = (self.chain(size, readable, depth) for size in self.split(leaves, 2))
        on = f"{reference} ?? {json.dumps(value)}"
        return switch(name, on, {json.dumps(value).strip('"'): case}, default=default)

    def for_each(self, name, leaves, readable, depth):
        body = self.chain(leaves, [*readable, (f"{name}.iteration", 1), (f"{name}_item", "left")], depth)
        fields = {"concurrency": self.chance.randint(1, 2), "onItemFailure": self.chance.choice(["fail", "continue"])}
        items = self.chance.choice([WAYS, "ways"])
        return for_each(name, items, *body, name=f"{name}_item", maxItems=2, **fields, **self.maybe(0.2, isolate=True))

    def try_(self, name, leaves, readable, depth):
        keys = self.chance.choice([["handler"], ["cleanup"], ["handler", "cleanup"]])
        first, *sizes = self.split(leaves, 1 + len(keys))
        body, parts = self.chain(first, readable, depth), {}
        later = [*readable, *values(body)]
        for key, size in zip(keys, sizes, strict=True):
            parts[key] = self.chain(size, later, depth)
            if parts[key] and self.chance.random() < 0.3:
                parts[key][0]["when"] = f'{name}.status == "{self.chance.choice(["failed", "aborted"])}"'
        return try_(name, *body, **parts)
