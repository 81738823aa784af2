"""Finds what the programs on `PATH` need, without opening the folders in which they keep their users' keys."""

import contextlib
import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from wfc_runtime.permissions.path_patterns import is_inside

SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys", "/snap"),
    *("/nix/store", "/gnu/store", "/run/current-system", "/home/linuxbrew/.linuxbrew", "/var/lib/dpkg"),
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot", "/Library", "/Applications"),
    *("/private/var/db/timezone", "/private/var/select"),
)
# File modes close these to everyone but root.
SYSTEM_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private")

# Where version managers keep programs: the variable that moves the folder, its usual place, and the part needed.
_INSTALLED = (
    ("PYENV_ROOT", ".pyenv", ""),
    ("RUSTUP_HOME", ".rustup", ""),
    ("NVM_DIR", ".nvm", "nvm.sh"),
    ("RBENV_ROOT", ".rbenv", ""),
    ("NODENV_ROOT", ".nodenv", ""),
    ("VOLTA_HOME", ".volta", ""),
    ("ASDF_DATA_DIR", ".asdf", ""),
    ("", ".tool-versions", ""),
    ("MISE_DATA_DIR", ".local/share/mise", ""),
    ("SDKMAN_DIR", ".sdkman", "candidates"),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", ""),
    ("PLAYWRIGHT_BROWSERS_PATH", ".cache/ms-playwright", ""),
)
# Where package managers keep what they have downloaded, so that a project builds with no network.
_DOWNLOADED = (
    ("CARGO_HOME", ".cargo", "registry"),
    ("CARGO_HOME", ".cargo", "git"),
    ("GOPATH", "go", "pkg/mod"),
    ("npm_config_cache", ".npm", "_cacache"),
    ("COREPACK_HOME", ".cache/node/corepack", ""),
    ("UV_CACHE_DIR", ".cache/uv", ""),
    ("POETRY_VIRTUALENVS_PATH", ".cache/pypoetry/virtualenvs", ""),
    ("PRE_COMMIT_HOME", ".cache/pre-commit", ""),
    ("", ".m2", "repository"),
    ("GRADLE_USER_HOME", ".gradle", "caches"),
    ("GRADLE_USER_HOME", ".gradle", "wrapper"),
    ("NUGET_PACKAGES", ".nuget/packages", ""),
)
# These name what a program needs, wherever it is.
_NAMING = ("JAVA_HOME", "GOROOT", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
# A folder with one of these holds a toolchain and nothing else: a virtual environment, conda, Go or Java.
_TOOLCHAIN_MARKS = ("pyvenv.cfg", "conda-meta", "pkg/tool", "lib/modules")
_PACKAGED = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")  # Their thousands of programs need only the system.
_PROJECT_ENVIRONMENTS = (".venv", "venv")


def tool_paths(env: Mapping[str, str], home: str, roots: Sequence[str], originals: Sequence[str]) -> Iterator[str]:
    """`originals` are the checkouts that the roots are worktrees of. Other steps of the run can write in those."""

    def is_planted(path: str) -> bool:
        return is_inside(path, (*roots, *originals)) and not is_inside(os.path.realpath(path), (*roots, *originals))

    named = filter(os.path.isabs, (env.get(name, "") for name in _NAMING))
    yield from itertools.filterfalse(is_planted, (*_places(_INSTALLED, env, home), *named))
    for folder in itertools.filterfalse(is_planted, trusted_folders(env, roots)):
        if folder not in _PACKAGED and not Path(home).is_relative_to(os.path.realpath(folder)):
            yield from _with_libraries(folder, home)
            with contextlib.suppress(OSError):
                for link in [entry.path for entry in os.scandir(folder) if entry.is_symlink()]:
                    yield from program_paths(link, home)
    # A step can plant any link in a root, so the only one followed is a virtual environment's, to a Python.
    local = [os.path.join(root, name, "bin") for root in roots for name in _PROJECT_ENVIRONMENTS]
    for folder in (*local, *(each for each in os.get_exec_path(env) if is_inside(each, roots))):
        python = Path(os.path.realpath(link := os.path.join(folder, "python")))
        if python.name.startswith(("python", "pypy")) and python.parent.name == "bin":
            yield from program_paths(link, home)


def cache_paths(env: Mapping[str, str], home: str) -> Iterator[str]:
    return _places(_DOWNLOADED, env, home)


def trusted_folders(env: Mapping[str, str], roots: Sequence[str]) -> list[str]:
    """The folders of `PATH` in which no step can put a program."""
    folders = (os.path.normpath(folder) for folder in os.get_exec_path(env) if os.path.isabs(folder))
    return [each for each in folders if not is_inside(each, roots) and not is_inside(os.path.realpath(each), roots)]


def program_paths(program: str, home: str) -> Iterator[str]:
    real = Path(os.path.realpath(program))
    if not (os.path.isfile(real) and os.access(real, os.X_OK)):
        return
    if "node_modules" in real.parts:
        yield str(Path(*real.parts[: real.parts.index("node_modules") + 1]))
    elif real.parent.name == "bin":
        yield from _with_libraries(str(real.parent), home)
    yield program


def _with_libraries(folder: str, home: str) -> Iterator[str]:
    prefix = Path(os.path.realpath(folder)).parent
    if os.path.basename(folder) in ("bin", "sbin") and not Path(home).is_relative_to(prefix):
        if prefix == Path(home, ".local"):  # Its `share` holds every program's data.
            yield str(prefix / "lib")
        elif any(os.path.exists(prefix / mark) for mark in _TOOLCHAIN_MARKS):
            yield str(prefix)
            if os.path.islink(python := prefix / "bin/python") and not python.resolve().is_relative_to(prefix):
                yield from program_paths(str(python), home)
        else:
            yield from (str(prefix / name) for name in ("lib", "lib64", "libexec", "include", "share"))
    yield folder


def _places(table: Sequence[tuple[str, str, str]], env: Mapping[str, str], home: str) -> Iterator[str]:
    return (os.path.normpath(os.path.join(home, env.get(variable) or usual, part)) for variable, usual, part in table)
