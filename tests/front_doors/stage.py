"""Real runs, of small programs, for the page, the monitor and the MCP server to show and steer."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import wfc
from tests.support.scratch import until
from wfc_runtime.service.runs import Runs

HOSTILE = (
    '</pre><script>window.hacked = 1</script><img src=x onerror="window.hacked = 1"> [bold red]x[/] \x1b]0;t\x07\u202e'
)
PROGRAMS = r"""
[agents]
echo.command = "cat"
flaky.command = "test -e fixed || { echo 'not fixed yet' >&2; exit 1; }"
slow.command = "echo warming up >&2; until test -e go; do sleep 0.02; done; echo nearly there >&2; cat"
quick.command = "true"
chatty.command = '''
line=1; while [ $line -le 2000 ]; do echo "line $line of the build"; line=$((line + 1)); done >&2
until test -e go; do sleep 0.02; done'''
writer.command = "echo second >> notes.txt"
tidier.command = "rm gone.txt; cat old.txt > new.txt; rm old.txt"
guarded.command = "touch deployed"
dropper.command = "touch dropped"
asker.command = '''
said=$(cat)
case "$said" in
  *'?') printf '{"severity": "warning", "message": "%s"}' "$said" >"$WFC_SIGNAL" ;;
  *) echo "heard $said" ;;
esac'''
noter.command = '''echo '{"severity": "info", "message": "halfway"}' >"$WFC_SIGNAL"'''

[permissions]
ask = ["shell:touch *"]
"""


def step(id, agent="echo", prompt="hello", **more):
    return {"type": "step", "id": id, "agent": agent, "prompt": prompt, **more}


def loop(id, *steps, cap=2, at_cap="pause"):
    never = {"containsText": "never said"}
    return {"type": "repeat", "id": id, "steps": steps, "maxIterations": cap, "onMaxIterations": at_cap} | {
        "stopCondition": never
    }


def parallel(id, *branches, join="all"):
    return {"type": "parallel", "id": id, "joinPolicy": join, "branches": branches}


def recipe(*steps, name="demo", **more):
    return {"name": name, "steps": steps, **more}


class Stage:
    def __init__(self, scratch):
        self.scratch, self.root, self.db = scratch, scratch.root, scratch.env["WFC_DB"]
        scratch.write("wfc.toml", PROGRAMS)
        self.runs = Runs(self.db)

    def run(self, *steps, name="demo", **launch):
        """The id of a run that has paused or ended."""
        hints = dict.fromkeys(launch.get("inputs", ()), "text")
        workflow = wfc.compile(recipe(*steps, name=name, inputs=hints), workspace=self.root)
        with ThreadPoolExecutor() as threads:  # Playwright and Textual have this thread's event loop.
            return threads.submit(wfc.run, workflow, db=self.db, trust=True, **launch).result().id

    def start(self, *steps):
        """The id of a run that another process drives."""
        self.scratch.start("run", self.scratch.write("demo.workflow.json", recipe(*steps)))
        return until(self.runs.listing)[0].id

    def make_repository(self):
        for name, text in {"notes.txt": "first\n", "gone.txt": "short-lived\n", "old.txt": "moving\n"}.items():
            self.scratch.write(name, text)
        subprocess.run(["git", "init", "-q"], cwd=self.root, check=True)

    def edit_files(self):
        """The id of a run in which `write` adds a line, and `tidy` deletes one file and renames another."""
        self.make_repository()
        return self.run(step("write", "writer"), step("tidy", "tidier"))

    def reaches(self, run, status):
        until(lambda: self.runs.headline(run).status == status)
        return self.runs.view(run)

    def close(self):
        (self.root / "go").touch()  # So that no detached run outlives its test.
        until(lambda: all(run.status != "running" for run in self.runs.listing()))
        self.runs.store.close()
