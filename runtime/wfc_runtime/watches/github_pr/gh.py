"""Sends GraphQL queries through the `gh` program, and sorts its failures by what would cure them."""

import contextlib
import email
import re
import time
from collections.abc import Collection
from email.message import Message
from typing import Any

import msgspec
from msgspec import Struct

from wfc_compiler.errors import Refusal
from wfc_compiler.text import one_line
from wfc_runtime.system.processes import Exited, OutputTooLarge, Spawner

TOKEN_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
PLAIN_OUTPUT = {"GH_FORCE_TTY": "", "CLICOLOR_FORCE": "0", "GH_DEBUG": "0", "GH_NO_UPDATE_NOTIFIER": "1"}
NO_LOGIN_EXIT = 4
REFUSED = frozenset({"FORBIDDEN", "INSUFFICIENT_SCOPES"})
MAX_RETRY_AFTER = 3600  # GitHub's limits are hourly.
_RESPONSE = re.compile(rb"HTTP/\S+ (\d{3})[^\n]*\n(.*?)^\r?\n(.*)", re.DOTALL | re.MULTILINE)

Json = dict[str, Any]


class Unavailable(Exception):
    """Waiting may cure it."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class NeedsSetUp(Refusal):
    """A person can cure it, by installing `gh` or logging in."""

    def __init__(self, message: str) -> None:
        super().__init__(message, code="watch_unavailable")


class NotFound(Refusal):
    """The object that a query starts from is absent, or hidden from this login."""

    def __init__(self, message: str) -> None:
        super().__init__(message, code="not_found")


class _Error(Struct):
    message: str = ""
    type: str = ""
    locations: Any = None
    path: list[str | int] = []


class _Body(Struct):
    data: dict[str, Any] | None = None
    errors: list[_Error] = []
    message: str = ""


class Response(Struct, frozen=True):
    data: Json
    partial: bool  # The login was refused an optional field, which is null.


class Gh(Struct, frozen=True):
    cwd: str
    spawner: Spawner
    timeout: float
    host: str | None = None  # None leaves the choice to gh.

    async def at(self, host: str) -> "Gh":
        """The same, for one host. Nothing is sent to a host that gh has no login for."""
        gh = msgspec.structs.replace(self, host=host)
        if gh._needs_stored_login() and (await gh._run("auth", "token", "--hostname", host)).code != 0:
            raise NeedsSetUp(
                f"gh is not logged in to {host}, so wfc will not contact it. If it is your GitHub Enterprise host, "
                f"run `gh auth login --hostname {host}`, or set GH_HOST={host} beside your token"
            )
        return gh

    async def require_some_login(self) -> None:
        try:
            await self.query("{ viewer { login } }", {})
        except NeedsSetUp:
            # That tried the default host alone, and `auth status` exits 1 if any one of several logins is bad.
            status = await self._run("auth", "status")
            if b"Logged in to" not in status.stdout + status.stderr:
                raise

    async def query(self, query: str, variables: Json, optional: Collection[str] = ()) -> Response:
        """The login need not be allowed to read the `optional` fields, or what is beneath them."""
        host = ["--hostname", self.host] if self.host else []
        request = msgspec.json.encode({"query": query, "variables": variables})
        exited = await self._run("api", "graphql", *host, "--include", "--input", "-", stdin=request)
        if exited.code == NO_LOGIN_EXIT:
            raise NeedsSetUp(f"gh is not logged in; {self._how_to_log_in()}")
        if not (response := _RESPONSE.match(exited.stdout)):
            raise Unavailable(f"gh got no answer: {one_line(exited.stderr.decode(errors='replace'))}")
        body = _Body()
        with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):  # A proxy's error page, say.
            body = msgspec.json.decode(response[3], type=_Body)
        excused = all(error.type in REFUSED and set(error.path) & set(optional) for error in body.errors)
        if body.data is None or not excused:
            raise self._failure(int(response[1]), email.message_from_bytes(response[2]), body)
        return Response(body.data, partial=bool(body.errors))

    def _failure(self, status: int, headers: Message, body: _Body) -> Exception:
        said = one_line(body.errors[0].message if body.errors else f"HTTP {status} {body.message}", 300)
        types = {error.type for error in body.errors}
        retry_after = _retry_after(headers)
        if status == 429 or "RATE_LIMITED" in types or "rate limit" in said.lower() or (status == 403 and retry_after):
            return Unavailable("GitHub's rate limit was reached", retry_after)
        if status == 401:
            return NeedsSetUp(f"GitHub rejected gh's login ({said}); {self._how_to_log_in()}")
        if status == 403 or types & REFUSED:
            return NeedsSetUp(
                f"gh's login may not read this pull request ({said}); a classic token needs the `repo` scope, and a "
                "fine-grained one needs this repository, with read access to Pull requests"
            )
        if "NOT_FOUND" in types:
            return NotFound(said)
        invalid_query = body.data is None and any(error.locations for error in body.errors)
        if invalid_query or (400 <= status < 500 and status != 408):
            return Refusal(f"{self.host or 'GitHub'} does not accept wfc's query: {said}", code="watch_unavailable")
        return Unavailable(f"GitHub gave no usable answer: {said}", retry_after)

    def _how_to_log_in(self) -> str:
        host = f" --hostname {self.host}" if self.host else ""
        return f"run `gh auth login{host}`, or set a valid token in gh's environment"

    def _needs_stored_login(self) -> bool:
        """gh would send a token from the environment to any host at all, so only two may have it."""
        return self.host not in (None, "github.com", self.spawner.env.get("GH_HOST", "").lower())

    async def _run(self, *arguments: str, stdin: bytes = b"") -> Exited:
        env = PLAIN_OUTPUT | dict.fromkeys(TOKEN_VARIABLES if self._needs_stored_login() else (), "")
        try:
            return await self.spawner.run(["gh", *arguments], cwd=self.cwd, stdin=stdin, env=env, timeout=self.timeout)
        except TimeoutError:
            raise Unavailable(f"gh was stopped after {self.timeout:g} s") from None
        except OutputTooLarge:
            raise Refusal("a page of this pull request's comments is too large to read", code="too_large") from None
        except OSError as error:
            raise NeedsSetUp(
                f"a github-pr watch needs GitHub's `gh` program, which could not start ({error}); "
                "install it from https://cli.github.com, then run `gh auth login`"
            ) from None


def dig(value: Any, *keys: str) -> Any:
    """A nested field, or None if anything on the way is null or absent."""
    for key in keys:
        value = value and value.get(key)
    return value


def _retry_after(headers: Message) -> float:
    seconds = 0.0
    with contextlib.suppress(ValueError):
        if "retry-after" in headers:
            seconds = int(headers["retry-after"])
        elif headers.get("x-ratelimit-remaining") == "0":
            seconds = int(headers.get("x-ratelimit-reset", "")) - time.time()
    return min(max(seconds, 0), MAX_RETRY_AFTER)
