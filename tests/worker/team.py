"""Real `wfc worker` processes on a real Postgres, with shell programs for agents."""

import asyncio
import signal
import subprocess
import sys
from collections import Counter

from tests.support.postgres import query
from tests.support.recipes import recipe
from tests.support.scratch import until
from wfc_runtime.service.launch import Options, find_target, prepare_run
from wfc_runtime.service.runs import Runs
from wfc_runtime.workspace.project import Project

HEARTBEAT_TIMEOUT = 3
# Each turn adds a line to `turns`: its run, its node, its own process and its worker's.
NOTE = 'echo "$WFC_RUN_ID $WFC_NODE_ID $$ $PPID" >>turns'
AGENTS = f"""
[agents.scripted]
command = '{NOTE}; cat'
[agents.slow]
command = '{NOTE}; sleep 0.1; echo $$'
[agents.held]
command = '{NOTE}; until [ -e go ]; do sleep 0.05; done; echo $$'
[agents.asking]
command = '''{NOTE}; [ "$(cat)" = yes ] || echo '{{"severity": "warning", "message": "May I?"}}' >"$WFC_SIGNAL"'''
"""
IDLE = """echo '{"outcome": "idle", "cursor": null}'"""


class Team:
    def __init__(self, scratch, server):
        self.box, self.server, self.url = scratch, server, server.new_database()
        scratch.env["WFC_DB"] = self.url
        scratch.write("wfc.toml", AGENTS)
        scratch.write("turns", "")
        self.runs = Runs(self.url)
        self.workers = []

    def hire(self, *flags, count=1, wait=True):
        """Start workers, and return the last."""
        for _ in range(count):
            log = self.box.home / f"worker{len(self.workers)}.log"
            with log.open("w") as file:
                command = ["-P", "-m", "wfc", "worker", f"--heartbeat-timeout={HEARTBEAT_TIMEOUT}", *map(str, flags)]
                worker = subprocess.Popen(
                    [sys.executable, *command], cwd=self.box.root, env=self.box.env, stdout=file, stderr=file
                )
            worker.said = log.read_text
            self.workers.append(worker)
        if wait:
            until(lambda: all("serving" in each.said() or each.poll() is not None for each in self.workers[-count:]))
        return worker

    def launch(self, *nodes, count=1, add_dirs=(), workspace=None, **options):
        """Detach runs from this process, which is quicker than the command, and return their ids."""
        project = Project(workspace or self.box.root, add_dirs)
        target = find_target(project, str(self.box.root / self.box.write("sample.workflow.json", recipe(*nodes))))

        async def launch():
            prepared = [await prepare_run(target, project, Options(trust=True, **options)) for _ in range(count)]
            return [await self.runs.start(record, detach=True) for record in prepared]

        return asyncio.run(launch())

    def send(self, run, control):
        asyncio.run(self.runs.send(run, control, detach=True))

    def settled(self, run):
        until(lambda: self.runs.headline(run).status != "running")
        return self.runs.view(run)

    def turns(self):
        lines = map(str.split, (self.box.root / "turns").read_text().splitlines())
        return [(run, node, int(pid), int(worker)) for run, node, pid, worker in lines]

    def attempts(self):
        return Counter(node for _, node, _, _ in self.turns())

    def turn_at(self, node, attempt=1):
        """Wait for that attempt to start, and return its process's id and its worker."""
        until(lambda: self.attempts()[node] >= attempt)
        _, _, pid, parent = [turn for turn in self.turns() if turn[1] == node][attempt - 1]
        return pid, next((worker for worker in self.workers if worker.pid == parent), None)

    def release_held_turns(self):
        self.box.write("go", "")

    def jobs(self):
        return dict(query(self.url, "SELECT status::text, count(*) FROM procrastinate_jobs GROUP BY 1"))

    def close(self):
        if self.box.root.exists():
            self.release_held_turns()
        for worker in self.workers:
            worker.send_signal(signal.SIGCONT)
            worker.terminate()
        try:
            for worker in self.workers:
                worker.wait(30)
                assert "Traceback" not in worker.said(), worker.said()
        finally:
            for worker in self.workers:
                worker.kill()
            self.runs.store.close()
