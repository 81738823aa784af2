import pytest

from wfc.lsp.navigation import definitions, hover
from wfc.lsp.rename import rename
from wfc.lsp.symbols import site_at, sites_of
from wfc_compiler.errors import Refusal

RECIPE = """\
name: demo
inputs:
  task: {type: string, description: What to do}
steps:
  - {type: include, id: checks, path: checks.wfc.yaml, inputs: {target: "{{task}}"}}
  - type: repeat
    id: loop
    maxIterations: 3
    onMaxIterations: abort
    until: review.result.verdict == "approved"
    steps:
      - {type: step, id: code, agent: wf-coder, promptFile: code.md, artifacts: {notes: notes.md}}
      - type: step
        id: review
        agent: checker
        prompt: "Please review {{steps.code.output}} {{checks/tests.output}} {{artifacts.notes}} {{ticket}}"
        result: {verdict: {enum: [approved, changes]}}
"""
FILES = {
    "demo.wfc.yaml": RECIPE,
    "code.md": "Do {{task}}. The review: {{ last.review.output ?? 'no review' }}\n",
    "checks.wfc.yaml": "name: checks\ninputs: {target: text}\nsteps:\n  - {type: run, id: tests, command: make,\n"
    "     stdin: '{{target}}'}\n",
    "demo.scenario.yaml": "recipe: demo.wfc.yaml\ninputs: {task: review}\nsteps:\n  review: Fine\nexpect:\n"
    "  order: [code, review]\n  count: {checks/tests: 1}\n",
    ".kiro/agents/checker.md": "---\ndescription: Checks things\n---\nCheck.",
}


@pytest.fixture
def at(editor):
    """The caret in a saved file, at the end of the first match for `text`."""
    for name, text in FILES.items():
        editor.save(name, text)
    return lambda text, name="demo.wfc.yaml": (
        editor.documents,
        editor.root / name,
        FILES[name].index(text) + len(text),
    )


@pytest.mark.parametrize(
    "text, file, target, line",
    [
        ("until: rev", "demo.wfc.yaml", "demo.wfc.yaml", "id: review"),
        ("{{artifacts.no", "demo.wfc.yaml", "demo.wfc.yaml", "notes: notes.md"),
        ("{{checks/te", "demo.wfc.yaml", "checks.wfc.yaml", "id: tests"),
        ("{{che", "demo.wfc.yaml", "demo.wfc.yaml", "id: checks"),
        ("path: che", "demo.wfc.yaml", "checks.wfc.yaml", "name: checks"),
        ("promptFile: co", "demo.wfc.yaml", "code.md", "Do {{task}}"),
        ("agent: che", "demo.wfc.yaml", "checker.md", "---"),
        ("agent: wf-co", "demo.wfc.yaml", "wf-coder.md", "---"),
        ("{{ta", "code.md", "demo.wfc.yaml", "task: {type"),
        ("order: [co", "demo.scenario.yaml", "demo.wfc.yaml", "id: code"),
        ("recipe: de", "demo.scenario.yaml", "demo.wfc.yaml", "name: demo"),
    ],
)
def test_go_to_definition(editor, at, text, file, target, line):
    ((path, span),) = definitions(*at(text, file))
    assert path.name == target and line in editor.line(path, span)


@pytest.mark.parametrize(
    "text, shown",
    [
        ("until: review.result.ver", "review.result.verdict: approved | changes\nstep review, by checker"),
        ('"{{ta', "task: string\nWhat to do"),
        ("id: rev", "step review, by checker\nreview.output: string\nreview.result: object with verdict"),
        ("agent: che", "Checks things (workspace agent)"),
        ("promptF", "A file beside the recipe that holds the prompt, in its place."),
    ],
)
def test_hover(at, text, shown):
    assert hover(*at(text)) == shown


def test_navigation_works_beside_a_broken_line(editor, at):
    text = RECIPE.replace("until: rev", "until: rev‸").replace("    maxIterations: 3", "    maxIt")
    ((path, span),) = definitions(*editor.type("demo.wfc.yaml", text))
    assert editor.line(path, span) == "id: review"


def renamed(editor, caret, name):
    sites = rename(editor.documents, site_at(*caret).symbol, name)
    texts = {site.path: editor.documents.source(site.path).text for site in sites}
    for site in sorted(sites, key=lambda site: site.span, reverse=True):
        texts[site.path] = texts[site.path][: site.span[0]] + name + texts[site.path][site.span[1] :]
    return {path.name: text for path, text in texts.items()}


def test_renaming_an_id_reaches_prompt_files_and_scenarios_and_leaves_prose(editor, at):
    assert renamed(editor, at("id: rev"), "judge") == {
        "demo.wfc.yaml": RECIPE.replace("id: review", "id: judge").replace("until: review", "until: judge"),
        "code.md": FILES["code.md"].replace("last.review", "last.judge"),
        "demo.scenario.yaml": FILES["demo.scenario.yaml"].replace("review:", "judge:").replace("review]", "judge]"),
    }


@pytest.mark.parametrize(
    "text, file, old, count",
    [
        ("  ta", "demo.wfc.yaml", "task", 3),
        ("id: te", "checks.wfc.yaml", "tests", 3),
        ("{{tar", "checks.wfc.yaml", "target", 2),
    ],
)
def test_renaming_reaches_every_file_that_uses_the_name(editor, at, text, file, old, count):
    wanted = {name: each.replace(old, "new") for name, each in FILES.items() if old in each}
    assert renamed(editor, at(text, file), "new") == wanted and len(wanted) == count


@pytest.mark.parametrize(
    "text, name", [("id: rev", "code"), ("id: rev", "a: b"), ("id: rev", "true"), ("  ta", "ticket")]
)
def test_a_name_that_would_change_the_meaning_is_refused(editor, at, text, name):
    with pytest.raises(Refusal):
        renamed(editor, at(text), name)


def test_a_watch_is_found_in_stop_when_in_json(editor):
    watch = '{"type": "watch", "id": "w‸", "handler": "command", "config": {"command": "x"}}'
    loop = f'{{"type": "repeat", "id": "r", "stopWhen": "\\u0077.terminal", "steps": [{watch}]}}'
    documents, path, offset = editor.type("a.workflow.json", f'{{"name": "a", "steps": [{loop}]}}')
    sites = sites_of(documents, site_at(documents, path, offset).symbol)
    assert sorted(editor.written(path, site.span) for site in sites) == ["\\u0077", "w"]
