"""A command line that leaves a process which is hard to find and to stop."""

import secrets

import psutil

from tests.support.confinement import git
from tests.support.scratch import until


class Stubborn:
    """The process has a session of its own and no variables, and ignores SIGTERM."""

    def __init__(self, user):
        self._user, self._seconds = user, f"300.{secrets.randbelow(10**9)}"
        daemon = f'trap "" TERM; : > started; exec {user.bin}/sleep {self._seconds}'
        self.line = f"setsid env -i /bin/sh -c '{daemon}' >/dev/null 2>&1 & until test -e started; do sleep .01; done"

    def wait(self):
        """The ids of such processes, once there is one."""
        return until(lambda: [pid for pid, words in self._commands().items() if words[-1] == self._seconds], 120)

    def run_id(self):
        [folder] = self._user.home.glob(".local/state/wfc/runs/*")
        return folder.name

    def assert_gone(self):
        user = self._user
        assert self._commands() == {}
        assert git(user, "ls-files", "--others") == "started" and not list(user.root.glob(".git/wfc-*"))
        assert not list(user.home.glob(".local/state/wfc/runs/*/sandboxes/*"))

    def _commands(self):
        """Its own, and those that hold up its sandbox."""
        commands = {process.pid: process.info["cmdline"] or [] for process in psutil.process_iter(["cmdline"])}
        return {
            pid: words
            for pid, words in commands.items()
            if str(self._user.folder) in (line := " ".join(words)) and (self._seconds in line or "bwrap" in words[0])
        }
