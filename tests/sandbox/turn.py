"""Plays one turn's command lines through a real `AgentShell`, as whoever starts it, and prints the results."""

import asyncio
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import msgspec

from wfc_runtime.config import SandboxTable
from wfc_runtime.permissions.policy import Policy
from wfc_runtime.permissions.rules import parse_rule
from wfc_runtime.ports import Site
from wfc_runtime.sandbox.agent_shell import AgentShell, ShellUse
from wfc_runtime.sandbox.recovery import settle_sandboxes
from wfc_runtime.sandbox.sandbox import Sandbox
from wfc_runtime.system.processes import Spawner


class Context:
    def __init__(self, roots):
        self.site, self.spawner, self.blocks = Site("run", roots), Spawner("run"), []

    def note_block(self, reason, rule):
        self.blocks.append([rule, reason])


async def play(job):
    roots = (os.getcwd(), *job.get("add_dirs", ()))
    rules = [parse_rule(text, effect) for effect in ("allow", "ask", "deny") for text in job.get(effect, ())]
    policy = msgspec.convert({"roots": roots, "rules": msgspec.to_builtins(rules), **job.get("policy", {})}, Policy)
    context, results = Context(roots), []
    await settle_sandboxes(context)
    sandbox = Sandbox(lambda: policy, SandboxTable(**job.get("settings", {})), context)
    with tempfile.TemporaryDirectory() as folder:
        shell = AgentShell(Path(folder), shutil.which("bash"), ShellUse())
        async with shell.serving():
            for where, line in job["lines"]:
                if where != "person":
                    shell.expect(line, sandbox if where == "inside" else None)
                program = "bash" if where == "person" else str(shell.path)
                done = await context.spawner.run([program, "-c", line], cwd=roots[0], timeout=120)
                results.append([done.code, *(each.decode(errors="replace") for each in (done.stdout, done.stderr))])
            await sandbox.aclose()
    await context.spawner.stop()
    print(json.dumps({"results": results, "blocks": context.blocks}))


if __name__ == "__main__":
    asyncio.run(play(json.loads(sys.argv[1])))
