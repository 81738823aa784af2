"""The variables that a run's programs inherit: those of its launch, less wfc's own secrets."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping

from wfc_compiler.errors import Refusal
from wfc_runtime.system.run_folder import run_folder

PRIVATE_VARIABLES = frozenset({"WFC_DB", "WFC_TRUST", "PGPASSWORD", "WFC_MODEL", "WFC_EFFORT"})
MARK_PREFIX = "WFC_WORK_"

_FILE_NAME, _OFFER_NAME = "environment", "environment.offered"
_DISTINCTIVE_LENGTH = 12
_NEVER_SECRET = frozenset({"PATH", "HOME", "USER", "LOGNAME"})

_withheld: set[re.Pattern[str]] = set()


def withhold(*passwords: str) -> None:
    """From now on, no program inherits a variable that holds one of these, such as a `DATABASE_URL`."""
    for password in filter(None, passwords):
        pattern = re.escape(password)
        if len(password) < _DISTINCTIVE_LENGTH:  # One like `postgres` may be part of a word, path or scheme by chance.
            pattern = rf"(?<![\w/.-]){pattern}(?![\w/.-]|://)"
        _withheld.add(re.compile(pattern))


def inheritable(variables: Mapping[str, str] = os.environ) -> dict[str, str]:
    return {name: value for name, value in variables.items() if not _is_secret(name, value)}


def is_within_work_of(run_id: str) -> bool:
    """Whether one of that run's steps or watches started this process."""
    return any(name.startswith(MARK_PREFIX + run_id) for name in os.environ)


def keep_environment(run_id: str) -> dict[str, str]:
    """Save this process's variables for whichever process drives the run next, and return them."""
    with offered_environment(run_id):
        return accept_environment(run_id) or {}


@contextlib.contextmanager
def offered_environment(run_id: str) -> Iterator[None]:
    """Within this, the run's owner can accept this process's variables in place of the run's own."""
    # A mark says which step started this process, and says nothing true of a later one.
    pairs = (f"{name}={value}" for name, value in inheritable().items() if not name.startswith(MARK_PREFIX))
    try:
        offer = run_folder(run_id) / _OFFER_NAME
        with open(offer, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(os.fsencode("\0".join(pairs)))
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise Refusal(f"cannot keep the run's environment: {error}", code="file_error") from None
    try:
        yield
    finally:
        offer.unlink(missing_ok=True)


def accept_environment(run_id: str) -> dict[str, str] | None:
    """None if there is no offer, as when it was made on another machine."""
    folder = run_folder(run_id, create=False)
    try:
        os.replace(folder / _OFFER_NAME, folder / _FILE_NAME)
    except FileNotFoundError:
        return None
    return kept_environment(run_id)


def kept_environment(run_id: str) -> dict[str, str] | None:
    """None if this user has none for the run on this machine."""
    try:
        text = os.fsdecode((run_folder(run_id, create=False) / _FILE_NAME).read_bytes())
    except OSError:
        return None
    pairs = (pair.partition("=") for pair in text.split("\0") if pair)
    marks = {name: value for name, value in os.environ.items() if name.startswith(MARK_PREFIX)}
    return inheritable({name: value for name, _, value in pairs}) | marks


def forget_environment(run_id: str) -> None:
    (run_folder(run_id, create=False) / _FILE_NAME).unlink(missing_ok=True)


def _is_secret(name: str, value: str) -> bool:
    if name in PRIVATE_VARIABLES:
        return True
    return name not in _NEVER_SECRET and any(password.search(value) for password in _withheld)
