"""A second reading of what a recipe means: walks its plain data, and shares no code with wfc.

Which branches a join cuts short depends on timing, so that alone is taken from the real run, and then justified.
"""

import json
import re


class Stopped(Exception):
    """A node did not complete. `how` is "failed", "exhausted" or "cut"."""

    def __init__(self, how):
        self.how = how


class Interpreter:
    def __init__(self, recipe, fate, actual):
        self.recipe, self.fate = recipe, fate
        self.actual = {(node.id, node.iterations): node for node in actual if node.status != "skipped"}
        self.statuses, self.prompts, self.finished = {}, {}, {}
        self.current = {}  # By id: the signal and output of each completed leaf in the iteration under way.
        self.latched = set()

    def outcome(self):
        try:
            self.chain(self.recipe["steps"], (), False)
        except Stopped as stop:
            return {"failed": "failed", "exhausted": "aborted"}[stop.how]
        return "completed"

    def chain(self, nodes, at, cuttable):
        for node in nodes:
            key = node["id"], at
            if cuttable and key not in self.actual:
                raise Stopped("cut")
            cut = cuttable and self.actual[key].status == "aborted"
            try:
                getattr(self, node["type"])(node, at, cuttable, cut)
            except Stopped as stop:
                self.statuses[key] = "failed" if stop.how == "failed" else "aborted"
                raise
            self.statuses[key] = "completed"

    def step(self, node, at, cuttable, cut):
        if cut:
            raise Stopped("cut")
        self.prompts[node["id"], at] = re.sub(r"\{\{(\w+)\.output}}", lambda m: self.read(m[1]), node["prompt"])
        asked = False
        for answers in range(3):
            signal, output = self.fate.turn(node["id"], at, answers)
            asked |= signal == "warning"
            if signal == "fault":
                raise Stopped("failed")
            done = "YES" in output if "completion" in node else signal == "success" or (not signal and not asked)
            if done:
                self.current[node["id"]] = ("step", signal, output)
                self.finished[node["id"], at] = output
                return
            if signal == "error":
                raise Stopped("failed")

    def watch(self, node, at, cuttable, cut):
        ending = self.fate.watch(node["id"], at, "idleTimeoutSec" in node)
        if cut or ending == "fail":
            raise Stopped("cut" if cut else "failed")
        timeout = json.dumps({"outcome": "idle-timeout", "idleTimeoutSec": node.get("idleTimeoutSec")})
        output = self.finished[node["id"], at] = timeout if ending == "idle" else f"{ending} {at}"
        self.current[node["id"]] = ("watch", None, output)
        if ending != "new-activity":
            self.latched.add(node["id"])

    def sequence(self, node, at, cuttable, cut):
        self.chain(node["steps"], at, cuttable)
        if cut:
            raise Stopped("cut")

    def repeat(self, node, at, cuttable, cut):
        body = inside(node)
        extra = self.fate.extension(node["id"], at) if node["onMaxIterations"] == "pause" else 0
        for count in range(1, node["maxIterations"] + extra + 1 if body else 0):
            for each in body:
                self.current.pop(each, None)
            self.chain(node["steps"], (*at, count), cuttable)
            real = self.actual.get((node["id"], at))
            if cut and real.iteration == count and real.error is None:
                raise Stopped("cut")
            if self.stops(node, (*at, count), [self.current[each] for each in body if each in self.current]):
                return
        if body and node["onMaxIterations"] == "abort":
            raise Stopped("exhausted")

    def stops(self, node, at, done):
        if when := node.get("stopWhen"):
            name = re.search(r"\w+", when)[0]
            return name in self.latched if when.endswith(".terminal") else "YES" in self.read(name)
        condition = node.get("stopCondition", {})
        if "fileCheck" in condition:
            return self.fate.verdict(node["steps"][0]["id"], at)
        if "containsText" in condition:
            return bool(done) and "YES" in done[-1][2]
        return "completionSignal" in condition and [s for kind, s, _ in done if kind == "step"][-1:] == ["success"]

    def parallel(self, node, at, cuttable, cut):
        ends = []
        for branch in node["branches"]:
            try:
                self.chain([branch], at, True)
                ends.append("completed")
            except Stopped as stop:
                ends.append("cut" if stop.how == "cut" else "failed")
        if cut:
            raise Stopped("cut")
        decider = "completed" if node["joinPolicy"] == "any" else "failed"
        assert "cut" not in ends or decider in ends, f"{node['id']} cancelled a branch for no reason: {ends}"
        if (decider in ends) == (decider == "failed"):
            raise Stopped("failed")

    def read(self, name):
        if name not in self.current:
            raise Stopped("failed")
        return self.current[name][2]


def inside(node):
    children = node.get("steps", node.get("branches", []))
    return [name for child in children for name in (child["id"], *inside(child))]
