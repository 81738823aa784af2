"""The files that say what a run does. A step that could edit them could choose what its own checks are."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from wfc_compiler import ir
from wfc_runtime.agents.agent_set import AgentSet
from wfc_runtime.permissions import shell
from wfc_runtime.permissions.path_patterns import is_inside
from wfc_runtime.permissions.protected import HELPER_PROGRAMS

_INTERPRETERS = re.compile(r"\.|source|(?:ba|da|z|k)?sh|fish|(?:python|node|ruby|perl|php|deno|bun|tsx|pwsh)[\d.]*")
_WITHOUT_SCRIPT = ("-c", "-m", "-e", "--test")


def protecting(agents: AgentSet, recipe: ir.Recipe, files: Iterable[Path], workspace: Path) -> AgentSet:
    """`agents`, kept from editing `files`, the scripts that the run's commands name, and the programs that run it."""
    scripts = (os.path.join(workspace, name) for line in _command_lines(agents, recipe) for name in _scripts(line))
    protected = dict.fromkeys(agents.protected)
    # A script that is not there yet is one that a step is meant to write.
    for path in (*filter(os.path.isfile, (*map(str, files), *scripts)), *_own_programs(agents, workspace)):
        for name in (os.path.abspath(path), os.path.realpath(path)):
            # Relative, so that it holds in a copy of the workspace too.
            protected[os.path.relpath(name, workspace) if is_inside(name, [str(workspace)]) else name] = None
    return replace(agents, protected=tuple(protected))


def _own_programs(agents: AgentSet, workspace: Path) -> Iterator[str]:
    """An activated virtual environment puts a folder of the workspace first on `PATH`, and may hold wfc itself."""
    backends = (each.backend for spec in agents.specs.values() for each in spec.on_each_backend())
    names = (*HELPER_PROGRAMS, *(name for backend in backends for name in backend.command[:1] if "/" not in name))
    for folder in (os.path.join(workspace, each) for each in os.get_exec_path()):
        if is_inside(os.path.realpath(folder), [str(workspace)]):
            yield from (os.path.join(folder, name) for name in names)
    if is_inside(os.path.dirname(os.path.realpath(sys.prefix)), [str(workspace)]):
        yield sys.prefix


def _command_lines(agents: AgentSet, recipe: ir.Recipe) -> Iterator[str]:
    yield from (program.line for program in agents.programs.values())
    yield from (hook.command for spec in agents.specs.values() for hook in spec.hooks)
    for node in ir.descendants(recipe):
        if isinstance(node, ir.RunNode):
            yield node.command
        elif isinstance(node, ir.Watch) and node.handler == "command" and isinstance(node.data.get("command"), str):
            yield node.data["command"]


def _scripts(line: str) -> Iterator[str]:
    """A program given by its path, and what an interpreter is given to run. Other arguments are only data."""
    for command in shell.parse(line).commands:
        if command.respells:
            continue
        program, *arguments = command.words
        names = [program] if "/" in program else []
        if _INTERPRETERS.fullmatch(os.path.basename(program)) and not {*_WITHOUT_SCRIPT}.intersection(arguments[:2]):
            names += [word for word in arguments if not word.startswith("-") and word != "run"][:1]
        yield from (os.path.join(folder, name) for folder in command.folders if folder for name in names)
