"""While a run goes on, the event loop runs no git and reads nothing in the workspace, where either could be slow."""

import json
import subprocess
import sys

import pytest

from tests.support.recipes import command, for_each, recipe, repeat, stop_file
from tests.support.repositories import Repo

# An audit hook cannot be removed, so it gets a process of its own.
PROGRAM = """
import asyncio, json, sys, traceback, wfc

workspace, found = sys.argv[1], set()

def audit(event, arguments):
    is_git = event == "subprocess.Popen" and "git" in str(arguments[0])
    is_read = event in ("open", "os.scandir", "os.listdir") and str(arguments[0]).startswith(workspace)
    if (is_git or is_read) and asyncio._get_running_loop():
        found.add(" < ".join(frame.f_code.co_name for frame, _ in list(traceback.walk_stack(None))[:7]))

async def main():
    async with wfc.AsyncClient() as client:
        run = await client.start(workflow, trust=True)
        sys.addaudithook(audit)
        print(json.dumps([(await client.wait(run)).status, sorted(found)]))

workflow = wfc.compile(f"{workspace}/job.wfc.json", workspace=workspace)
asyncio.run(main())
"""


@pytest.mark.slow
def test_checkpoints_copies_and_stop_files_are_left_to_threads(tmp_path):
    verdict = command("verdict", """echo '{"ok": true}' > verdict.json""", env={"DIR": "{{run.dir}}"})
    each = for_each("each", ["x", "y"], command("edit", 'touch "$NAME"', env={"NAME": "{{item}}"}), isolate=True)
    job = recipe(repeat("rounds", verdict, stopCondition=stop_file()), each)
    repo = Repo(tmp_path.resolve(), {"job.wfc.json": json.dumps(job)})
    done = subprocess.run([sys.executable, "-c", PROGRAM, repo.top], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == ["completed", []] and {"x", "y"} <= set(repo.files())
