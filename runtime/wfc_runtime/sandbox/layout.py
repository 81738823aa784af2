"""From a turn's policy and the user's settings to its walls."""

import os
import re
import sys
from collections.abc import Iterator, Mapping

import platformdirs

from wfc_runtime.config import SandboxTable
from wfc_runtime.messages import Access, Capability
from wfc_runtime.permissions.path_patterns import is_inside, leading_folder
from wfc_runtime.permissions.policy import Policy
from wfc_runtime.sandbox.git.repositories import Repositories
from wfc_runtime.sandbox.toolchains import SYSTEM, SYSTEM_SECRETS, cache_paths, program_paths, tool_paths
from wfc_runtime.sandbox.walls import Walls
from wfc_runtime.system.private_files import private_files

_SOCKET_VARIABLES = ("SSH_AUTH_SOCK", "DOCKER_HOST", "CONTAINER_HOST")


def lay_out(policy: Policy, settings: SandboxTable, env: Mapping[str, str], repositories: Repositories) -> Walls:
    home, walls = os.path.realpath(env["HOME"]), bare_walls(env["HOME"])
    for root in policy.roots:
        if os.path.realpath(root) == root:  # Or a step has put a link in its place.
            walls.modes[root] = "write"
    for path in opened(policy, settings, env, "fs_write"):
        walls.open(path, "write")
    for path in cache_paths(env, home):
        if not is_inside(path, policy.roots) and not _is_closed(policy, path):
            walls.open(path, "cache")
    tools = tool_paths(env, home, policy.roots, repositories.originals())
    for path in (*opened(policy, settings, env, "fs_read"), *tools):
        walls.open(path, "read")
    for path in (*SYSTEM_SECRETS, *_own_state(), *_sockets(env)):
        if walls.shows(real := os.path.realpath(path)) and os.path.exists(real) and real not in walls.modes:
            walls.modes[real] = "hidden"
    for path, mode in walls.modes.items():
        if mode == "read" and policy.hides(path):
            walls.modes[path] = "hidden"
    for path in repositories.paths_needed():
        walls.open(path, "read")
    return walls


def bare_walls(home: str) -> Walls:
    """The system, wfc's own Python, and private stand-ins for the home folder and the temporary ones."""
    walls = Walls()
    for path in SYSTEM:
        walls.open(path, "read")
    for path in ("/tmp", "/var/tmp", home):
        if (real := os.path.realpath(path)) != "/" and (os.path.isdir(real) or not walls.shows(real)):
            walls.add_links(path)
            walls.modes[real] = "private"
    for path in (*program_paths(os.path.realpath(sys.executable), home), f"{sys.base_prefix}/lib"):
        walls.open(path, "read")
    return walls


def opened(policy: Policy, settings: SandboxTable, env: Mapping[str, str], capability: Capability) -> Iterator[str]:
    """The paths that settings, answers and rules without wildcards open."""
    answered = [each.access.subject for each in policy.answers if each.access.capability == capability]
    rules = (rule for rule in policy.rules if rule.capability == capability and rule.syntax == "glob")
    patterns = (pattern.removesuffix("/**") for rule in rules if not rule.exclude for pattern in rule.match or ())
    literal = [re.sub(r"\\(.)", r"\1", each) for each in patterns if not re.search(r"(?<!\\)[*?\[{]", each)]
    configured = settings.read if capability == "fs_read" else settings.write
    for given in (*configured, *answered, *literal):
        path = _absolute(given, policy, env)
        if is_inside(path, policy.roots) and not is_inside(os.path.realpath(path), policy.roots):
            continue  # A step can have planted that link.
        if given in configured or policy.judge(Access(capability, path)).effect == "allow":
            yield path


def restricted_places(policy: Policy, env: Mapping[str, str], walls: Walls) -> set[str]:
    """Where, outside the roots, a rule that names a place hides files that the walls would show."""
    patterns = (pattern for rule in policy.restrictions("fs_read") for pattern in rule.match or ())
    places = {os.path.realpath(_absolute(leading_folder(pattern), policy, env)) for pattern in patterns}
    beneath = {path for path in walls.modes if is_inside(path, places - {"/"})}
    return {path for path in places | beneath if walls.mode_of(path) == "read" and os.path.exists(path)}


def _is_closed(policy: Policy, path: str) -> bool:
    return policy.hides(path) or policy.restricts_writing(path)


def _absolute(path: str, policy: Policy, env: Mapping[str, str]) -> str:
    from_home = path == "~" or path.startswith("~/")
    return os.path.normpath(env["HOME"] + path[1:] if from_home else os.path.join(policy.roots[0], path))


def _own_state() -> Iterator[str]:
    yield from (platformdirs.user_state_dir("wfc"), platformdirs.user_data_dir("wfc"))
    yield platformdirs.user_config_dir("wfc")
    yield from private_files()


def _sockets(env: Mapping[str, str]) -> Iterator[str]:
    paths = (env.get(name, "").removeprefix("unix://") for name in _SOCKET_VARIABLES)
    return filter(os.path.isabs, paths)
