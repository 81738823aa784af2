"""Files that wfc, git or a coding agent would later execute or obey. Being inside a root is not enough to edit them."""

import os
from collections.abc import Sequence
from functools import cached_property

from wfc_runtime.permissions import repository
from wfc_runtime.permissions.path_patterns import Matcher, escape_path, glob_matcher

# What wfc and the coding agents look for on `PATH`, and start outside the sandbox.
HELPER_PROGRAMS = ("bash", "bwrap", "cat", "env", "gh", "git", "node", "nsenter", "rg", "rm", "sh", "zsh")
_GIT_FOLDER = "./**/.git/{,modules/*/,modules/*/*/,worktrees/*/}"
_SETTINGS = (
    "./**/{wfc.toml,*.plan.json,.kiroignore,.mcp.json,opencode.json,opencode.jsonc}",
    "./**/.kiro/{workflows,agents,settings,hooks,powers,workspace-roots}",
    "./**/.{claude,claude.json,codex,gemini,opencode}",
    _GIT_FOLDER + "{hooks,config,config.worktree,commondir,gitdir}",
    "./{.config,.local/state,Library/Application Support}/{wfc,opencode,git}",  # A root can be a home folder.
    "./.gitconfig",
)
# Other names in `.git` stay free: recipes keep scratch files there, where they can never be committed.
_GIT_STATE = (
    "./**/.git/{refs,packed-refs,reftable,objects,index,logs,info,shallow,*HEAD}",
    "./**/.git/{modules,worktrees,rebase-merge,rebase-apply,sequencer}",
)


class ProtectedFiles:
    def __init__(self, roots: Sequence[str], of_run: Sequence[str]) -> None:
        self._roots, self._of_run = roots, of_run

    def is_obeyed(self, path: str) -> bool:
        return self._is_setting(path) or _makes_repository(path)

    def is_git_state(self, path: str) -> bool:
        """Branches and history, which are for git alone to write."""
        return self._is_git_state(path)

    @cached_property
    def _is_setting(self) -> Matcher:
        of_run = [os.path.join(self._roots[0], path) for path in self._of_run]
        of_git = [path for root in self._roots for path in repository.hooks_and_settings(root)]
        return glob_matcher((*_SETTINGS, *map(escape_path, (*of_git, *of_run))), self._roots, widely=True)

    @cached_property
    def _is_git_state(self) -> Matcher:
        return glob_matcher(_GIT_STATE, self._roots, widely=True)


def _makes_repository(path: str) -> bool:
    """A repository's settings can name a program for `git status` to run, and any folder with a `HEAD` can be one."""
    folder, name = os.path.split(path)
    name = name.lower()
    if name == ".git":  # As a file, it says where a worktree's repository is.
        return not os.path.isdir(path)
    if "/.git/" in path:
        return False
    if name == "head":
        return not os.path.isdir(path)
    return name in ("config", "config.worktree", "commondir") and os.path.lexists(os.path.join(folder, "HEAD"))
