"""The `command` handler: each poll starts the user's program, which reads one JSON object and prints another."""

import json
import signal
from typing import Any, Literal

import msgspec

from wfc_compiler.text import one_line, storable
from wfc_runtime.messages import Failed, Poll, Polled, PollResult
from wfc_runtime.ports import Site, WorkContext
from wfc_runtime.system.processes import OutputTooLarge

FATAL_EXITS = {
    2: "rejected its input",
    126: "could not be executed",
    127: "was not found",
}
LOGGED_STDERR_BYTES = 16 * 1024


class Printed(msgspec.Struct, rename="camel"):
    outcome: Literal["idle", "new-activity", "terminal-state"]
    cursor: Any
    payload: str | None = None
    target_id: str | None = None


class Watcher:
    async def check(self, config: dict[str, Any], site: Site) -> None:
        """An earlier step may be what creates the program, so its absence proves nothing yet."""

    async def poll(self, poll: Poll, context: WorkContext) -> PollResult:
        command = poll.config["command"]
        if (held := await context.admit(command)) is not None:
            return held
        site, timeout = context.site, poll.config.get("commandTimeoutSec")
        subject = f"the watch's command `{one_line(command, 80)}`"
        request = {
            "cursor": poll.cursor,
            "config": {key: value for key, value in poll.config.items() if key != "command"},
            "workspacePath": site.workspace,
            "additionalDirectories": site.roots[1:],
        }
        try:
            exited = await context.spawner.run(
                context.spawner.argv_of(command),
                cwd=site.workspace,
                stdin=msgspec.json.encode(request) + b"\n",
                timeout=timeout,
            )
        except TimeoutError:
            context.log("status", f"{subject} was stopped after {timeout} s; this poll counts as idle")
            return Polled("idle", poll.cursor)
        except OutputTooLarge as error:
            return Failed(f"{subject} failed: {error}")
        except (OSError, ValueError) as error:
            return Failed(f"{subject} could not start: {error}")

        stderr = exited.stderr[-LOGGED_STDERR_BYTES:].decode(errors="replace").strip()
        if stderr:
            context.log("stderr", stderr)
        if exited.code == 0:
            return _read_result(exited.stdout, subject)
        if exited.code in FATAL_EXITS:
            said = f": {one_line(stderr[-200:])}" if stderr else ""
            return Failed(f"{subject} {FATAL_EXITS[exited.code]} (exit {exited.code}){said}")
        ending = f"exited {exited.code}" if exited.code > 0 else f"died ({signal.strsignal(-exited.code)})"
        context.log("status", f"{subject} {ending}; this poll counts as idle")
        return Polled("idle", poll.cursor)


def _read_result(stdout: bytes, subject: str) -> Polled | Failed:
    text = stdout.decode("utf-8-sig", errors="replace")
    try:
        # JavaScript programs cut text between the halves of a surrogate pair, which only this reader lets through.
        printed = msgspec.convert(json.loads(text), Printed)
    except msgspec.ValidationError as error:
        return Failed(
            f"{subject} printed a bad result: {one_line(str(error))}. It needs `outcome` (idle, new-activity or "
            "terminal-state) and `cursor` (null will do); `payload` and `targetId` are optional strings"
        )
    except (ValueError, RecursionError) as error:
        seen = f"`{one_line(text, 120)}` ({error})" if text.strip() else "nothing"
        return Failed(
            f"{subject} must print exactly one JSON object, and send logs to standard error; it printed {seen}"
        )
    try:
        json.dumps(printed.cursor, ensure_ascii=False, allow_nan=False).encode()
    except ValueError as error:
        return Failed(f"{subject} printed a cursor that cannot be stored as it is: {error}")
    payload = "" if printed.outcome == "idle" else storable(printed.payload or "")
    return Polled(printed.outcome, printed.cursor, payload, storable(printed.target_id or "") or None)
