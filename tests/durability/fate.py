"""What every agent and watch will do, as a pure function of a seed, so that it is the same after any crash."""

import random
from typing import NamedTuple


class Ending(NamedTuple):
    signal: str | None  # A severity, or "fault" for an agent that dies every time.
    output: str


class Fate:
    def __init__(self, seed):
        self.seed = seed

    def _dice(self, *key):
        return random.Random(repr((self.seed, *key)))

    def turn(self, node, iterations, answers):
        """How a step's turn ends, once it has had so many answers."""
        dice = self._dice(node, iterations, answers)
        signal = dice.choices(["success", None, "warning", "error", "fault"], [50, 25, 15, 7, 2])[0]
        if answers >= 2:
            return Ending("success", f"YES {node}")
        return Ending(signal, f"{dice.choice(['YES', 'NO'])} {node} {iterations} {answers}")

    def verdict(self, node, iterations):
        return self._dice("verdict", node, iterations).random() < 0.4

    def watch(self, node, iterations, can_time_out):
        """How a watch's entry ends: with an outcome, by failing, or by staying idle."""
        endings = ["new-activity"] * 6 + ["terminal-state"] * 3 + ["fail"] + ["idle"] * 3 * can_time_out
        return self._dice(node, iterations).choice(endings)

    def extension(self, node, iterations):
        """How many more iterations a person grants a capped loop, before completing it."""
        return self._dice("extend", node, iterations).randint(0, 2)
