"""Puts the features on pygls."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from lsprotocol import types
from pygls import uris
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from wfc.lsp import navigation
from wfc.lsp.completion import TRIGGERS, complete
from wfc.lsp.documents import Documents
from wfc.lsp.positions import Positions
from wfc.lsp.rename import rename
from wfc.lsp.symbols import site_at, sites_of
from wfc_compiler.diagnostics.report import Diagnostic, Location
from wfc_compiler.diagnostics.rule import Span
from wfc_compiler.errors import Refusal
from wfc_runtime.workspace.recipe_files import is_recipe

OTHERS_DELAY = 0.3  # Seconds without typing, after which the other open documents are checked again.
SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "note": types.DiagnosticSeverity.Information,
}
T = TypeVar("T")


class Server(LanguageServer):
    def __init__(self, version: str) -> None:
        # Recipes are small, and pygls splits lines on characters that editors do not when it applies a partial change.
        super().__init__("wfc", version, text_document_sync_kind=types.TextDocumentSyncKind.Full)
        self.documents = Documents()
        self._uris: dict[Path, str] = {}  # As the editor spelled them.
        self._recheck: asyncio.TimerHandle | None = None
        for method, options, handler in (
            (types.INITIALIZED, None, self.reload),
            (types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS, None, self.reload),
            (types.WORKSPACE_DID_CHANGE_WATCHED_FILES, None, self.reload),
            (types.TEXT_DOCUMENT_DID_SAVE, None, self.reload),
            (types.TEXT_DOCUMENT_DID_OPEN, None, self.changed),
            (types.TEXT_DOCUMENT_DID_CHANGE, None, self.changed),
            (types.TEXT_DOCUMENT_DID_CLOSE, None, self.closed),
            (types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=TRIGGERS), self.completion),
            (types.TEXT_DOCUMENT_HOVER, None, self.hover),
            (types.TEXT_DOCUMENT_DEFINITION, None, self.definition),
            (types.TEXT_DOCUMENT_REFERENCES, None, self.references),
            (types.TEXT_DOCUMENT_PREPARE_RENAME, None, self.prepare_rename),
            (types.TEXT_DOCUMENT_RENAME, None, self.rename),
            (types.TEXT_DOCUMENT_DOCUMENT_SYMBOL, None, self.outline),
            (types.TEXT_DOCUMENT_CODE_ACTION, None, self.quick_fixes),
        ):
            self.feature(method, options)(_unless_refused(handler))

    def reload(self, _: object) -> None:
        self.documents.folders = [
            _path(uri) for uri in self.workspace.folders or filter(None, [self.workspace.root_uri])
        ]
        self.documents.reload()
        self._recheck_soon()

    def changed(self, params: types.DidOpenTextDocumentParams | types.DidChangeTextDocumentParams) -> None:
        uri = params.text_document.uri
        self._uris[path := _path(uri)] = uri
        self.documents.change(path, self.workspace.get_text_document(uri).source)
        self._publish(path)
        self._recheck_soon(but=path)

    def closed(self, params: types.DidCloseTextDocumentParams) -> None:
        self.documents.change(_path(params.text_document.uri), None)
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(params.text_document.uri, []))
        self._recheck_soon()

    def completion(self, params: types.CompletionParams) -> list[types.CompletionItem]:
        path, offset = self._place(params)
        positions = self._positions(path)
        return [
            types.CompletionItem(
                each.label,
                kind=each.kind,
                detail=each.detail,
                sort_text=f"{number:05}",
                filter_text=each.text,
                text_edit=types.TextEdit(positions.range(each.span), each.text),
            )
            for number, each in enumerate(complete(self.documents, path, offset))
        ]

    def hover(self, params: types.HoverParams) -> types.Hover | None:
        text = navigation.hover(self.documents, *self._place(params))
        return types.Hover(types.MarkupContent(types.MarkupKind.PlainText, text)) if text else None

    def definition(self, params: types.DefinitionParams) -> list[types.Location]:
        return [self._location(*found) for found in navigation.definitions(self.documents, *self._place(params))]

    def references(self, params: types.ReferenceParams) -> list[types.Location]:
        site = site_at(self.documents, *self._place(params))
        sites = sites_of(self.documents, site.symbol) if site else []
        return [self._location(s.path, s.span) for s in sites if params.context.include_declaration or not s.declares]

    def prepare_rename(self, params: types.PrepareRenameParams) -> types.Range | None:
        site = site_at(self.documents, *self._place(params))
        return self._location(site.path, site.span).range if site else None

    def rename(self, params: types.RenameParams) -> types.WorkspaceEdit | None:
        if (found := site_at(self.documents, *self._place(params))) is None:
            return None
        try:
            sites = rename(self.documents, found.symbol, params.new_name)
        except Refusal as refusal:
            raise JsonRpcException(str(refusal), types.LSPErrorCodes.RequestFailed) from None
        changes: dict[str, list[types.TextEdit]] = {}
        for location in (self._location(site.path, site.span) for site in sites):
            changes.setdefault(location.uri, []).append(types.TextEdit(location.range, params.new_name))
        return types.WorkspaceEdit(changes)

    def outline(self, params: types.DocumentSymbolParams) -> list[types.DocumentSymbol]:
        path = _path(params.text_document.uri)
        outline = self.documents.outline(path) if is_recipe(path.name) else None
        return list(navigation.outline_symbols(outline.root, self._positions(path))) if outline else []

    def quick_fixes(self, params: types.CodeActionParams) -> list[types.CodeAction]:
        uri = params.text_document.uri
        positions, actions = self._positions(_path(uri)), []
        for diagnostic in self.documents.diagnostics(_path(uri)):
            shown = _shown(diagnostic, uri, positions)
            if (
                (fix := diagnostic.fix)
                and shown.range.start <= params.range.end
                and params.range.start <= shown.range.end
            ):
                edit = types.WorkspaceEdit(
                    {uri: [types.TextEdit(positions.range(span), text) for span, text in fix.edits]}
                )
                kind = types.CodeActionKind.QuickFix
                actions.append(types.CodeAction(fix.title, kind, [shown], is_preferred=fix.certain, edit=edit))
        return actions

    def _place(self, params: Any) -> tuple[Path, int]:
        path = _path(params.text_document.uri)
        return path, self._positions(path).offset(params.position)

    def _positions(self, path: Path) -> Positions:
        return Positions(self.documents.source(path), self.workspace.position_codec)

    def _location(self, path: Path, span: Span) -> types.Location:
        return types.Location(self._uris.get(path) or path.as_uri(), self._positions(path).range(span))

    def _publish(self, path: Path) -> None:
        uri, positions = self._uris[path], self._positions(path)
        found = _unless_refused(self.documents.diagnostics)(path) or []
        shown = [_shown(diagnostic, uri, positions) for diagnostic in found]
        version = self.workspace.get_text_document(uri).version
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, shown, version))

    def _recheck_soon(self, but: Path | None = None) -> None:
        def recheck() -> None:
            for path in self.documents.open.keys() - {but}:
                self._publish(path)

        if self._recheck:
            self._recheck.cancel()
        self._recheck = asyncio.get_running_loop().call_later(OTHERS_DELAY, recheck)


def _unless_refused(handler: Callable[[Any], T]) -> Callable[[Any], T | None]:
    """A file that cannot be read, or broken settings, leave nothing to offer. They are no fault of the server."""

    def handle(params: Any) -> T | None:
        try:
            return handler(params)
        except Refusal:
            return None

    return handle


def _path(uri: str) -> Path:
    return Path(uris.to_fs_path(uri) or uri)


def _shown(diagnostic: Diagnostic, uri: str, positions: Positions) -> types.Diagnostic:
    def place(mark: Location) -> types.Range:
        return types.Range(positions.at(mark.line, mark.column), positions.at(mark.end_line, mark.end_column))

    related = [
        types.DiagnosticRelatedInformation(types.Location(uri, place(label)), label.message)
        for label in diagnostic.related
        if label.file == diagnostic.file
    ]
    return types.Diagnostic(
        place(diagnostic),
        f"{diagnostic.message}\nhelp: {diagnostic.help}",
        SEVERITIES[diagnostic.severity],
        diagnostic.code,
        source="wfc",
        related_information=related,
    )
