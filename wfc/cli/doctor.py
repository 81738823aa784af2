"""`wfc doctor`."""

import asyncio
import contextlib
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from wfc.cli.options import Json, Trust, Workspace
from wfc.cli.output import print_json, print_note, print_result
from wfc_runtime.agents.acp.probe import probe
from wfc_runtime.agents.backends import Backend, known_backends
from wfc_runtime.agents.confinement import NO_CHECKPOINTS
from wfc_runtime.config import Config, load_config
from wfc_runtime.messages import TOOL_CAPABILITIES, Capability
from wfc_runtime.sandbox.settings import load_sandbox_settings
from wfc_runtime.sandbox.trial import why_unavailable
from wfc_runtime.system.environment import inheritable
from wfc_runtime.workspace.git import GitError
from wfc_runtime.workspace.repository import Repository
from wfc_runtime.workspace.trust import is_trusted


class Checkup(Struct, frozen=True, kw_only=True):
    name: str
    installed: bool
    working: bool = False
    path: str | None = None
    version: str | None = None
    tested: str | None  # The version that wfc's own tests ran on.
    enforces: list[Capability]
    confined: bool  # Its commands can be put in the sandbox.
    models: list[str] = []
    problem: str | None = None
    install: str | None = None


class SandboxCheckup(Struct, frozen=True, kw_only=True):
    working: bool  # On this machine.
    used: bool = False  # By runs in this workspace.
    problem: str | None = None
    fix: str | None = None


def doctor(as_json: Json = False, workspace: Workspace = Path(), trust: Trust = False) -> None:
    """Try each installed coding agent and the sandbox, and say what works and how to mend the rest.

    No prompt is sent, so this costs nothing, and cannot tell whether a provider will accept your key.

    \b
    Example:
      wfc doctor
    """
    config = load_config(workspace)
    if not (trust or is_trusted(workspace)) and config.backends != (own := load_config(None)).backends:
        print_note("note: the back ends in this workspace's wfc.toml are left out until you run `wfc trust`")
        config = own
    checkups = asyncio.run(_examine_all(list(known_backends(config).values()), workspace))
    installed = [checkup.name for checkup in checkups if checkup.installed]
    default = config.backend or (installed[0] if len(installed) == 1 else None)
    sandbox = _examine_sandbox(workspace.resolve(), config)
    if as_json:
        print_json({"default": default, "backends": checkups, "sandbox": sandbox})
        return
    rows = [(each.name, _lines(each)) for each in sorted(checkups, key=lambda each: not each.installed)]
    rows.append(("sandbox", _sandbox_lines(sandbox)))
    width = max(len(name) for name, _ in rows) + 2
    for name, lines in rows:
        print_result(name.ljust(width) + f"\n{'':{width}}".join(lines))
    print_result(f"\n{_verdict(default, installed)}")


async def _examine_all(backends: list[Backend], workspace: Path) -> list[Checkup]:
    return await asyncio.gather(*(_examine(backend, workspace) for backend in backends))


async def _examine(backend: Backend, workspace: Path) -> Checkup:
    enforces = [capability for capability in TOOL_CAPABILITIES if capability in backend.enforces]
    tested, confined = backend.profile.tested, backend.profile.confinement is not None
    checkup = Checkup(name=backend.name, installed=False, tested=tested, enforces=enforces, confined=confined)
    if not (path := backend.locate(workspace)):
        return replace(checkup, install=backend.how_to_install())
    found = await probe(replace(backend, command=(path, *backend.command[1:])), None)
    checkup = replace(checkup, installed=True, path=path, version=found.version, models=found.models)
    return replace(checkup, working=found.problem is None, problem=found.problem)


def _examine_sandbox(workspace: Path, config: Config) -> SandboxCheckup:
    if problem := why_unavailable(inheritable(), [str(workspace)]):
        return SandboxCheckup(working=False, problem=str(problem), fix=problem.fix or None)
    if load_sandbox_settings(workspace) is None:
        return SandboxCheckup(working=True, problem="wfc.toml has `enabled = false` under [sandbox]")
    with contextlib.suppress(GitError):
        if config.checkpoints.enabled is not False and Repository.around(workspace):
            return SandboxCheckup(working=True, used=True)
    return SandboxCheckup(working=True, problem=NO_CHECKPOINTS)


def _sandbox_lines(sandbox: SandboxCheckup) -> list[str]:
    if sandbox.used:
        return ["working; commands that no rule covers run in it, unasked"]
    state = "working, but not used here" if sandbox.working else "not working"
    fix = f"to mend it: {sandbox.fix}".splitlines() if sandbox.fix else []
    return [f"{state}: {sandbox.problem}", *fix, "until then, a run asks before each command that no rule allows"]


def _lines(checkup: Checkup) -> list[str]:
    if not checkup.installed:
        return [f"not installed; {checkup.install}"]
    if not checkup.working:
        return [f"not working: {checkup.problem}", str(checkup.path)]
    tested = f"wfc is tested with {checkup.tested}" if checkup.tested else "wfc has not been tested with it"
    unasked = [capability for capability in TOOL_CAPABILITIES if capability not in checkup.enforces]
    return [
        f"working, version {checkup.version or 'unknown'} ({tested})",
        str(checkup.path),
        f"rules are enforced for: {', '.join(checkup.enforces) or 'nothing'}",
        *([f"it may not ask before: {', '.join(unasked)}"] if unasked else []),
        *([] if checkup.confined else ["its commands cannot be put in the sandbox"]),
    ]


def _verdict(default: str | None, installed: list[str]) -> str:
    if not installed:
        return "No coding agent is installed. Install one of the above, sign in to it, and run `wfc doctor` again."
    if default:
        return (
            f"Runs use {default}." if default in installed else f"wfc.toml names `{default}`, which is not installed."
        )
    return f'Choose one with `--backend {installed[0]}`, or with `backend = "{installed[0]}"` in wfc.toml.'
