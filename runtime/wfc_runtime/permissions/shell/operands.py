"""Which arguments of well-known programs are files that they read or write."""

import itertools
import os
import re
from collections.abc import Iterator, Sequence

from wfc_runtime.permissions.shell.line import FileCapability
from wfc_runtime.permissions.shell.wrappers import program_of

_READERS = frozenset(
    {".", "source", "cat", "tac", "nl", "head", "tail", "less", "more", "bat", "cut", "sort", "uniq", "paste"}
    | {"diff", "cmp", "strings", "od", "xxd", "hexdump", "base64", "tar", "zip"}
)
_FILTERS = frozenset({"grep", "egrep", "fgrep", "rg", "sed", "awk", "jq", "yq", "perl"})  # A script, and then files.
_WRITERS = frozenset({"tee", "rm", "rmdir", "unlink", "touch", "truncate", "shred", "chmod", "chown"})
_COPIERS = frozenset({"cp", "mv", "ln", "install", "rsync", "scp"})
_OUTPUT_OPTIONS = {"curl": ("-o", "--output"), "wget": ("-O", "--output-document"), "sort": ("-o", "--output")}


def file_operands(words: Sequence[str]) -> Iterator[tuple[FileCapability, str]]:
    program = program_of(words)
    operands = [word for word in words[1:] if word and not word.startswith("-")]
    reads: list[str] = []
    writes = [after for before, after in itertools.pairwise(words) if before in _OUTPUT_OPTIONS.get(program, ())]
    if program in _READERS:
        reads = operands
    elif program in _FILTERS:
        reads = operands[1:]
        if program in ("sed", "perl", "yq") and any(re.match(r"-[a-zE]*i|--in-place", word) for word in words):
            writes = reads
    elif program in _WRITERS:
        writes = operands
    elif program in _COPIERS and operands:
        *reads, target = operands
        # The target may be a folder, and then each source is copied into it.
        writes = [target, *(os.path.join(target, os.path.basename(source)) for source in reads)]
        if program == "mv":
            writes += reads
    elif program == "dd":
        reads = [word.removeprefix("if=") for word in operands if word.startswith("if=")]
        writes = [word.removeprefix("of=") for word in operands if word.startswith("of=")]
    for path in reads:
        yield "fs_read", path
    for path in writes:
        yield "fs_write", path
