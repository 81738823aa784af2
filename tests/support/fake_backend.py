"""Sets up `fake_agent.py` as a back end, and spells the actions of its script."""

import json
import sys
from pathlib import Path

CHOICES = [
    {"optionId": str(n), "name": kind, "kind": kind}
    for n, kind in enumerate(("allow_always", "allow_once", "reject_once"))
]


def option(id, category, *values, grouped=False):
    choices = [{"value": value, "name": value} for value in values]
    listed = [{"group": "g", "name": "G", "options": choices}] if grouped else choices
    return {"id": id, "name": id, "type": "select", "category": category, "currentValue": "", "options": listed}


MODELS = option("brain", "model", "big", "small", grouped=True)
EFFORTS = option("sweat", "thought_level", "low")


class Fake:
    def __init__(self, steps, name="mine"):
        self._steps, self._path = steps, steps.scratch.home / f"{name}.json"
        self.configure(name)
        steps.define(tools="*")

    def table(self, backend):
        """Its lines in wfc.toml."""
        command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("fake_agent.py")), str(self._path)]
        return f"[backends.{backend}]\ncommand = {json.dumps(command)}\n"

    def configure(self, backend, more=""):
        self._steps.scratch.write("wfc.toml", self.table(backend) + more)

    def script(self, *turns, **settings):
        self._path.write_text(json.dumps({"turns": turns} | settings))

    def heard(self, method=None):
        messages = map(json.loads, self._path.with_suffix(".log").read_text().splitlines())
        return [each.get("params") or each.get("result") for each in messages if each.get("method") == method]

    def prompts(self):
        return [each["prompt"][0]["text"] for each in self.heard("session/prompt")]


def call(id="c", **fields):
    return "update", {"sessionUpdate": "tool_call", "toolCallId": id, "title": ""} | fields


def ask(id="c", **fields):
    params = {"sessionId": "s", "toolCall": {"toolCallId": id} | fields, "options": CHOICES}
    return "request", {"method": "session/request_permission", "params": params}


def error(code, message, **data):
    return "end", {"error": {"code": code, "message": message, "data": data}}


def stop(reason):
    return "end", {"result": {"stopReason": reason}}
