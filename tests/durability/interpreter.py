"""A second reading of what a recipe means: walks its plain data, and shares no code with wfc.

Which branches a join cuts short depends on timing, so that alone is taken from the real run, and then justified.
"""

import json
import re

REFERENCE = r'([\w./]+)(?: \?\? ("\w*"|\w+))?'
OUTCOMES = {"failed": "failed", "exhausted": "aborted", "cut": "aborted"}


class Stopped(Exception):
    """A node did not complete. `how` is "failed", "exhausted" or "cut"."""

    def __init__(self, how):
        self.how = how


class Interpreter:
    """`actual` has what the real run did, by id and iterations: each with a `status`, `iteration` and `error`."""

    def __init__(self, recipe, fate, actual):
        self.recipe, self.fate, self.actual = recipe, fate, actual
        self.statuses, self.prompts, self.finished = {}, {}, {}
        self.values = {}  # By id: what can be read of each node in the iteration under way.
        self.last = {}  # The same, for the iteration before, of the innermost repeat.
        self.latched = set()
        self.writers = set()  # The steps and commands that completed.
        self.discarded = set()  # What ran in a copy that is thrown away,
        self.undecided = set()  # or in one that a race may have kept from being merged.

    def outcome(self):
        how = self.ending(self.recipe["steps"], (), False)
        return OUTCOMES.get(how, how)

    def ending(self, nodes, at, cuttable):
        try:
            self.chain(nodes, at, cuttable)
        except Stopped as stop:
            return stop.how
        return "completed"

    def chain(self, nodes, at, cuttable):
        for node in nodes:
            key = node["id"], at
            if cuttable and key not in self.actual:
                raise Stopped("cut")
            if "when" in node and not self.holds(node["when"]):
                self.statuses[key] = "skipped"
                continue
            cut = cuttable and self.actual[key].status == "aborted"
            try:
                getattr(self, f"do_{node['type']}")(node, at, cuttable, cut)
            except Stopped as stop:
                self.statuses[key] = OUTCOMES[stop.how]
                raise
            self.statuses[key] = "completed"

    # Leaves.

    def do_step(self, node, at, cuttable, cut):
        if cut:
            raise Stopped("cut")
        self.prompts[node["id"], at] = self.render(node["prompt"])
        for retries in range(node.get("retries", 0) + 1):
            ending = self.converse(node, at, retries)
            if ending and (given := self.with_result(node, at, retries, ending)):
                return self.complete(node, at, given)
        raise Stopped("failed")

    def converse(self, node, at, retries):
        asked = False
        for answers in range(3):
            signal, output = self.fate.turn(node["id"], at, answers, retries)
            asked |= signal == "warning"
            if signal == "fault":
                break
            if "YES" in output if "completion" in node else signal == "success" or (not signal and not asked):
                return {"signal": signal, "output": output}
            if signal == "error":
                break
        return None

    def do_run(self, node, at, cuttable, cut):
        if cut:
            raise Stopped("cut")
        self.prompts[node["id"], at] = self.render(node["stdin"])
        for retries in range(node.get("retries", 0) + 1):
            code, output = self.fate.command(node["id"], at, retries)
            if code == "fault":
                code, output = 124 if "timeout" in node else 137, ""
            ending = {"exitCode": code, "output": output}
            if code == 0 and (given := self.with_result(node, at, retries, ending)):
                return self.complete(node, at, given)
        if node.get("onFailure") != "continue":
            raise Stopped("failed")
        return self.complete(node, at, ending)

    def with_result(self, node, at, retries, ending):
        if "result" not in node:
            return ending
        result = self.fate.result(node["id"], at, retries)
        return None if result["way"] == "astray" else ending | {"result": result}

    def do_watch(self, node, at, cuttable, cut):
        ending = self.fate.watch(node["id"], at, "idleTimeoutSec" in node)
        if cut or ending == "fail":
            raise Stopped("cut" if cut else "failed")
        timeout = json.dumps({"outcome": "idle-timeout", "idleTimeoutSec": node.get("idleTimeoutSec")})
        self.complete(node, at, {"output": timeout if ending == "idle" else f"{ending} {at}"})
        if ending != "new-activity":
            self.latched.add(node["id"])

    def do_approval(self, node, at, cuttable, cut):
        choice = self.fate.approval(node["id"], at)
        if cut or choice is None or "timeout" in node:  # Nobody answers one that has a timeout.
            raise Stopped("cut" if cut else "failed")
        self.prompts[node["id"], at] = self.render(node["message"])
        self.values[node["id"]] = {"choice": choice}

    def complete(self, node, at, values):
        self.values[node["id"]] = values
        self.finished[node["id"], at] = values["output"]
        if node["type"] != "watch":
            self.writers.add((node["id"], at))

    # Containers.

    def do_sequence(self, node, at, cuttable, cut):
        self.chain(node["steps"], at, cuttable)
        if cut:
            raise Stopped("cut")

    def do_include(self, node, at, cuttable, cut):
        self.values |= {name: self.render(text) for name, text in node["inputs"].items()}
        self.do_sequence(node["_recipe"], at, cuttable, cut)

    def branch(self, nodes, at, cuttable):
        """How it ends, and all that ran in it."""
        before = set(self.statuses)
        return self.ending(nodes, at, cuttable), set(self.statuses) - before

    def merge(self, node, branches, cut):
        if not node.get("isolate"):
            return
        completed = [ran for end, ran in branches if end == "completed" and ran]
        self.discarded.update(*(ran for end, ran in branches if end != "completed"))
        if cut or (node.get("joinPolicy") == "any" and len(completed) > 1):
            self.undecided.update(*completed)

    def do_repeat(self, node, at, cuttable, cut):
        body, outer_last = inside(node), self.last
        extra = self.fate.extension(node["id"], at) if node["onMaxIterations"] == "pause" else 0
        for count in range(1, node["maxIterations"] + extra + 1 if body else 0):
            self.last = {each: self.values.pop(each) for each in body if each in self.values}
            self.values[node["id"]] = {"iteration": count}
            try:
                self.chain(node["steps"], (*at, count), cuttable)
            finally:
                self.last = outer_last
            real = self.actual.get((node["id"], at))
            if cut and real.iteration == count and real.error is None:
                raise Stopped("cut")
            if self.stops(node, (*at, count), [self.values[each] for each in body if each in self.values]):
                return
        if body and node["onMaxIterations"] == "abort":
            raise Stopped("exhausted")

    def stops(self, node, at, done):
        if "until" in node:
            return self.holds(node["until"])
        if when := node.get("stopWhen"):
            name = re.search(r"\w+", when)[0]
            return name in self.latched if when.endswith(".terminal") else "YES" in self.read(f"{name}.output")
        condition = node.get("stopCondition", {})
        if "fileCheck" in condition:
            return self.fate.verdict(node["steps"][0]["id"], at)
        if "containsText" in condition:
            return any("YES" in output for output in [each["output"] for each in done if "output" in each][-1:])
        signals = [each["signal"] for each in done if "signal" in each]
        return "completionSignal" in condition and signals[-1:] == ["success"]

    def do_parallel(self, node, at, cuttable, cut):
        branches = [self.branch([branch], at, True) for branch in node["branches"]]
        self.merge(node, branches, cut)
        ends = ["failed" if end == "exhausted" else end for end, _ in branches]
        if cut:
            raise Stopped("cut")
        skipped = [self.statuses.get((branch["id"], at)) == "skipped" for branch in node["branches"]]
        ends = [end for end, is_skipped in zip(ends, skipped, strict=True) if not is_skipped]
        decider = "completed" if node["joinPolicy"] == "any" else "failed"
        assert "cut" not in ends or decider in ends, f"{node['id']} cancelled a branch for no reason: {ends}"
        if (decider in ends) == (decider == "failed") and not (skipped and all(skipped)):
            raise Stopped("failed")

    def do_switch(self, node, at, cuttable, cut):
        value = self.read(*re.fullmatch(REFERENCE, node["on"]).groups())
        self.conclude(self.ending(node["cases"].get(value, node["default"]), at, cuttable), cut)

    def do_forEach(self, node, at, cuttable, cut):
        name, outer, ends = node["id"], self.values, []
        stops_at_failure = node["onItemFailure"] == "fail"
        unfinished = 0  # An item that only waited for its merge had given up its place.
        for number, item in enumerate(node["items"], 1):
            key = name, (*at, number)
            if key not in self.actual:
                ends.append("cut")
                unfinished += 1
                continue
            assert unfinished < node["concurrency"], f"too many items of {name} ran at once"
            self.values = outer | {name: {"iteration": number}, node["as"]: item}
            end, ran = self.branch(node["steps"], key[1], cuttable or stops_at_failure)
            unfinished += self.actual[key].status == "aborted" and not (node.get("isolate") and end == "completed")
            end = "cut" if self.actual[key].status == "aborted" else "failed" if end == "exhausted" else end
            self.statuses[key] = OUTCOMES.get(end, end)
            self.merge(node, [(end, ran)], cut)
            ends.append(end)
        self.values = outer
        has_failed = stops_at_failure and "failed" in ends
        assert "cut" not in ends or cut or has_failed, f"{name} left out an item for no reason: {ends}"
        self.conclude("failed" if has_failed else "completed", cut)
        self.values[name] = {"completed": ends.count("completed"), "failed": ends.count("failed")}

    def do_try(self, node, at, cuttable, cut):
        how = self.ending(node["steps"], at, cuttable)
        self.values[node["id"]] = {"status": OUTCOMES.get(how, how)}
        if how in ("failed", "exhausted") and "onFailure" in node:
            how = self.ending(node["onFailure"], at, cuttable)
        # Whatever cut the rest short, this runs to its end.
        cleaned = self.ending(node.get("finally", []), at, False)
        self.conclude(how if cleaned == "completed" else "failed", cut)

    def conclude(self, how, cut):
        """A cancel that comes as a branch ends wins. A loop that gave up looks the same as one, from outside."""
        if cut and how != "exhausted":
            raise Stopped("cut")
        if how != "completed":
            raise Stopped(how)

    # Values.

    def read(self, reference, default=None):
        names = reference.rpartition("/")[2].split(".")
        value = self.last if names[0] == "last" else self.values
        for name in names[names[0] == "last" :]:
            if name not in value:
                if default is None:
                    raise Stopped("failed")
                return json.loads(default)
            value = value[name]
        return value

    def render(self, template):
        def text(match):
            value = self.read(*match.groups())
            return value if isinstance(value, str) else json.dumps(value)

        return re.sub(rf"\{{\{{{REFERENCE}}}}}", text, template)

    def holds(self, condition):
        reference, default, operator, literal = re.fullmatch(rf"\({REFERENCE}\) (\S+) (.+)", condition).groups()
        value, other = self.read(reference, default), json.loads(literal)
        return other in value if operator == "contains" else (value == other) == (operator == "==")


def inside(node):
    lists = [node.get(key) for key in ("steps", "branches", "onFailure", "finally", "default")]
    lists.append(node.get("_recipe", {}).get("steps"))
    blocks = [*node.get("cases", {}).values(), *(each for each in lists if isinstance(each, list))]
    return [name for block in blocks for child in block for name in (child["id"], *inside(child))]
