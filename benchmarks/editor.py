"""Times the language server as an editor uses it, beside a cold `wfc validate` of the same recipe."""

import asyncio
import json
import os
import statistics
import tempfile
import time
from collections.abc import AsyncIterator
from pathlib import Path

import yaml
from lsprotocol import types
from pygls.lsp.client import LanguageClient

from benchmarks.compiler import fifty_steps
from benchmarks.measure import WFC, print_row, print_table, process, ratio_row

ROUNDS = 15
LAST_PROMPT = "Check the safety of the change."


class Editor:
    """One open file."""

    def __init__(self, file: Path) -> None:
        self.client, self.file, self.version = LanguageClient("benchmark", "1"), file, 0
        self.published: asyncio.Queue[types.PublishDiagnosticsParams] = asyncio.Queue()

        @self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def take(params: types.PublishDiagnosticsParams) -> None:
            self.published.put_nowait(params)

    async def open(self) -> None:
        folder = self.file.parent
        await self.client.start_io(WFC, "lsp", env={"PATH": os.defpath, "HOME": str(folder)})
        await self.client.initialize_async(types.InitializeParams(types.ClientCapabilities(), root_uri=folder.as_uri()))
        self.client.initialized(types.InitializedParams())
        item = types.TextDocumentItem(self.file.as_uri(), self.file.suffix[1:], 0, self.file.read_text())
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        await self.published.get()

    def type(self, text: str) -> None:
        self.version += 1
        document = types.VersionedTextDocumentIdentifier(self.version, self.file.as_uri())
        change = types.TextDocumentContentChangeWholeDocument(text)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))

    async def diagnose(self, text: str) -> None:
        self.type(text)
        assert (await self.published.get()).diagnostics

    async def complete(self, text: str, typed: str) -> None:
        self.type(text)
        lines = text[: text.rindex(typed) + len(typed)].split("\n")
        at = types.Position(len(lines) - 1, len(lines[-1]))
        params = types.CompletionParams(types.TextDocumentIdentifier(self.file.as_uri()), at)
        assert await self.client.text_document_completion_async(params)

    async def close(self) -> None:
        await self.client.shutdown_async(None)
        self.client.exit(None)
        await self.client.stop()


async def rows(file: Path, kind: str) -> AsyncIterator[list[str]]:
    before, _, after = file.read_text().rpartition(LAST_PROMPT)
    editor = Editor(file)
    await editor.open()
    diagnosing, completing, validating = [], [], []
    for round in range(ROUNDS):
        # Each text is new, so that nothing is answered from a cache.
        start = time.perf_counter()
        await editor.diagnose(f"{before}Check {{{{typo{round}.output}}}}{after}")
        diagnosed = time.perf_counter()
        await editor.complete(f"{before}Round {round} {{{{pl{after}", "{{pl")
        completing.append(1000 * (time.perf_counter() - diagnosed))
        diagnosing.append(1000 * (diagnosed - start))
        await editor.published.get()
        validating.append(process([WFC, "validate", file.name], file.parent)[0]["wall"])
    await editor.close()
    for title, times in (("Diagnostics", diagnosing), ("Completion", completing)):
        yield ratio_row(f"{title}, {kind}", statistics.median(times), "`validate`", statistics.median(validating))


async def main() -> None:
    print_table(
        "The language server, from a change to its answer", ["Answer", "Time", "Beside", "Its time", "Ratio"], []
    )
    recipe = fifty_steps("r")
    files = {"r.workflow.json": json.dumps(recipe, indent=2), "r.wfc.yaml": yaml.safe_dump(recipe, sort_keys=False)}
    for name, text in files.items():
        with tempfile.TemporaryDirectory() as scratch:
            (file := Path(scratch, name)).write_text(text)
            async for row in rows(file, f"`{name[1:]}`"):
                print_row(row)


if __name__ == "__main__":
    asyncio.run(main())
