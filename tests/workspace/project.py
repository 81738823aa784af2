"""A repository whose recipes are shell lines, and a client to run them."""

import json
import shutil

import wfc
from tests.support.recipes import command, recipe
from tests.support.repositories import Repo

START = {".gitignore": "ignored/\n*.log\n.env\n*.wfc.json\nwfc.toml\n", "f.txt": "1\n2\n3\n4\n5\n", "old.txt": "old\n"}
COMMIT = "git add -A && git commit -qm $WFC_NODE_ID"


def sh(id, line="true", **fields):
    """A program that notes each time that it is started."""
    return command(id, f'echo $WFC_NODE_ID >> "$CALLS"; {line}', **fields)


def writes(id, *more, **fields):
    return sh(id, " && ".join([f"echo {id} > {id}.txt", *more]), **fields)


class Project(Repo):
    def __init__(self, scratch):
        for name in ("chmod", "cp", "grep", "head", "ln", "mv", "sed"):
            scratch.link(name, shutil.which(name))
        super().__init__(scratch.root, START)
        self.scratch, self._client = scratch, None
        self._calls = scratch.home / "calls"
        self._calls.touch()
        scratch.env["CALLS"] = str(self._calls)
        self.data = scratch.home / ".local/share/wfc"

    @property
    def client(self):
        self._client = self._client or wfc.Client()
        return self._client

    def close(self):
        if self._client:
            self._client.close()
        self._client = None

    def recipe(self, *nodes, **fields):
        self.write({"sample.wfc.json": json.dumps(recipe(*nodes, **fields))})
        return "sample.wfc.json"

    def run(self, *nodes, **launch):
        return self.client.run(self.recipe(*nodes), **launch)

    def completes(self, *nodes, **launch):
        """The run's id."""
        run = self.run(*nodes, **launch)
        assert run.status == "completed", ([node.error for node in run.nodes], run.pauses)
        return run.id

    def calls(self):
        return " ".join(self._calls.read_text().split())

    def changes(self, run, node=None):
        return {file.path: file.change for file in self.client.diff(run, node).files}

    def notes(self, run):
        return "\n".join(line.text for line in self.client.log(run) if line.kind == "note")

    def status(self):
        return self.git("status", "--porcelain", "-uall").splitlines()

    def copies(self):
        """The worktrees that git knows of besides this one, and anything else in wfc's folder for copies."""
        listed = [line for line in self.git("worktree", "list", "--porcelain").splitlines() if line[:9] == "worktree "]
        return listed[1:] + [str(path) for path in self.data.glob("copies/*/*")]
