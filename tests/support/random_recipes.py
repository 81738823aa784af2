"""Valid recipes from a seed, with every node type, policy and stop condition."""

import itertools

from tests.support.recipes import parallel, recipe, repeat, sequence, step, stop_file, watch


def random_recipe(rng, latches=True):
    """Each prompt is its step's id, and may go on to read the output of a node that comes before."""
    numbers = itertools.count()

    def chain(depth, readable, branched):
        nodes = []
        for _ in range(rng.choice([0, *[1, 2, 2, 3] * 6])):
            nodes.append(node(depth, [*readable, *leaves(nodes)], branched))
        return nodes

    def node(depth, readable, branched):
        name = f"n{next(numbers)}"
        kind = rng.choice(["step"] * (2 + 3 * depth) + ["watch"] + ["sequence", "repeat", "parallel"] * (3 - depth))
        if kind == "step":
            reads = f" {{{{{rng.choice(readable)}.output}}}}" if readable and rng.random() < 0.3 else ""
            interactive = {"completion": {"containsText": "YES"}} if not branched and rng.random() < 0.1 else {}
            return step(name, name + reads, **interactive)
        if kind == "watch":
            return watch(name, config={"pollIntervalSec": 10}, **rng.choice([{}, {"idleTimeoutSec": 25}]))
        if kind == "parallel":
            branches = [node(depth + 1, readable, True) for _ in range(rng.choice([0, *[1, 2, 2, 3] * 6]))]
            return parallel(name, rng.choice(["all", "allSettled", "any"]), *branches)
        body = chain(depth + 1, readable, branched)
        if kind == "sequence":
            return sequence(name, *body)
        at_cap = rng.choice(["abort", "continue", "continue", "pause", "pause"])
        loop = repeat(name, *body, times=rng.randint(1, 3), at_cap=at_cap, **rng.choice(conditions(name, body)))
        if check := loop.get("stopCondition", {}).get("fileCheck"):
            body[0]["prompt"] += f" Write {check['path']}."
        return loop

    def conditions(name, body):
        found = [{}, {"stopCondition": {"containsText": "YES"}}, {"stopCondition": {"completionSignal": "success"}}]
        found += [{"stopWhen": f"{{{{{leaf}.output}}}} contains YES"} for leaf in leaves(body)[:1]]
        found += [{"stopWhen": f"{each['id']}.terminal"} for each in body if each["type"] == "watch" and latches]
        writes_first = body and body[0]["type"] == "step"
        return [*found, {"stopCondition": stop_file(f"{body[0]['id']}.json")}] if writes_first else found

    while True:
        nodes = chain(0, [], False)
        if len(leaves(nodes)) <= 12:
            return recipe(*nodes)


def leaves(nodes):
    found = []
    for node in nodes:
        inside = node.get("steps", node.get("branches"))
        found += [node["id"]] if inside is None else leaves(inside)
    return found
