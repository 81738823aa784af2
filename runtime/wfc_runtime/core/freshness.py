"""Decides whether a stop file that matches is news, or is left from before.

A file's times say little: `chmod` moves one, `git stash pop` both, and a copy of the workspace has new ones. So the
stop files are stamped around each turn and poll, and the run keeps who wrote what.
"""

import contextlib
import os
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from wfc_compiler import ir
from wfc_compiler.values.spelling import spell
from wfc_compiler.values.types import as_text
from wfc_runtime.core.events import FileChecked
from wfc_runtime.core.run_data import RunData
from wfc_runtime.core.state import Execution, FileHistory, FileUse, FileWrite, Stamp
from wfc_runtime.core.values import Unresolved, moved, render_path

FILES_KEPT = 32  # Their histories go with every commit. One that is dropped is judged by its times.


def stop_files_near(run: RunData, execution: Execution) -> list[str]:
    """The absolute paths of those that it might write, as far as they can be named when it starts."""
    paths = []
    for node, file in run.plan.stop_files.items():
        is_anyones = all(isinstance(part, str | ir.Input | ir.RunValue) for part in file.path)
        if is_anyones or node in run.plan.ancestors(execution.node):
            with contextlib.suppress(Unresolved):  # The path comes from a step that has yet to run.
                paths.append(render_path(run, execution, file.path))
    return list(dict.fromkeys(paths))


def note_start(run: RunData, writer: Execution, stamps: Mapping[str, Stamp]) -> None:
    """Work that was cut short keeps its first stamps, so that what it wrote then is still put down to it."""
    for path, stamp in stamps.items():
        _keep(run, path, _history(run, writer, path, stamp))
    run.touch(writer).stamps = {_name(run, path): stamp for path, stamp in stamps.items()} | writer.stamps


def note_end(run: RunData, writer: Execution, stamps: Mapping[str, Stamp]) -> None:
    before, run.touch(writer).stamps = writer.stamps, {}
    for path, stamp in stamps.items():
        if stamp != before.get(name := _name(run, path), stamp):
            note_writes(run, writer, {name: stamp.digest})


def note_writes(run: RunData, writer: Execution, digests: dict[str, str]) -> None:
    """A rerun gives it the `wrote` of the execution that it reuses."""
    writer.wrote = writer.wrote | digests
    for name, digest in digests.items():
        history = _history(run, writer, name, None)
        write = FileWrite(run.next_serial(), digest)
        _keep(run, name, replace(history, writes=history.writes | {writer.node: write}))


def note_use(run: RunData, loop: Execution, path: str, clock: int, digest: str | None) -> None:
    """The file has ended a loop, and has to be written again before it ends another."""
    path = _absolute(run, loop, path)
    use = FileUse(loop.node, run.next_serial(), clock, digest)
    for each in dict.fromkeys((path, _in_workspace(run, loop, path))):  # A copy's file is merged into the workspace.
        history = _history(run, loop, each, None)
        others = tuple(other for other in history.uses if other.loop != loop.node)
        _keep(run, each, replace(history, uses=(*others, use)))


def is_fresh(run: RunData, reader: Execution, check: FileChecked) -> bool:
    path, stamp = _absolute(run, reader, check.verdict.path), check.stamp
    history = _history(run, reader, path, stamp)
    spent = [use for use in history.uses if _spends(run, use, reader)]
    since = max([run.settings.since, *(use.clock for use in spent)])
    if stamp is None:
        return check.changed >= since
    last = next((use for use in reversed(history.uses) if use.digest == stamp.digest), None)
    if last not in spent:  # It has other bytes than before, or has ended only loops that do not count.
        return True
    # The same bytes again are a new verdict, or a `git stash pop`. Only who wrote them tells which.
    writes = history.writes.items()
    writers = {node for node, write in writes if write.serial > last.serial and write.digest == stamp.digest}
    if asked := asked_for(run, reader, path):
        return bool(writers & asked)
    return bool(writers) or (path == _in_workspace(run, reader, path) and stamp.written >= since)


def _spends(run: RunData, use: FileUse, reader: Execution) -> bool:
    """A loop of one is how a recipe asserts a verdict, and what ends an inner loop is news to the outer one."""
    node = run.plan.nodes[reader.node]
    asserts = isinstance(node, ir.Repeat) and node.max_iterations == 1
    return use.loop in (None, reader.node) or not (asserts or use.loop in run.plan.places[reader.node].body)


def asked_for(run: RunData, reader: Execution, path: str) -> set[str]:
    """Of the nodes in the loop that reads the file, those to which the recipe's own words name it."""
    names = os.path.basename(path), os.path.basename(spell(run.plan.stop_files[reader.node].path))
    nodes = (run.plan.nodes[node] for node in run.plan.places[reader.node].body or (reader.node,))
    return {node.id for node in nodes if any(name in text for text in _words_to(run, node) for name in names)}


def _words_to(run: RunData, node: ir.Node) -> Iterator[str]:
    templates: list[ir.Template] = []
    if isinstance(node, ir.Step):
        templates = [node.prompt, *node.artifacts.values()]
    elif isinstance(node, ir.RunNode):
        templates = [(node.command,), node.stdin, *node.env.values()]
    for template in templates:
        yield spell(template)
        for part in template:
            if isinstance(part, ir.Input):
                yield as_text(run.settings.inputs[part.name])
            elif isinstance(part, ir.Artifact):
                yield run.artifacts().get(part.name, "")


def _history(run: RunData, viewer: Execution, path: str, stamp: Stamp | None) -> FileHistory:
    """The first stamp of a file shows what is left from before."""
    history = run.state.stop_files.get(_name(run, path), FileHistory())
    if history.is_stamped or stamp is None:
        return history
    if _is_news(run, viewer, path, stamp):
        return replace(history, is_stamped=True)
    # A loop that a rerun took over was ended by the file as it now stands.
    uses = tuple(replace(use, digest=use.digest or stamp.digest) for use in history.uses)
    at_launch = FileUse(None, 0, run.settings.since, stamp.digest)
    return replace(history, is_stamped=True, uses=(at_launch, *uses))


def _is_news(run: RunData, viewer: Execution, path: str, stamp: Stamp) -> bool:
    original = _in_workspace(run, viewer, path)
    if path == original:
        loops = (run.recall_for(viewer, node) for node in run.plan.stop_files)
        return stamp.written >= max([run.settings.since, *(loop.fresh_since for loop in loops)])
    # Every file of a copy is as new as the copy, so what counts is how it came to be in the workspace.
    history = _history(run, viewer, original, None)
    last_use = max((use.serial for use in history.uses), default=0)
    return any(write.digest == stamp.digest and write.serial > last_use for write in history.writes.values())


def _keep(run: RunData, path: str, history: FileHistory) -> None:
    name = _name(run, path)
    others = [(other, kept) for other, kept in run.state.stop_files.items() if other != name]
    run.state.stop_files = dict([*others, (name, history)][-FILES_KEPT:])


def _absolute(run: RunData, viewer: Execution, path: str) -> str:
    return os.path.normpath(os.path.join(run.folder_of(viewer), path))


def _in_workspace(run: RunData, viewer: Execution, path: str) -> str:
    return moved(path, run.folder_of(viewer), run.settings.roots[0])


def _name(run: RunData, path: str) -> str:
    """From the workspace, which need not be in the same place for the run's next owner."""
    return path.removeprefix(f"{run.settings.roots[0]}/")
