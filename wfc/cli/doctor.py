"""`wfc doctor`."""

import asyncio
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from wfc.cli.options import Json, Trust, Workspace
from wfc.cli.output import print_json, print_note, print_result
from wfc_runtime.agents.acp.probe import probe
from wfc_runtime.agents.backends import Backend, known_backends
from wfc_runtime.config import load_config
from wfc_runtime.messages import TOOL_CAPABILITIES, Capability
from wfc_runtime.workspace.trust import is_trusted


class Checkup(Struct, frozen=True, kw_only=True):
    name: str
    installed: bool
    working: bool = False
    path: str | None = None
    version: str | None = None
    tested: str | None  # The version that wfc's own tests ran on.
    enforces: list[Capability]
    models: list[str] = []
    problem: str | None = None
    install: str | None = None


def doctor(as_json: Json = False, workspace: Workspace = Path(), trust: Trust = False) -> None:
    """Start each installed coding agent, and say whether it works and what wfc can make it ask about.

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
    if as_json:
        print_json({"default": default, "backends": checkups})
        return
    width = max(len(checkup.name) for checkup in checkups) + 2
    for checkup in sorted(checkups, key=lambda each: not each.installed):
        print_result(checkup.name.ljust(width) + f"\n{'':{width}}".join(_lines(checkup)))
    print_result(f"\n{_verdict(default, installed)}")


async def _examine_all(backends: list[Backend], workspace: Path) -> list[Checkup]:
    return await asyncio.gather(*(_examine(backend, workspace) for backend in backends))


async def _examine(backend: Backend, workspace: Path) -> Checkup:
    enforces = [capability for capability in TOOL_CAPABILITIES if capability in backend.enforces]
    checkup = Checkup(name=backend.name, installed=False, tested=backend.profile.tested, enforces=enforces)
    if not (path := backend.locate(workspace)):
        return replace(checkup, install=backend.how_to_install())
    found = await probe(replace(backend, command=(path, *backend.command[1:])), None)
    checkup = replace(checkup, installed=True, path=path, version=found.version, models=found.models)
    return replace(checkup, working=found.problem is None, problem=found.problem)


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
    ]


def _verdict(default: str | None, installed: list[str]) -> str:
    if not installed:
        return "No coding agent is installed. Install one of the above, sign in to it, and run `wfc doctor` again."
    if default:
        return (
            f"Runs use {default}." if default in installed else f"wfc.toml names `{default}`, which is not installed."
        )
    return f'Choose one with `--backend {installed[0]}`, or with `backend = "{installed[0]}"` in wfc.toml.'
