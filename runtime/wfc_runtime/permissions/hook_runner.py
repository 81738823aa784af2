"""Runs hooks as Kiro does: the event is their input, and exit code 2 stops it."""

import contextlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from wfc_compiler.text import one_line
from wfc_runtime.messages import Access, Capability, Failed, Turn
from wfc_runtime.permissions.hooks import TOOL_NAMES, Hook
from wfc_runtime.ports import WorkContext
from wfc_runtime.system.processes import OutputTooLarge

_BLOCKS = 2
_CANNOT_START = (126, 127)
_MAX_REASON = 2000


class _Outcome(Struct, frozen=True):
    objection: str | None = None
    output: str = ""


class _Decision(Struct, rename="camel"):
    permission_decision: str = "allow"
    permission_decision_reason: str = ""


class _Reply(Struct, rename="camel"):
    hook_specific_output: _Decision


async def check_tool_call(
    hooks: Iterable[Hook], access: Access, inputs: Mapping[str, Any], context: WorkContext
) -> str | None:
    """Why a hook stops this call, if one does. `inputs` are the call's arguments, in its own agent's words."""
    for hook in hooks:
        if hook.command and hook.is_for(access.capability, access.subject):
            outcome = await _run_hook(hook, _tool_event(access, inputs), context)
            if outcome.objection:
                return outcome.objection
    return None


async def check_prompt(hooks: Iterable[Hook], turn: Turn, context: WorkContext) -> Turn | Failed:
    """The turn, with what the hooks printed added to its text."""
    additions = []
    for hook in hooks:
        if hook.command and hook.trigger == "userPromptSubmit" and not turn.again:
            outcome = await _run_hook(hook, {"prompt": turn.text}, context)
            if outcome.objection:
                return Failed(f"its prompt was not sent: {outcome.objection}")
            additions.append(outcome.output)
    return replace(turn, text="\n\n".join(filter(None, (turn.text, *additions))))


async def _run_hook(hook: Hook, details: Mapping[str, Any], context: WorkContext) -> _Outcome:
    """A guard that cannot give its answer stops what it guards."""
    spawner = context.spawner.spare()  # Stopping a slow hook must not stop the agent that waits for it.
    site, name = context.site, f"a {hook.trigger} hook in {hook.source}"
    event = {"hook_event_name": hook.trigger, "cwd": site.workspace, "session_id": site.run_id, **details}
    try:
        exited = await spawner.run(
            spawner.argv_of(hook.command), cwd=site.workspace, stdin=json.dumps(event).encode(), timeout=hook.timeout
        )
    except TimeoutError:
        return _Outcome(f"{name} did not answer within {hook.timeout:g} s")
    except (OSError, ValueError, OutputTooLarge) as error:
        return _Outcome(f"{name} could not be run: {error}")
    finally:
        context.spawner.adopt(spawner)
    said = one_line(exited.stderr.decode(errors="replace"), _MAX_REASON)
    if exited.code == _BLOCKS:
        return _Outcome(f"{name} stopped it{said and ': '}{said}")
    if exited.code in _CANNOT_START or exited.code < 0:
        return _Outcome(f"{name} could not be run{said and ': '}{said}")
    if exited.code:
        context.log("note", f"{name} exited with code {exited.code}, which stops nothing{said and ': '}{said}")
        return _Outcome()
    with contextlib.suppress(msgspec.MsgspecError, UnicodeDecodeError):
        decision = msgspec.json.decode(exited.stdout, type=_Reply).hook_specific_output
        if decision.permission_decision != "allow":
            return _Outcome(f"{name} stopped it: {one_line(decision.permission_decision_reason, _MAX_REASON)}")
    return _Outcome(output=exited.stdout.decode(errors="replace").strip())


def _tool_event(access: Access, inputs: Mapping[str, Any]) -> dict[str, Any]:
    """The call as Kiro's own tools would have made it."""
    subject = access.subject
    if access.capability == "mcp":
        return {"tool_name": f"@{subject}", "tool_input": inputs}
    written = next((inputs[key] for key in ("content", "new_string", "newString") if key in inputs), access.diff)
    in_kiro_words: dict[Capability, dict[str, Any]] = {
        "fs_read": {"path": subject, "operations": [{"mode": "Line", "path": subject}]},
        "fs_write": {"path": subject, "text": written, "file_text": written},
        "shell": {"command": subject},
        "web_fetch": {"url": subject},
        "web_search": {"query": subject},
    }
    return {"tool_name": TOOL_NAMES[access.capability][0], "tool_input": {**inputs, **in_kiro_words[access.capability]}}
