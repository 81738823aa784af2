"""The dead time between two steps on a real agent, beside acpx: `python -m benchmarks.step_gap [AGENT]...`.

It runs from one step's last model reply to the next step's first request. Each step edits a file in a git repository,
and gets a fresh agent session from both rivals. wfc runs as shipped, with checkpoints and the sandbox.

wfc starts the next agent while a step works, so its gap depends on how long that is. The model is a script on loopback,
which takes `--work` seconds over the answers of the first steps, and then gives the rest at once. The last step is sent
replies while it works. acpx's flows take no replies, so those gaps are compared with its gap between steps.

acpx needs Node.js 22, which `.ci/install-agents codex` provides.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from benchmarks.measure import ROOT, WFC, print_row, print_table, process
from tests.support.confinement import add_sandbox, start_repository
from tests.support.model_server import ModelServer, Shell, Write
from tests.support.real_agents import NODE, install_agent
from tests.support.recipes import recipe, step
from tests.support.scratch import Scratch

ACPX = "acpx@0.19.1"
COMMANDS = {"opencode": "opencode acp", "claude": "claude-agent-acp"}
WORKING_STEPS, INSTANT_STEPS, REPLIES = 3, 2, 3
PROMPTS = [f"Do part {number}." for number in range(WORKING_STEPS + INSTANT_STEPS + 1)]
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

Gaps = dict[str, list[float]]  # By what came before each: "working", "instant" or "reply".


def acpx_program() -> Path:
    home = ROOT / ".tools" / "peers" / ACPX
    if not (program := home / "node_modules/.bin/acpx").exists():
        subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--prefix", home, ACPX], check=True)
    return program


class Trial:
    def __init__(self, agent: str, folder: Path, work_seconds: float) -> None:
        self._agent, self._work_seconds = agent, work_seconds
        self._scratch, self.model = Scratch(folder), ModelServer()
        self._last_answer: tuple[str, float] | None = None
        scratch = self._scratch
        install_agent(scratch, agent, self.model)
        add_sandbox(scratch)
        if not (scratch.bin / "node").exists():
            scratch.link("node", NODE)
        steps = (step(f"s{number}", prompt, "wf-coder") for number, prompt in enumerate(PROMPTS))
        scratch.write("gap.workflow.json", recipe(*steps))
        scratch.write("gap.flow.ts", FLOW % json.dumps(PROMPTS))
        start_repository(scratch)

    def time_acpx(self, gaps: Gaps) -> None:
        self._script_steps(gaps, "Done.")
        self._play(acpx_program(), "--approve-all", "--agent", COMMANDS[self._agent], "flow", "run", "gap.flow.ts")

    def time_wfc(self, gaps: Gaps) -> None:
        def send_replies(request):
            run = json.loads(self._run(WFC, "list", "--json"))["runs"][0]["id"]
            for number in range(REPLIES):
                self._run(WFC, "reply", run, f"Also see to point {number}.")
            return self._answer("reply")(request)

        self._script_steps(gaps, send_replies)
        for _ in range(REPLIES):
            # No rule allows this, so the run would pause if it had no sandbox or no checkpoints.
            self.model.script(
                PROMPTS[-1], self._opening(gaps, Shell("sort README.md -o sorted")), self._answer("reply")
            )
        self._play(WFC, "run", "gap.workflow.json", "--backend", self._agent)

    def _script_steps(self, gaps: Gaps, last_answer: object) -> None:
        self._last_answer = None
        answers = [*[self._answer("working")] * WORKING_STEPS, *[self._answer("instant")] * INSTANT_STEPS, last_answer]
        for number, (prompt, answer) in enumerate(zip(PROMPTS, answers, strict=True)):
            self.model.script(prompt, self._opening(gaps, Write(self._scratch.root / f"{number}.txt")), answer)

    def _opening(self, gaps: Gaps, move: object):
        def play(request):
            if self._last_answer:
                kind, moment = self._last_answer
                gaps[kind].append(time.monotonic() - moment)
            return move

        return play

    def _answer(self, kind: str):
        def play(request):
            time.sleep(self._work_seconds if kind == "working" else 0)
            self._last_answer = kind, time.monotonic()
            return "Done."

        return play

    def _play(self, *argv: object) -> None:
        self._run(*argv)
        assert not self.model.unplayed()
        for number in range(len(PROMPTS)):
            (self._scratch.root / f"{number}.txt").unlink()  # Fails unless the step did its work.

    def _run(self, *argv: object) -> str:
        return process(argv, self._scratch.root, **self._scratch.env)[1]


def compare(agent: str, work_seconds: float, rounds: int) -> None:
    ours, theirs = defaultdict(list), defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(agent, Path(folder), work_seconds)
        for _ in range(rounds):
            trial.time_acpx(theirs)
            trial.time_wfc(ours)
        trial.model.close()
    theirs["reply"] = theirs["working"]
    cases = {
        "working": f"a step that works for {work_seconds:g} s",
        "instant": "a step that ends at once",
        "reply": "a turn with a reply queued",
    }
    for kind, case in cases.items():
        wfc, acpx = statistics.median(ours[kind]), statistics.median(theirs[kind])
        print_row([agent, case, f"{wfc:.2f} s", f"{acpx:.2f} s", f"**{wfc / acpx:.2f}x**"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="*", metavar="AGENT", default=list(COMMANDS), help=" or ".join(COMMANDS))
    parser.add_argument("--work", type=float, default=5, help="how many seconds a working step takes")
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    print_table("From a model's last reply to its next request", ["Agent", "After", "wfc", "acpx", "Ratio"], [])
    for agent in options.agents:
        compare(agent, options.work, options.rounds)


if __name__ == "__main__":
    main()
