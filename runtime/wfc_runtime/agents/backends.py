"""Which ACP agents there are to run steps on, and which of them a run uses."""

import functools
import itertools
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from wfc_compiler.errors import Refusal
from wfc_runtime.agents.profiles import PROFILES
from wfc_runtime.agents.profiles.base import Profile, launch_with_shell
from wfc_runtime.agents.user_settings import save_backend
from wfc_runtime.config import BackendTable, Config
from wfc_runtime.messages import Capability


class Backend(Struct, frozen=True, omit_defaults=True):
    name: str
    command: tuple[str, ...]
    models: dict[str, str] = {}  # A recipe's model ids, to this back end's.
    asks_before: tuple[Capability, ...] = ()
    shell_variable: str | None = None
    fallback: tuple["Backend", ...] = ()  # To go on with, in this order, when its quota runs out.

    @property
    def profile(self) -> Profile:
        if self.name in PROFILES or not self.shell_variable:
            return PROFILES.get(self.name) or Profile(name=self.name)
        launch = functools.partial(launch_with_shell, self.shell_variable)
        return Profile(name=self.name, launch=launch, confinement="shell")

    @property
    def enforces(self) -> frozenset[Capability]:
        return self.profile.enforces.union(self.asks_before)

    @property
    def why_unconfined(self) -> str:
        fix = "" if self.name in PROFILES else f", unless [backends.{self.name}] has a `shell_variable`"
        return f"the sandbox cannot hold the commands of the back end `{self.name}`{fix}"

    def locate(self, workspace: Path, path: str | None = None) -> str | None:
        """Its program, if that is installed. `path` stands in for this process's PATH."""
        program = self.command[0]
        return shutil.which(workspace / Path(program).expanduser() if "/" in program else program, path=path)

    def has_settings_in(self, workspace: Path) -> bool:
        """Whether it, or one that may stand in for it, would find a project's settings."""
        names = [name for backend in (self, *self.fallback) for name in backend.profile.settings]
        return any(path.exists() for path in _here_and_above(workspace, names))

    def files_read_in(self, workspace: Path) -> list[Path]:
        """Where it may find something of the project's as it starts."""
        return _here_and_above(workspace, (*self.profile.settings, *self.profile.instructions, ".git"))

    def how_to_install(self) -> str:
        profile = self.profile
        if self.command != profile.command:
            return f"`{self.command[0]}` was not found; check `command` under [backends.{self.name}] in wfc.toml"
        if profile.adapts and shutil.which(profile.adapts):
            return f"`{profile.adapts}` is installed, but its ACP adapter is not: {profile.install}"
        return profile.install


def _here_and_above(workspace: Path, names: Sequence[str]) -> list[Path]:
    home = Path.home()
    folders = itertools.takewhile(lambda folder: not home.is_relative_to(folder), (workspace, *workspace.parents))
    return [folder / name for folder in folders for name in names]


def known_backends(config: Config) -> dict[str, Backend]:
    backends = {}
    for name in (*PROFILES, *config.backends):
        table = config.backends.get(name, BackendTable())
        if table.command is None and name not in PROFILES:
            raise Refusal(
                f"[backends.{name}] in wfc.toml needs a `command`; only {', '.join(PROFILES)} are built in",
                code="invalid_settings",
            )
        backends[name] = Backend(
            name,
            tuple(table.command or PROFILES[name].command),
            table.models,
            tuple(table.asks_before),
            table.shell_variable,
        )
    return backends


def find_backend(name: str, config: Config, workspace: Path) -> Backend:
    """With those that its `fallback` names, which must be installed too: the night is no time to find out."""
    backends = known_backends(config)
    backend = _installed(name, backends, workspace)
    named = config.backends.get(name, BackendTable()).fallback
    others = [other for other in dict.fromkeys([named] if isinstance(named, str) else named) if other != name]
    try:
        return replace(backend, fallback=tuple(_installed(other, backends, workspace) for other in others))
    except Refusal as refusal:
        raise Refusal(f"`fallback` under [backends.{name}] in wfc.toml: {refusal}", code=refusal.code) from None


def _installed(name: str, backends: dict[str, Backend], workspace: Path) -> Backend:
    if name not in backends:
        raise Refusal(
            f"unknown back end `{name}`; use one of {', '.join(backends)}, or add [backends.{name}] to wfc.toml",
            code="backend_unavailable",
        )
    if not backends[name].locate(workspace):
        raise Refusal(
            f"the back end `{name}` is not installed\n  {backends[name].how_to_install()}", code="backend_unavailable"
        )
    return backends[name]


def default_backend(config: Config, workspace: Path, choose: Callable[[list[str]], str] | None) -> str:
    """The configured one, the only one installed, or the one that the person picks."""
    if config.backend:
        return config.backend
    backends = known_backends(config)
    installed = [name for name, backend in backends.items() if backend.locate(workspace)]
    if not installed:
        ways = "".join(f"\n  {name}: {backend.how_to_install()}" for name, backend in backends.items())
        raise Refusal(
            f"no coding agent is installed. Install one, sign in to it, and check it with `wfc doctor`:{ways}",
            code="backend_unavailable",
        )
    if len(installed) == 1:
        return installed[0]
    if choose is None:
        raise Refusal(
            f"several coding agents are installed ({', '.join(installed)}); "
            f'pass `--backend {installed[0]}`, or put `backend = "{installed[0]}"` in wfc.toml',
            code="ambiguous",
        )
    if (chosen := choose(installed)) in PROFILES:  # One from a workspace's wfc.toml means nothing in the next.
        save_backend(chosen)
    return chosen
