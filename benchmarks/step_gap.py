"""The dead time between two steps on a real agent, beside acpx: `python -m benchmarks.step_gap [AGENT]...`.

It runs from one step's last model reply to the next step's first request. Each step edits a file in a git repository,
and gets a fresh agent session from both rivals. wfc runs as shipped, with checkpoints and the sandbox. The model is a
script on loopback that takes four seconds over its answer. acpx needs Node.js 22: `.ci/install-agents codex` has it.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measure import ROOT, WFC, print_table, process
from tests.support.model_server import ModelServer, Write
from tests.support.real_agents import NODE, install_agent
from tests.support.recipes import recipe, step
from tests.support.scratch import Scratch

ACPX = "acpx@0.19.1"
COMMANDS = {"opencode": "opencode acp", "claude": "claude-agent-acp"}
STEPS, ROUNDS, THINKING_SECONDS = 4, 2, 4
FLOW = """import { acp, defineFlow } from "acpx/flows";
const prompts = %s;
const node = (prompt) => acp({ session: { isolated: true }, prompt: () => prompt });
export default defineFlow({
  name: "gap",
  startAt: "s0",
  nodes: Object.fromEntries(prompts.map((prompt, n) => [`s${n}`, node(prompt)])),
  edges: prompts.slice(1).map((_, n) => ({ from: `s${n}`, to: `s${n + 1}` })),
});
"""
PROMPTS = [f"Do part {number}." for number in range(STEPS)]


def acpx_program() -> Path:
    home = ROOT / ".tools" / "peers" / ACPX
    if not (program := home / "node_modules/.bin/acpx").exists():
        subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--prefix", home, ACPX], check=True)
    return program


class Trial:
    def __init__(self, agent: str, folder: Path) -> None:
        self.scratch, self.model = Scratch(folder), ModelServer()
        install_agent(self.scratch, agent, self.model)
        if not (self.scratch.bin / "node").exists():
            self.scratch.link("node", NODE)
        self.scratch.env["PATH"] += ":/usr/bin:/bin"  # For the sandbox's programs. The agent is named, and found first.
        steps = (step(f"s{number}", prompt, "wf-coder") for number, prompt in enumerate(PROMPTS))
        self.scratch.write("gap.workflow.json", recipe(*steps))
        self.scratch.write("gap.flow.ts", FLOW % json.dumps(PROMPTS))
        self.run("git", "init", "--quiet")
        self.run("git", "add", ".")
        self.run("git", "-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "--quiet", "-m", "Start")

    def run(self, *argv: object) -> str:
        return process(argv, self.scratch.root, **self.scratch.env)[1]

    def gaps(self, *argv: object, with_reply: bool = False) -> tuple[list[float], list[float]]:
        """Those before a step, and those before the turn after a reply, which is sent while the first step works."""
        between_steps, after_reply, answered = [], [], []

        def begin(gaps, move):
            return lambda request: (answered and gaps.append(time.monotonic() - answered[-1]), move)[1]

        def answer(request):
            done = time.monotonic() + THINKING_SECONDS
            if with_reply and not answered:
                self.run(WFC, "reply", json.loads(self.run(WFC, "list", "--json"))["runs"][0]["id"], "One more thing.")
            time.sleep(max(0, done - time.monotonic()))
            answered.append(time.monotonic())
            return "Done."

        for number, prompt in enumerate(PROMPTS):
            self.model.script(prompt, begin(between_steps, Write(self.scratch.root / f"{number}.txt")), answer)
        if with_reply:
            self.model.script(PROMPTS[0], begin(after_reply, Write(self.scratch.root / "0.txt", "more")), answer)
        self.run(*argv)
        assert not self.model.unplayed()
        for number in range(STEPS):
            (self.scratch.root / f"{number}.txt").unlink()  # Fails unless the step did its work.
        return between_steps, after_reply


def compare(agent: str, folder: Path) -> list[str]:
    trial, acpx = Trial(agent, folder), acpx_program()
    ours, replies, theirs = [], [], []
    for _ in range(ROUNDS):
        theirs += trial.gaps(acpx, "--approve-all", "--agent", COMMANDS[agent], "flow", "run", "gap.flow.ts")[0]
        between_steps, after_reply = trial.gaps(WFC, "run", "gap.workflow.json", "--backend", agent, with_reply=True)
        ours += between_steps
        replies += after_reply
    trial.model.close()
    rival = statistics.median(theirs)
    cells = (f"{gap:.2f} (**{gap / rival:.2f}x**)" for gap in map(statistics.median, (ours, replies)))
    return [agent, f"{rival:.2f}", *cells]


def main() -> None:
    rows = []
    for agent in sys.argv[1:] or COMMANDS:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(compare(agent, Path(folder)))
    header = ["Agent", "acpx, between steps", "wfc, between steps", "wfc, after a reply"]
    print_table("Seconds from a model's last reply to its next request", header, rows)


if __name__ == "__main__":
    main()
