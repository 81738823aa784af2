"""What every agent and watch will do, as a pure function of a seed, so that it is the same after any crash."""

import random
from typing import NamedTuple


class Ending(NamedTuple):
    signal: str | None  # A severity, or "fault" for an agent that dies every time.
    output: str


class Fate:
    def __init__(self, seed):
        self.seed = seed
        self.edited = set()  # Nodes that now go another way.

    def _dice(self, *key):
        return random.Random(repr((self.seed, *key, *self.edited.intersection(key[:2]))))

    def turn(self, node, iterations, answers, retries=0):
        """How a step's turn ends, once it has had so many answers, in the attempt after so many `retries`."""
        dice = self._dice(node, iterations, answers, retries)
        signal = dice.choices(["success", None, "warning", "error", "fault"], [50, 25, 15, 7, 2])[0]
        if answers >= 2:
            return Ending("success", f"YES {node}")
        # A question that also met a `completion` would be waited on only if guidance happened to be queued.
        word = "NO" if signal == "warning" else dice.choice(["YES", "NO"])
        return Ending(signal, f"{word} {node} {iterations} {answers}")

    def command(self, node, iterations, retries):
        """A `run` node's exit code, or "fault", and its output."""
        dice = self._dice("command", node, iterations, retries)
        return dice.choices([0, 3, "fault"], [70, 25, 5])[0], f"{dice.choice(['YES', 'NO'])} {node} {retries}"

    def result(self, node, iterations, retries):
        """Now and then it does not fit."""
        dice = self._dice("result", node, iterations, retries)
        return {"ok": dice.random() < 0.5, "way": dice.choices(["left", "right", "on", "astray"], [6, 6, 6, 1])[0]}

    def approval(self, node, iterations):
        """The person's choice, or None for a rejection."""
        return self._dice("approval", node, iterations).choice(["left", "right"] * 3 + [None])

    def gives_verdicts(self, node):
        """Some steps never write the stop file that they are asked for."""
        return random.Random(repr((self.seed, "writes", node))).random() < 0.7

    def verdict(self, node, iterations):
        return self.gives_verdicts(node) and self._dice("verdict", node, iterations).random() < 0.4

    def watch(self, node, iterations, can_time_out):
        """How a watch's entry ends: with an outcome, by failing, or by staying idle."""
        endings = ["new-activity"] * 6 + ["terminal-state"] * 3 + ["fail"] + ["idle"] * 3 * can_time_out
        return self._dice(node, iterations).choice(endings)

    def extension(self, node, iterations):
        """How many more iterations a person grants a capped loop, before completing it."""
        return self._dice("extend", node, iterations).randint(0, 2)
