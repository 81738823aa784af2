"""How a tool call, its result and its edits read in the log."""

import difflib
from collections.abc import Callable, Iterator

from wfc_compiler.text import one_line
from wfc_runtime.agents.profiles.tool_calls import Edit, ToolCall
from wfc_runtime.messages import LogKind

MAX_RESULT_CHARACTERS = 4000
_MAX_COMPARED_LINES = 2000  # Comparing more could take seconds.

Hide = Callable[[str], str]  # Takes secrets out. It must see a text whole, since a cut could leave half of one.


def describe_call(call: ToolCall, hide: Hide) -> str:
    title = _served_line(call) or call.title or call.kind
    paths = [] if call.kind == "execute" else [path for path in call.paths if path.rpartition("/")[2] not in title]
    return one_line(hide(" ".join((title, *paths))), 1000)


def describe_result(call: ToolCall, described: str, hide: Hide) -> Iterator[tuple[LogKind, str]]:
    """The entries for a call that has ended. What a read found is left out, since the file itself has that."""
    failed, code = call.status == "failed", _exit_code(call)
    if not failed and call.kind == "edit" and isinstance(patch := call.inputs.get("diff"), str):  # OpenCode's.
        yield "edit", _bounded(hide(patch[max(patch.find("--- "), 0) :])).rstrip()
    elif not failed and call.edits:
        for edit in call.edits:
            yield "edit", _bounded(_diff(edit, hide))
    elif failed or call.kind != "read":
        ending = f"exit code {code}" if code is not None else "failed" if failed else "ok"
        output = _bounded(hide(call.terminal_output or call.text or _served_output(call))).rstrip()
        yield "result", f"{ending}: {one_line(described)}\n{output}".rstrip()


def _served_line(call: ToolCall) -> str | None:
    """Codex's commands are calls of a step tool."""
    match call.inputs:
        case {"server": "wfc", "tool": "run_command", "arguments": {"command": str(line)}}:
            return line
    return None


def _served_output(call: ToolCall) -> str:
    match call.raw_output:
        case {"result": {"content": [{"text": str(text)}]}}:
            return text
    return ""


def _exit_code(call: ToolCall) -> int | None:
    match call.raw_output:
        case {"metadata": {"exit": int(code)}} | {"exit_code": int(code)}:  # OpenCode's, and Codex's.
            return code
    return call.terminal_exit_code


def _diff(edit: Edit, hide: Hide) -> str:
    old, new = hide(edit.old or "").splitlines(), hide(edit.new).splitlines()
    if min(len(old), len(new)) > _MAX_COMPARED_LINES:
        return f"--- {edit.path}\n+++ {edit.path}\n[{len(old):,} lines became {len(new):,}: too many to compare]"
    return "\n".join(difflib.unified_diff(old, new, edit.path, edit.path, lineterm="")) or f"{edit.path} is unchanged"


def _bounded(text: str) -> str:
    """Its start and its end, which is where a command says how it went."""
    if (excess := len(text) - MAX_RESULT_CHARACTERS) <= 0:
        return text
    head = MAX_RESULT_CHARACTERS // 4
    return f"{text[:head]}\n[… {excess:,} characters left out …]\n{text[head + excess :]}"
