"""The real server, through a real client."""

import sys

import pytest
import pytest_asyncio
import pytest_lsp
from lsprotocol import types
from pygls.exceptions import JsonRpcException

pytestmark = pytest.mark.asyncio

LINES = [
    "name: demo",
    "inputs: {task: prompt}",
    "steps:",
    '  - {type: step, prompt: "🎉 {{task}}", id: plan, agent: wf-coder}',
    '  - {type: step, id: code, prompt: "🎉🎉 {{plan.output}} {{pln.output}}", agent: wf-coder, modelID: big}',
]
RECIPE = "\r\n".join(LINES) + "\r\n"


def place(line, text):
    start = len(LINES[line][: LINES[line].index(text)].encode("utf-16-le")) // 2
    return types.Range(types.Position(line, start), types.Position(line, start + len(text)))


@pytest_asyncio.fixture
async def client(scratch):
    client = pytest_lsp.make_test_lsp_client()
    await client.start_io(sys.executable, "-P", "-m", "wfc", "lsp", env=scratch.env, cwd=scratch.home)
    folders = [types.WorkspaceFolder(scratch.root.as_uri(), "project")]
    capabilities = pytest_lsp.client_capabilities("visual-studio-code")
    await client.initialize_session(types.InitializeParams(capabilities, workspace_folders=folders))
    yield client
    await client.shutdown_session()
    await client.stop()


async def diagnostics(client, uri, until=lambda found: True):
    while uri not in client.diagnostics or not until(client.diagnostics[uri]):
        await client.wait_for_notification(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    return client.diagnostics[uri]


async def open_file(client, scratch, name, text):
    uri = (scratch.root / name).as_uri()
    client.text_document_did_open(types.DidOpenTextDocumentParams(types.TextDocumentItem(uri, "plaintext", 1, text)))
    return types.TextDocumentIdentifier(uri), await diagnostics(client, uri)


def change(client, document, text):
    edit = types.TextDocumentContentChangeWholeDocument(text)
    version = types.VersionedTextDocumentIdentifier(2, document.uri)
    client.text_document_did_change(types.DidChangeTextDocumentParams(version, [edit]))


async def test_every_position_is_right_past_emoji_and_crlf(client, scratch):
    document, found = await open_file(client, scratch, "demo.workflow.yaml", RECIPE)
    assert [(each.code, each.range) for each in found] == [
        ("unknown-producer", place(4, "{{pln.output}}")),
        ("unknown-key", place(4, "modelID")),
    ]

    whole = types.Range(types.Position(4, 0), types.Position(5, 0))
    actions = await client.text_document_code_action_async(
        types.CodeActionParams(document, whole, types.CodeActionContext(found))
    )
    assert [(action.edit.changes[document.uri][0], action.is_preferred) for action in actions] == [
        (types.TextEdit(place(4, "pln"), "plan"), False),
        (types.TextEdit(place(4, "modelID"), "modelId"), True),
    ]

    use = place(4, "plan")
    (target,) = await client.text_document_definition_async(types.DefinitionParams(document, use.start))
    assert target == types.Location(document.uri, place(3, "plan"))
    hover = await client.text_document_hover_async(types.HoverParams(document, use.start))
    assert hover.contents.value.startswith("plan.output: string")
    uses = await client.text_document_references_async(
        types.ReferenceParams(types.ReferenceContext(False), document, target.range.end)
    )
    assert [each.range for each in uses] == [use]
    edit = await client.text_document_rename_async(types.RenameParams(document, use.end, "think"))
    assert [each.range for each in edit.changes[document.uri]] == [target.range, use]
    with pytest.raises(JsonRpcException, match="would break"):
        await client.text_document_rename_async(types.RenameParams(document, use.end, "code"))

    items = await client.text_document_completion_async(types.CompletionParams(document, place(4, "pln").end))
    assert {item.label: item.text_edit.range for item in items}["plan.output"] == place(4, "pln.output")
    outline = await client.text_document_document_symbol_async(types.DocumentSymbolParams(document))
    assert [(each.name, each.selection_range) for each in outline] == [
        ("plan", target.range),
        ("code", place(4, "code")),
    ]


async def test_other_kinds_of_file_are_checked_as_they_are_typed(client, scratch):
    recipe = "name: demo\nsteps: [{type: step, id: code, agent: wf-coder, promptFile: code.md}]\n"
    scratch.write("demo.wfc.yaml", recipe), scratch.write("code.md", "Code.")
    for name, text, code, line in [
        ("code.md", "Code.\n{{nobody.output}}", "unknown-producer", 1),
        (".kiro/agents/a.md", "---\ndescription: x\ntools: 3\n---\nHi", "invalid-settings", 2),
        ("wfc.toml", "[limits]\nmax_turn = 3\n", "invalid-settings", 1),
    ]:
        document, found = await open_file(client, scratch, name, text)
        assert [(each.code, each.range.start.line) for each in found] == [(code, line)]
        client.text_document_did_close(types.DidCloseTextDocumentParams(document))
        assert not await diagnostics(client, document.uri, lambda found: not found)

    scenario, found = await open_file(
        client, scratch, "demo.scenario.yaml", "recipe: demo.wfc.yaml\nexpect:\n  order: [code]\n"
    )
    assert not found
    document, _ = await open_file(client, scratch, "demo.wfc.yaml", recipe)
    change(client, document, recipe.replace("id: code", "id: write"))
    (lost,) = await diagnostics(client, scenario.uri, bool)
    assert "`code`" in lost.message
