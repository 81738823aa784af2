"""Walks a line's syntax tree in the order that the shell would, and notes each command and file that it comes to."""

import functools
import itertools
import os
import re
from collections.abc import Sequence

from msgspec import Struct
from tree_sitter import Node

from wfc_runtime.permissions.shell import wrappers
from wfc_runtime.permissions.shell.line import Command, FileCapability, FileUse, Folders, Line
from wfc_runtime.permissions.shell.operands import file_operands
from wfc_runtime.permissions.shell.syntax import Syntax, fields
from wfc_runtime.permissions.shell.words import MAX_VALUES, Word, Words

MAX_NESTING = 16  # Of wrappers, and of shells within shells.
_START: Folders = frozenset({"."})
_UNKNOWN: Folders = frozenset({None})
_STREAMS = re.compile(r"/dev/(?:null|stdin|stdout|stderr|tty|fd/\d+)")
_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_PLAIN_GROUPS = ("program", "subshell", "pipeline", "negated_command", "comment")
_REPEATED = ("for_statement", "c_style_for_statement", "while_statement", "function_definition")
_SUBSHELLS = ("subshell", "command_substitution", "process_substitution")


class _After(Struct, frozen=True):
    """Where a statement may leave the shell."""

    success: Folders
    anyhow: Folders


class _Findings:
    def __init__(self) -> None:
        self.commands: list[Command] = []
        self.files: list[FileUse] = []
        self.words = Words()
        self.understood = self.plain = True


@functools.lru_cache(maxsize=16)
def parse(line: str) -> Line:
    found = _Findings()
    try:
        _Reader(line, found, depth=0).read(_START)
    except RecursionError:
        found.understood = False
    return Line(tuple(found.commands), tuple(found.files), found.understood, found.understood and found.plain)


class _Reader:
    def __init__(self, line: str, found: _Findings, depth: int) -> None:
        self._syntax, self._found, self._depth = Syntax(line), found, depth

    def read(self, folders: Folders) -> _After:
        if self._syntax.root.has_error:
            self._found.understood = False
        return self._statement(self._syntax.root, folders)

    def _statement(self, node: Node, folders: Folders, redirects: Sequence[Node] = ()) -> _After:
        """The grammar hangs redirections on a whole list or pipeline. They are handed down to its last command."""
        match node.type:
            case "command" | "declaration_command" | "unset_command":
                return self._simple_command([*node.children, *redirects], folders)
            case "redirected_statement":
                own = [child for child in node.children if child.type in _REDIRECTS]
                if body := node.child_by_field_name("body"):
                    self._check_joined(body, own[0])
                    return self._statement(body, folders, [*own, *redirects])
                return self._simple_command([*own, *redirects], folders)
            case "list":
                return self._list(node, folders, redirects)
            case "pipeline" | "negated_command":
                return self._group(node, folders, redirects)
        self._simple_command(redirects, folders)
        return self._group(node, folders, ())

    def _list(self, node: Node, folders: Folders, redirects: Sequence[Node]) -> _After:
        left, operator, *comments, right = node.children
        for comment in comments:
            self._statement(comment, folders)
        first = self._statement(left, folders)
        if operator.type == "&&":
            second = self._statement(right, first.success, redirects)
            return _After(second.success, _union(first.anyhow, second.anyhow))
        second = self._statement(right, first.anyhow, redirects)
        return _After(_union(first.success, second.success), _union(first.anyhow, second.anyhow))

    def _group(self, node: Node, folders: Folders, redirects: Sequence[Node]) -> _After:
        """Any other construct: its parts may each run, in order."""
        if node.type not in _PLAIN_GROUPS:
            self._found.plain = False
        if node.type == "comment" and "\n" in self._syntax.text(node):
            self._found.understood = False  # A backslash does not carry a comment on to the next line.
        if node.type == "command_substitution" and (text := self._syntax.text(node).lstrip()).startswith("`"):
            self._script(re.sub(r"\\([`$\\])", r"\1", text[1:-1]), folders)
            return _After(folders, folders)
        self._note_assignment(node)
        here, children = folders, node.named_children
        for child in children:
            if child.type in _REDIRECTS:
                self._simple_command([child], here)
            else:
                here = self._statement(child, here, redirects if child == children[-1] else ()).anyhow
        if node.type in _SUBSHELLS:
            here = folders
        elif node.type in _REPEATED and here != folders:
            here |= _UNKNOWN
        return _After(here, here)

    def _note_assignment(self, node: Node) -> None:
        if node.type not in ("variable_assignment", "for_statement"):
            return
        name = node.child_by_field_name("name") or node.child_by_field_name("variable")
        words = [self._found.words.read(self._syntax, [value]) for value in node.children_by_field_name("value")]
        known = words and all(word.values is not None and not word.expands for word in words)
        values = [value for word in words for value in word.values or ()] if known else None
        self._found.words.assign(self._syntax.text(name) if name else "", values)

    def _simple_command(self, nodes: Sequence[Node], folders: Folders) -> _After:
        for pair in itertools.pairwise(nodes):
            self._check_joined(*pair)
        word_nodes: list[Node] = []
        later: list[Node] = []
        given_input = None
        for node in nodes:
            if node.type == "file_redirect":
                word_nodes += self._file_redirect(node, folders)
            elif node.type == "heredoc_redirect":
                given_input = self._here_document(node, folders)
                for field, child in fields(node):
                    if field == "redirect":
                        word_nodes += self._file_redirect(child, folders)
                    elif field == "argument":
                        word_nodes.append(child)
                    elif field == "right" or child.type == "pipeline":
                        later.append(child)
            elif node.type == "herestring_redirect":
                given_input = self._word(node.named_children[-1:], folders).text
            elif node.type == "variable_assignment" and not word_nodes:
                self._group(node, folders, ())
            else:
                word_nodes.append(node)
        words = [self._word(touching, folders) for touching in self._split_words(word_nodes)]
        after = self._run(words, folders, given_input, self._depth) if words else _After(folders, folders)
        for node in later:  # The grammar puts the rest of a here-document's first line inside it.
            here = _union(after.anyhow, self._statement(node, after.anyhow).anyhow)
            after = _After(here, here)
        return after

    def _run(self, words: list[Word], folders: Folders, given_input: str | None, depth: int) -> _After:
        if depth > MAX_NESTING:
            self._found.understood = False
            return _After(folders, folders)
        texts, expands = tuple(word.text for word in words), any(word.expands for word in words)
        command = Command(texts, folders, implied=depth > 0, expands=expands)
        self._found.commands.append(command)
        for spelling in wrappers.plainer_spellings(texts):
            self._found.commands.append(Command(spelling, folders, implied=True, respells=command.text))
        for capability, path in file_operands(texts):
            self._use(capability, path, path, folders, redirected=False, expands=expands)
        after = _After(folders, folders)
        if texts[0] in ("cd", "pushd", "popd"):
            moved = self._change_folder(words, folders)
            after = _After(moved, _union(folders, moved))
        for wrapped in wrappers.wrapped_commands(texts):
            if inner := words[wrapped.start : wrapped.end]:
                inner_after = self._run(inner, _moved(folders, [wrapped.folder]), given_input, depth + 1)
                after = inner_after if texts[0] in ("builtin", "command", "time") else after
        if script := wrappers.script_of(texts, given_input):
            script_after = self._script(script, folders, depth)
            after = script_after if texts[0] == "eval" else after
        return after

    def _change_folder(self, words: list[Word], folders: Folders) -> Folders:
        operands = [word for word in words[1:] if word.text not in ("-L", "-P", "--")]
        if not operands and words[0].text == "cd":
            return _moved(folders, ["~"])
        if len(operands) != 1 or operands[0].expands or operands[0].text.startswith(("-", "+")):
            return _UNKNOWN
        return _moved(folders, operands[0].values)

    def _script(self, script: str, folders: Folders, depth: int = 0) -> _After:
        """A line within this one. What it does is implied, so it does not make this one any less plain."""
        plain, depth = self._found.plain, max(depth, self._depth) + 1
        if depth > MAX_NESTING:
            self._found.understood = False
            return _After(folders, folders)
        after = _Reader(script, self._found, depth).read(folders)
        self._found.plain = plain
        return after

    def _file_redirect(self, node: Node, folders: Folders) -> list[Node]:
        """Returns the words after its target, which the grammar takes for more targets. They are arguments."""
        operator = next((child.type for child in node.children if not child.is_named), "")
        for pair in itertools.pairwise(node.children):
            self._check_joined(*pair)
        words = self._split_words(node.children_by_field_name("destination"))
        if (descriptor := node.child_by_field_name("descriptor")) and not self._syntax.text(descriptor).isdigit():
            self._found.understood = False
        if words and not operator.endswith("-"):
            nodes, *words = words
            target = self._word(nodes, folders)
            is_stream = operator.endswith("&") and re.fullmatch(r"\d+-?|-", target.text)
            if operator.endswith("&") and not is_stream and not re.fullmatch(r"[\w./][\w./-]*", target.written):
                self._found.understood = False  # Bash expands such a target twice.
            if target.expands or target.written.startswith("!"):  # To zsh, `>!` is one operator.
                self._found.plain = False
            if not is_stream and nodes[0].type != "process_substitution":
                capability: FileCapability = "fs_read" if operator.startswith("<") else "fs_write"
                paths: Sequence[str | None] = target.values or (None,)
                for path in paths:
                    self._use(capability, target.written, path, folders, redirected=True, expands=target.expands)
        if words and operator.startswith("&"):
            self._found.understood = False  # To a plain `sh`, those words are a command of their own.
        return [node for nodes in words for node in nodes]

    def _here_document(self, node: Node, folders: Folders) -> str | None:
        if not (document := self._syntax.here_document(node)):
            self._found.understood = False
            return None
        text, expands = document
        if expands and re.search(r"[$`]", text):
            self._found.plain = False
            if re.search(r"\$\(|`", text):  # The grammar misses some substitutions here, but none between quotes.
                self._script(': "{}"'.format(re.sub(r'\\.|"', "", text)), folders)
        return text

    def _use(
        self,
        capability: FileCapability,
        written: str,
        path: str | None,
        folders: Folders,
        *,
        redirected: bool,
        expands: bool,
    ) -> None:
        if path is None or not _STREAMS.fullmatch(path):
            for place in _moved(folders, None if path is None else [path]):
                self._found.files.append(FileUse(capability, written, place, redirected, expands))

    def _word(self, nodes: Sequence[Node], folders: Folders) -> Word:
        word = self._found.words.read(self._syntax, nodes)
        if word.misread:
            self._found.understood = False
        if not word.literal:
            self._found.plain = False
            for node in nodes:
                self._statement(node, folders)
        return word

    def _split_words(self, nodes: Sequence[Node]) -> list[list[Node]]:
        """The grammar splits some words in two, as it does at a backslash that ends a line."""
        words: list[list[Node]] = []
        for node in nodes:
            if words and self._syntax.gap(words[-1][-1], node) == "":
                words[-1].append(node)
            else:
                words.append([node])
        return words

    def _check_joined(self, before: Node, after: Node) -> None:
        if self._syntax.gap(before, after) is None:
            self._found.understood = False


def _moved(folders: Folders, paths: Sequence[str] | None) -> Folders:
    """Where `paths` lead from `folders`."""
    if paths is None:
        return _UNKNOWN
    places: set[str | None] = set()
    for path in map(os.path.expanduser, paths):
        if path.startswith("~"):  # Such as `~-`, the folder before this one.
            places.add(None)
        elif os.path.isabs(path):
            places.add(path)
        else:
            places.update(folder and os.path.join(folder, path) for folder in folders)
    return _union(frozenset(places))


def _union(*choices: Folders) -> Folders:
    folders: Folders = frozenset().union(*choices)
    return folders if len(folders) <= MAX_VALUES else _UNKNOWN
