"""A turn's jail and what must be done around each of its commands. All of it blocks, so it runs on a thread."""

import itertools
import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Struct

from wfc_compiler.text import one_line
from wfc_runtime.config import SandboxTable
from wfc_runtime.messages import Access
from wfc_runtime.permissions.path_patterns import is_inside
from wfc_runtime.permissions.policy import Policy
from wfc_runtime.sandbox import layout
from wfc_runtime.sandbox.blocks import Block, walls_met
from wfc_runtime.sandbox.deliverables import add_placeholders, remove_placeholders, writable_deliverables
from wfc_runtime.sandbox.git.private_copy import PrivateCopy
from wfc_runtime.sandbox.git.repositories import Repositories
from wfc_runtime.sandbox.jail import Command, Jail, Unavailable
from wfc_runtime.sandbox.set_aside import remove_tree, set_aside, unlock
from wfc_runtime.sandbox.survey import Findings, Survey
from wfc_runtime.sandbox.trial import search_path, start_jail
from wfc_runtime.sandbox.variables import confined_environment
from wfc_runtime.sandbox.walls import Mode, Walls
from wfc_runtime.workspace.git import GitError

STATE_FILE = "state"
_GIT_SECONDS = 300


class State(Struct):
    """Saved around each command, so that what a crash leaves unsettled can be settled later."""

    policy: Policy
    settings: SandboxTable
    unsettled: bool = False  # A confined process may have run since the files were last looked at.
    protected: dict[str, str | None] = {}  # Those that no confined process made.
    unlisted: set[str] = set()
    placeholders: list[str] = []
    copies: list[PrivateCopy] = []


class Enclosure:
    def __init__(self, state: State, folder: Path, env: Mapping[str, str], aside: Path) -> None:
        """`folder` is its own, and goes with it. `aside` is where new protected files are put."""
        self._state, self._folder, self._aside = state, folder, aside
        self._env = {"HOME": str(Path.home()), **env}
        self._variables = confined_environment(self._env, state.settings.env)
        self._survey = Survey(state.policy)
        self._numbers = itertools.count()
        self._git_mode: Mode = "write" if state.policy.deliverables is None else "read"
        self._running = 0
        self._expected: set[str] = set()
        self._sockets: set[str] | None = None
        self._found = Findings()
        self.jail: Jail | None = None

    def follow(self, policy: Policy) -> list[Block]:
        """Take up a policy with new answers. A jail's walls are fixed, so more of them needs a new jail."""
        if _file_answers(policy) == _file_answers(self._state.policy):
            return []
        before, self._state.policy, self._survey = self._state.policy, policy, Survey(policy)
        if not self.jail or set(self._opened(before)) == set(self._opened(policy)):
            return []
        blocks = self._stop()
        del self._walls
        return blocks

    def expect(self, path: str) -> None:
        """A file tool has been allowed to write this."""
        if self._state.policy.protects(path):
            self._expected.add(path)

    def prepare(self, argv: Sequence[str], cwd: str, env: Mapping[str, str], line: str) -> tuple[Path, list[Block]]:
        """Returns a script that runs the command. `finish` should follow it."""
        state, jail = self._state, self._standing_jail()
        blocks = self._sweep() + self._carry_back()
        if state.policy.deliverables is not None:
            state.placeholders += add_placeholders(writable_deliverables(state.policy), line)
        modes = self._modes()
        walls = self._walls.with_modes(modes)
        git_folders = self._repositories.private_folders(state.policy, walls, self._folder / "shared")
        self._running += 1
        self._save(unsettled=True)
        script = self._folder / f"{next(self._numbers)}.sh"
        variables = {**self._variables, "PWD": cwd, **env}
        jail.script(Command(list(argv), cwd, variables, modes, git_folders, self._git_mode), script)
        return script, blocks

    def finish(self, line: str, cwd: str, failed: bool) -> list[Block]:
        self._running = max(self._running - 1, 0)
        modes = self._modes() | {copy.folder.real: self._git_mode for copy in self._state.copies}
        met = walls_met(line, cwd, self._walls.with_modes(modes), self._env["HOME"], failed=failed)
        return [*met, *self.settle()]

    def settle(self) -> list[Block]:
        """Make the workspace safe for what runs unconfined, and bring the real repository up to date."""
        if not self._state.unsettled:
            return []
        is_idle = not self._running and not (self.jail and self.jail.is_busy())
        blocks = self._sweep() + self._carry_back()
        if not self._running:
            remove_placeholders(self._state.placeholders)
            self._state.placeholders.clear()
        if is_idle:
            self._repositories.drop_stale()
        self._save(unsettled=not is_idle)
        return blocks

    def adopt(self) -> None:
        """An allowed command has ended, and what it made is its own affair."""
        if self._state.unsettled:
            self._accept(self._look())

    def close(self) -> list[Block]:
        blocks = self._stop()
        remove_tree(self._folder)
        return blocks

    @cached_property
    def _repositories(self) -> Repositories:
        return Repositories(self._state.policy.roots, self._state.copies, self._env)

    @cached_property
    def _walls(self) -> Walls:
        return layout.lay_out(self._state.policy, self._state.settings, self._env, self._repositories)

    def _standing_jail(self) -> Jail:
        if self.jail and self.jail.is_standing():
            return self.jail
        if self.jail:
            self.jail.close()
        folder = self._folder / f"jail-{os.getpid()}-{next(self._numbers)}"
        self.jail = start_jail(self._walls, folder, self._folder / "shared", self._variables, self._search_path)
        self._repositories.write_personal_settings(self._state.policy.roots[0], self.jail.home)
        return self.jail

    def _stop(self) -> list[Block]:
        try:
            if self.jail:
                self.jail.clear()
            self._running = 0
            return self.settle()
        finally:
            if self.jail:
                self.jail.close()
                self.jail = None

    def _look(self) -> Findings:
        policy = self._state.policy
        writable = [path for path, mode in self._walls.modes.items() if mode == "write"]
        outermost = [path for path in writable if not is_inside(path, set(writable) - {path})]
        return self._survey.look(outermost, self._read_only_places() if policy.restricts("fs_read") else ())

    def _read_only_places(self) -> set[str]:
        opened = layout.opened(self._state.policy, self._state.settings, self._env, "fs_read")
        places = {*map(os.path.realpath, opened), *layout.restricted_places(self._state.policy, self._env, self._walls)}
        return {path for path in places if self._walls.mode_of(path) == "read"}

    def _sweep(self) -> list[Block]:
        """Move aside each protected file that a confined process may have made."""
        state, found, blocks = self._state, self._look(), []
        if state.unsettled:
            unlocked = set(state.unlisted)
            while locked := found.unlisted - unlocked:  # Its mode would keep what is in it from being found.
                for folder in locked:
                    unlock(folder)
                unlocked |= locked
                found = self._look()
            new = [path for path in found.protected.items() if path not in state.protected.items()]
            blocks = [self._set_aside(path) for path, _ in new if not any(is_inside(e, [path]) for e in self._expected)]
            if self._restore_links() or blocks:
                found = self._look()
        self._accept(found)
        return blocks

    def _set_aside(self, path: str) -> Block:
        access = Access("fs_write", path)
        try:
            return Block(access, f"{path} is protected, so it was moved to {set_aside(path, self._aside)}")
        except OSError as error:
            return Block(access, f"{path} is protected and new, and could not be moved aside ({error}); check it")

    def _restore_links(self) -> bool:
        lost = {path: says for path, says in self._state.protected.items() if says and not os.path.lexists(path)}
        restorable = [
            path
            for path in lost
            if os.path.realpath(folder := os.path.dirname(path)) == folder and os.path.isdir(folder)
        ]
        for path in restorable:
            os.symlink(lost[path], path)
        return bool(restorable)

    def _accept(self, found: Findings) -> None:
        self._found, self._state.protected, self._state.unlisted = found, found.protected, found.unlisted
        # Those that come later are the turn's own.
        self._sockets = found.sockets if self._sockets is None else self._sockets & found.sockets

    def _modes(self) -> dict[str, Mode]:
        policy, found = self._state.policy, self._found
        modes: dict[str, Mode] = {}
        if policy.deliverables is not None:
            opened = map(os.path.realpath, layout.opened(policy, self._state.settings, self._env, "fs_write"))
            modes |= dict.fromkeys(policy.roots, "read")
            modes |= dict.fromkeys(filter(os.path.exists, (*writable_deliverables(policy), *opened)), "write")
        files = (path for path, says in found.protected.items() if says is None)
        modes |= dict.fromkeys((*files, *filter(os.path.exists, found.targets)), "read")
        modes |= dict.fromkeys(
            filter(os.path.exists, (*found.hidden, *found.unlisted, *(self._sockets or ()))), "hidden"
        )
        covers = [path for path, mode in modes.items() if mode == "hidden" and os.path.isdir(path)]
        return {
            path: mode
            for path, mode in modes.items()
            if self._walls.shows(path) and not is_inside(os.path.dirname(path), covers)
        }

    def _carry_back(self) -> list[Block]:
        if not self._state.unsettled:
            return []
        return [Block(None, f"git: {refusal}") for refusal in self._repositories.carry_back(self._confined_git)]

    def _confined_git(
        self, copy: PrivateCopy, *arguments: str, stdin: bytes = b"", accept: Sequence[int] = (0,)
    ) -> bytes:
        script, git = self._folder / "git.sh", shutil.which("git", path=self._search_path) or "git"
        env = {"GIT_CONFIG_GLOBAL": os.devnull, "PATH": self._search_path, "HOME": self._env["HOME"]}
        try:
            self._standing_jail().script(
                Command([git, *arguments], copy.root, env, self._modes(), [copy.folder]), script
            )
            done = subprocess.run(
                ["/bin/sh", script], input=stdin, capture_output=True, timeout=_GIT_SECONDS, check=False
            )
        except (subprocess.TimeoutExpired, Unavailable) as error:
            raise GitError(str(error)) from None
        if done.returncode not in accept:
            raise GitError(one_line(done.stderr.decode(errors="replace"), 200))
        return done.stdout

    @cached_property
    def _search_path(self) -> str:
        return search_path(self._env, self._state.policy.roots)

    def _opened(self, policy: Policy) -> Iterator[tuple[str, str]]:
        for capability in ("fs_read", "fs_write"):
            for path in layout.opened(policy, self._state.settings, self._env, capability):
                if not is_inside(path, policy.roots):
                    yield capability, path

    def _save(self, *, unsettled: bool) -> None:
        self._state.unsettled = unsettled
        draft = self._folder / f"{STATE_FILE}.new"
        draft.write_text(json.dumps(msgspec.to_builtins(self._state)))  # Unlike msgspec, it takes any file's name.
        draft.replace(self._folder / STATE_FILE)


def _file_answers(policy: Policy) -> list[object]:
    return [answer for answer in policy.answers if answer.access.capability in ("fs_read", "fs_write")]
