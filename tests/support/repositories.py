"""A real git repository to work in, and an account of its files that owes nothing to wfc."""

import os
import stat
import subprocess
from pathlib import Path

IDENTITY = {f"GIT_{who}_{what}": "t@example.invalid" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


class Repo:
    def __init__(self, top, files=None, *init):
        """With `files`, make the repository and commit them."""
        self.top = Path(top)
        if files is not None:
            self.top.mkdir(parents=True, exist_ok=True)
            self.git("init", "-q", "-b", "main", *init)
            self.git("config", "user.name", "t")
            self.git("config", "user.email", "t@example.invalid")
            self.write(files)
            self.commit("first")

    def git(self, *arguments, check=True):
        command = ["git", "-c", "gc.auto=0", *arguments]
        done = subprocess.run(command, cwd=self.top, env=os.environ | IDENTITY, capture_output=True)
        assert not (check and done.returncode), done.stderr
        return os.fsdecode(done.stdout).removesuffix("\n")

    def commit(self, message):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)

    def write(self, files):
        for name, content in files.items():
            (self.top / name).parent.mkdir(parents=True, exist_ok=True)
            (self.top / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, name):
        return (self.top / name).read_text() if (self.top / name).exists() else None

    def subjects(self):
        return self.git("log", "--format=%s", "--topo-order").splitlines()

    def files(self):
        """Each file's permissions and bytes, and each link's target, ignored or not."""
        found = {}
        for folder, folders, names in os.walk(self.top):
            folders[:] = [name for name in folders if name != ".git"]
            for path in (Path(folder, name) for name in (*names, *folders) if name != ".git"):
                name = str(path.relative_to(self.top))
                if path.is_symlink():
                    found[name] = ("link", os.readlink(path))
                elif path.is_file():
                    found[name] = (oct(stat.S_IMODE(path.stat().st_mode)), path.read_bytes())
        return found

    def state(self):
        """The files, the index and the commit."""
        return self.files(), self.git("ls-files", "--stage", "-z"), self.git("rev-parse", "HEAD")
