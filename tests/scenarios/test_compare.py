import json
import os
import subprocess

import pytest
from markdown_it import MarkdownIt

from tests.support.recipes import approval, command, parallel, recipe, repeat, step, try_
from wfc_compiler.errors import Refusal
from wfc_runtime.testing.explore import limits

CODE = step("code", "Do it.\nTest it.", "wf-coder", result={"risky": "boolean"})
PUSH = command("push", "git push")
OLD = recipe(CODE, approval("ok"), PUSH)
NEW = recipe(
    CODE | {"prompt": "Do it.\nBe quick.", "retries": 1},
    approval("ok", when="code.result.risky"),
    PUSH,
    step("tell", "Say so.", "wf-planner"),
)


@pytest.fixture
def compare(cli, here):
    def compare(old, new, *flags):
        for name, data in (("old", old), ("new", new)):
            (here / f"{name}.wfc.json").write_text(json.dumps(data))
        return cli("compare", "old.wfc.json", "new.wfc.json", *flags).stdout

    return compare


def document(text):
    [only] = json.loads(text)["recipes"]
    return only


def test_text(compare):
    assert (
        compare(OLD, NEW)
        == """\
sample

Now possible
   1  `push` can now run with no approval
   2  `tell` can run with no approval, although it comes after `ok`

Agent sessions: 2 to 3, from 1

Agents
  + wf-planner

Nodes
  ! step `code` changed
        prompt:
          Do it.
  -       Test it.
  +       Be quick.
  +     retries: 1
  ! approval `ok` changed
  +     when: code.result.risky
  + step `tell` added: after `push`
  +     agent: wf-planner
  +     prompt: Say so.
"""
    )
    assert compare(OLD, OLD) == "No recipe differs.\n"


@pytest.mark.parametrize(("old", "new", "change"), [(OLD, NEW, "possible"), (NEW, OLD, "impossible")])
def test_a_witness_passes_on_its_own_side_and_fails_on_the_other(compare, cli, here, old, new, change):
    [push] = [each for each in document(compare(old, new, "--json"))["differences"] if "`push` can" in each["message"]]
    assert push["change"] == change
    assert json.loads(compare(old, new, "--witness", str(push["number"]), "--json")) == push["witness"]
    push["witness"]["steps"].pop("tell", None)
    for name in ("old", "new"):
        (here / "w.scenario.json").write_text(json.dumps(push["witness"] | {"recipe": f"{name}.wfc.json"}))
        assert (cli("test").exit_code == 0) == (push["witness"]["recipe"] == f"{name}.wfc.json")


def test_moves_programs_and_endings(compare):
    old = recipe(step("a"), step("b"), step("c"), step("d"), command("x", "make"), command("tidy", "rm -r out"))
    new = recipe(
        step("b"), step("c"), step("d"), step("a"), try_("t", handler=[], cleanup=[command("tidy", "rm -r *")])
    )
    found = document(compare(old, new, "--json"))
    assert [(each["change"], each["id"], each["place"]) for each in found["nodes"]] == [
        ("moved", "a", "after `d`"),
        ("added", "t", "after `a`"),
        ("moved", "tidy", "first in the `finally` of `t`"),
        ("removed", "x", "after `d`"),
    ]
    assert found["programs"] == {"added": ["rm -r *"], "removed": ["make", "rm -r out"]}


def test_endings_that_come_and_go(compare):
    old, new = (
        recipe(repeat("loop", step("a"), at_cap=at_cap, stopCondition={"containsText": "OK"}), approval("ok"), PUSH)
        for at_cap in ("abort", "continue")
    )
    assert [(each["change"], each["message"]) for each in document(compare(old, new, "--json"))["differences"]] == [
        ("possible", "`push` can run although repeat `loop` never met its condition"),
        ("impossible", "the run is aborted when repeat `loop` reaches its cap"),
    ]


def test_a_last_loop_that_no_longer_waits_lets_the_run_complete_unmet(compare):
    old, new = (
        recipe(repeat("loop", step("a"), at_cap=at_cap, stopCondition={"containsText": "OK"}))
        for at_cap in ("pause", "continue")
    )
    first = document(compare(old, new, "--json"))["differences"][0]
    assert first["change"] == "possible"
    assert first["message"] == "the run can complete although repeat `loop` never met its condition"


def test_the_order_of_branches_is_no_move(compare):
    old, new = (recipe(parallel("p", "all", *map(step, order))) for order in ("ab", "ba"))
    assert document(compare(old, new, "--json"))["nodes"] == []


def test_markdown_keeps_a_recipes_text_as_text(compare):
    text = "</code></details> <img src=x> [a](http://b) @all *c* ![d](e)"
    new = recipe(command(f"` {text}", f"true\n````\n{text}\x1b[2J"), name=f"`{text}")
    markdown = compare(OLD, new, "--format", "markdown")
    page = MarkdownIt().render(markdown)
    assert not any(tag in page for tag in ("<img", "<a ", "<em>", "\x1b"))
    assert page.count("<details>") == page.count("</details>") > 0
    assert page.count("<code") == page.count("</code>")


def test_edits_are_shown_even_if_there_is_too_much_to_explore(compare, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MOVES", 3)
    text = compare(OLD, NEW)
    assert "was not compared, since the recipe has too many cases" in text
    assert "step `tell` added" in text


def test_a_plan_stands_for_its_recipe(compare, cli):
    text = compare(OLD, NEW)
    cli("compile", "old.wfc.json", "-o", ".")
    assert cli("compare", "old.plan.json", "new.wfc.json").stdout == text


@pytest.fixture
def repository(here):
    def commit(files):
        for name, content in files.items():
            path = here / ".kiro/workflows" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content if isinstance(content, str) else json.dumps(content))
        for words in (
            ["init", "-q"],
            ["add", "-A"],
            ["-c", "user.name=A", "-c", "user.email=a@b", "commit", "-qm", "."],
        ):
            subprocess.run(["git", *words], check=True)

    return commit


def test_a_base_has_its_own_prompt_files_and_includes(cli, repository):
    asking = {"type": "step", "id": "ask", "agent": "wf-coder", "promptFile": "ask.md"}
    main = recipe({"type": "include", "id": "part", "path": "parts/part.wfc.json"}, name="main")
    repository(
        {
            "main.wfc.json": main,
            "parts/part.wfc.json": recipe(asking),
            "parts/ask.md": "Before",
            "same.wfc.json": OLD,
            "gone.wfc.json": recipe(PUSH, name="gone"),
            "grown.workflow.json": recipe(step("a"), name="grown"),
            "mended.wfc.json": "{",
        }
    )
    for name in ("gone.wfc.json", "grown.workflow.json"):
        os.remove(f".kiro/workflows/{name}")
    grown = recipe(step("a", retries=2), name="grown")
    repository({"parts/ask.md": "After", "grown.wfc.json": grown, "mended.wfc.json": recipe(PUSH, name="mended")})

    found = {each["name"]: each for each in json.loads(cli("compare", "--base", "HEAD~", "--json").stdout)["recipes"]}
    assert list(found) == ["grown", "main", "mended", "gone"]
    assert found["main"]["nodes"][0]["fields"] == [{"name": "prompt", "old": "Before", "new": "After"}]
    assert (found["grown"]["sessions"]["new"], found["grown"]["differences"]) == ({"least": 1, "most": 3}, [])
    assert (found["gone"]["new"], found["gone"]["programs"]["removed"]) == (None, ["git push"])
    assert "is not valid" in found["mended"]["note"]
    assert document(cli("compare", "--base", "HEAD~", "main", "--json").stdout) == found["main"]
    assert cli("compare", "--base", "HEAD").stdout == "No recipe differs.\n"


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["a"], "name two recipes"),
        (["--base", "nowhere"], "no commit `nowhere`"),
        (["--base=--help"], "no commit `--help`"),
        (["--base", "HEAD", "ralph"], "not in the repository"),
        (["a", "a", "--witness", "1"], "no difference 1"),
    ],
)
def test_a_bad_call_is_refused(cli, repository, words, said):
    repository({"a.wfc.json": OLD})
    with pytest.raises(Refusal, match=said):
        cli("compare", *words)
