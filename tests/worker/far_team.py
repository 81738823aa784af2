"""Real `wfc worker --repo` processes. Each has a disk of its own, and sees of the rest only `origin`."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys

from tests.support.confinement import link_programs
from tests.support.mounts import private_mounts
from tests.support.recipes import recipe
from tests.support.repositories import IDENTITY, Repo
from tests.support.scratch import until
from tests.worker.team import HEARTBEAT_TIMEOUT
from wfc_runtime.service.launch import Options, find_target
from wfc_runtime.service.remote.launch import prepare_remote_run
from wfc_runtime.service.runs import Runs
from wfc_runtime.workspace.project import Project

FILES = {
    ".gitignore": ".env\ndeps/\n",
    "wfc.toml": '[agents.sh]\ncommand = "sh"\n',
    "a.txt": "one\n",
    "old.txt": "old\n",
}
# Hides the folder $1 but for the disk $2, which may be a small one of $3, and then runs the rest.
_ENTER = """
exec 3<"$2"; mount -t tmpfs tmpfs "$1"; mkdir -p "$2"; mount --no-canonicalize --bind /proc/self/fd/3 "$2"; exec 3<&-
[ -z "$3" ] || { mkdir -p "$2/.local/share"; mount -t tmpfs -o "size=$3" tmpfs "$2/.local/share"; }
cd "$2"; PATH=$4; shift 4; exec "$@"
"""


class FarTeam:
    """`board` is for a test to watch and hold steps by. Runs never keep their files there."""

    def __init__(self, scratch, server, shared):
        self.box, self.url, self.workers = scratch, server.new_database(), []
        self.origin, self.board, self.bin = shared / "shop.git", shared / "board", shared / "bin"
        self.board.mkdir()
        link_programs(scratch, "head", "ln", "chmod", "mv")
        scratch.env["WFC_DB"] = self.url
        self.repo = Repo(scratch.root, FILES)
        self.repo.git("init", "-q", "--bare", "-b", "main", self.origin)
        self.repo.git("remote", "add", "origin", self.origin)
        self.publish()
        self.runs = Runs(self.url)

    def publish(self, files=None):
        if files:
            self.repo.write(files)
            self.repo.commit("more")
        self.repo.git("push", "-q", "origin", "main")

    def clone(self, name):
        self.repo.git("clone", "-q", "--no-local", self.origin, self.box.home / name)
        return Repo(self.box.home / name)

    def hire(self, *flags, disk=None, size="", settings="", wait=True):
        if not self.bin.exists():
            shutil.copytree(self.box.bin, self.bin, symlinks=True)
        disk = disk or self.box.home / f"disk{len(self.workers)}"
        (disk / ".config/wfc").mkdir(parents=True, exist_ok=True)
        (disk / ".config/wfc/wfc.toml").write_text(settings)
        enter = [*private_mounts(), "sh", "-ec", _ENTER, "sh", self.box.home.parent, disk, size, self.bin]
        command = [sys.executable, "-P", "-m", "wfc", "worker", f"--heartbeat-timeout={HEARTBEAT_TIMEOUT}"]
        env = self.box.env | IDENTITY | {"HOME": str(disk), "PATH": os.defpath, "BOARD": str(self.board)}
        del env["WFC_TRUST"]
        log = self.board / f"worker{len(self.workers)}.log"
        with log.open("w") as file:
            argv = map(str, [*enter, *command, f"--repo=file://{self.origin}", *flags])
            worker = subprocess.Popen(list(argv), env=env, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
        worker.said, worker.disk = log.read_text, disk
        self.workers.append(worker)
        if wait:
            self.wait_for(worker)
        return worker

    def wait_for(self, worker):
        until(lambda: "serving" in worker.said() or worker.poll() is not None, 90)
        assert worker.poll() is None, worker.said()

    def recipe(self, *nodes, **fields):
        """Outside the repository, so that it is no uncommitted work."""
        return self.box.root / self.box.write("../sample.wfc.json", recipe(*nodes, **fields))

    def launch(self, *nodes, **options):
        """From this process, which is quicker than the command."""
        project = Project(self.box.root)
        target = find_target(project, str(self.recipe(*nodes)))

        async def launch():
            return await self.runs.start(await prepare_remote_run(target, project, Options(trust=True, **options)))

        return asyncio.run(launch())

    def send(self, run, control):
        asyncio.run(self.runs.send(run, control, detach=True))

    def settled(self, run, seconds=60):
        until(lambda: self.runs.headline(run).status != "running", seconds)
        return self.runs.view(run)

    def noted(self, name):
        """Wait until a step has written to that file of the board."""
        return until(lambda: (self.board / name).exists() and (self.board / name).read_text().strip(), 60)

    def close(self):
        (self.board / "go").touch()
        try:
            for worker in self.workers:
                worker.send_signal(signal.SIGCONT)
                worker.terminate()
            for worker in self.workers:
                worker.wait(30)
                assert "Traceback" not in worker.said(), worker.said()
        finally:
            for worker in self.workers:
                worker.kill()
            self.runs.store.close()
