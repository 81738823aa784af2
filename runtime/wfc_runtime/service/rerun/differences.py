"""Says how a piece of work differs from what the old run did in its place."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from wfc_compiler import ir
from wfc_runtime.agents.agent_set import AgentSet
from wfc_runtime.core.nodes.approval import ApprovalExecution
from wfc_runtime.core.nodes.run import RunExecution
from wfc_runtime.core.nodes.step import model_and_effort
from wfc_runtime.core.nodes.watch import WatchExecution
from wfc_runtime.core.state import Execution
from wfc_runtime.core.values import RUN_DIRS
from wfc_runtime.engine.journal import StoredRun
from wfc_runtime.engine.storable import map_texts
from wfc_runtime.messages import Poll, Turn
from wfc_runtime.service.rerun.past import Past

_NONCE = re.compile(r"(</?prior_step_output_)[0-9a-f]+")


class Differences:
    """Each method returns the difference in a few words, or None if there is none."""

    def __init__(self, past: Past, new: StoredRun) -> None:
        self._past, self._new = past, new
        self._changed_agents = changed_agents(past.record, new)
        old_folder, new_folder = past.run.settings.roots[0], new.run.settings.roots[0]
        self._moves = {old_folder: new_folder, f"{RUN_DIRS}/{past.record.id}": f"{RUN_DIRS}/{new.id}"}
        self._old_paths = re.compile("|".join(rf"{re.escape(path)}(?![\w-])" for path in self._moves))
        self._folders = re.compile("|".join(sorted({*_folders(past.record), *_folders(new)}, key=len, reverse=True)))

    def in_turn(self, turn: Turn, old: Execution) -> str | None:
        was, node = self._past.plan.nodes[old.node], self._new.run.plan.nodes[turn.node]
        if old.status == "aborted" and self._past.prompt_of(old) is None:  # It never got its turn.
            return None if was == node else "it changed"
        if isinstance(was, ir.Step) and isinstance(node, ir.Step):
            model, effort = model_and_effort(self._past.run, was)
            compared: dict[str, tuple[Any, Any]] = {
                "prompt": (self._plain(self._past.prompt_of(old)), self._plain(turn.text)),
                "agent": ((was.agent, False), (node.agent, node.agent in self._changed_agents)),
                "model": (model, turn.model),
                "effort": (effort, turn.effort),
                "result type": (was.result, node.result),
            }
        elif isinstance(was, ir.RunNode) and isinstance(node, ir.RunNode) and isinstance(old, RunExecution):
            compared = {
                "command": ((was.command, was.sandbox), (node.command, node.sandbox)),
                "env": (self._plain(old.env), self._plain(turn.program and turn.program.env)),
                "stdin": (self._plain(self._past.prompt_of(old)), self._plain(turn.text)),
                "result type": (was.result, node.result),
            }
        else:
            return "its type changed"
        return _first_changed(compared)

    def in_poll(self, poll: Poll, old: Execution) -> str | None:
        was, node = self._past.plan.nodes[old.node], self._new.run.plan.nodes[poll.node]
        if not (isinstance(was, ir.Watch) and isinstance(node, ir.Watch) and isinstance(old, WatchExecution)):
            return "its type changed"
        compared: dict[str, tuple[Any, Any]] = {
            "handler": (was.handler, poll.handler),
            "config": (self._plain(old.config), self._plain(poll.config)),
        }
        if old.outcome == "idle":
            compared["idle timeout"] = was.idle_timeout, node.idle_timeout
        return _first_changed(compared)

    def in_approval(self, asked: ApprovalExecution, old: Execution) -> str | None:
        was, node = self._past.plan.nodes[old.node], self._new.run.plan.nodes[asked.node]
        if not (isinstance(was, ir.Approval) and isinstance(node, ir.Approval)):
            return "its type changed"
        message = self._plain(self._past.prompt_of(old)), self._plain(asked.message)
        return _first_changed({"message": message, "choices": (was.choices, node.choices)})

    def is_same_path(self, old: str, new: str) -> bool:
        return bool(self._plain(old) == self._plain(new))

    def moved(self, value: Any) -> Any:
        """An old output or result, with its paths leading to the new run's workspace and `run.dir`."""
        return map_texts(value, lambda text: self._old_paths.sub(lambda match: self._moves[match[0]], text))

    def _plain(self, value: Any) -> Any:
        def plain(text: str) -> str:
            text = self._folders.sub("\0folder", _NONCE.sub(r"\1", text))
            return text.replace(self._past.record.id, "\0id").replace(self._new.id, "\0id")

        return map_texts(value, plain)


def changed_agents(old: StoredRun, new: StoredRun) -> set[str]:
    before, now = _definitions(old), _definitions(new)
    return {name for name in {*before, *now} if before.get(name) != now.get(name)}


def _definitions(record: StoredRun) -> dict[str, object]:
    agents, launch = msgspec.json.decode(record.agents, type=AgentSet), record.run.settings.launch
    return {**agents.programs, **agents.specs, **(launch.functions if launch else {})}


def _folders(record: StoredRun) -> list[str]:
    """Patterns for the places that it works in."""
    settings = record.run.settings
    folders = [re.escape(settings.roots[0]), re.escape(record.home)]
    if checkpoints := settings.checkpoints:
        inside = re.escape(f"/{checkpoints.prefix}".removesuffix("/"))
        folders.append(rf"{re.escape(checkpoints.copies)}/[\w-]+{inside}")
    return folders


def _first_changed(compared: Mapping[str, tuple[Any, Any]]) -> str | None:
    return next((f"its {name} changed" for name, (old, new) in compared.items() if old != new), None)
