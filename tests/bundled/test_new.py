import json
import re
import signal

import psutil
import pytest

from tests.support.model_server import Read, Signal
from tests.support.real_agents import install_agent, model  # noqa: F401
from tests.support.scratch import until
from wfc.cli.drafting import MAX_TURNS
from wfc.cli.new import new
from wfc_compiler.errors import Refusal
from wfc_runtime.workspace.recipe_files import BUNDLED_RECIPES

CLEAN = """\
name: fix-lint  # A comment.
steps:
  - type: step
    id: fix
    agent: wf-coder
    prompt: |
      Run this, and fix what it reports:
      ```sh
      make lint
      ```
"""
BROKEN = CLEAN.replace("type: step", "type: stpe")
DOUBTFUL = CLEAN.replace("wf-coder", "wf-codr")


def fenced(text):
    return f"Here it is.\n\n```yaml\n{text}```\n\nRun it with:\n```\nwfc run it\n```\n"


def saved(scratch):
    return {path.name: path.read_text() for path in scratch.root.glob(".kiro/workflows/*")}


def creator(scratch, command):
    scratch.write("wfc.toml", f"[agents.wf-workflow-creator]\ncommand = {json.dumps(command)}\n")


def creator_says(scratch, *messages):
    """A program in the creator's place. It keeps what it hears, and repeats its last message."""
    for number in range(MAX_TURNS + 1):
        scratch.write(f"said/{number}", messages[min(number, len(messages) - 1)])
    creator(scratch, "mkdir -p heard; n=0; while [ -e heard/$n ]; do n=$((n+1)); done; cat > heard/$n; cat said/$n")
    return lambda: [path.read_text() for path in sorted(scratch.root.glob("heard/*"))]


@pytest.fixture
def call(scratch, monkeypatch):
    """`wfc new` in this process."""
    for name, value in scratch.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(scratch.root)
    return lambda *args, **flags: new(*args, **{"workspace": scratch.root, "trust": True} | flags)


def test_copy_needs_no_agent_and_is_exact(scratch):
    done = scratch.wfc("new", "--from", "goal")
    assert (done.returncode, done.stdout) == (0, ".kiro/workflows/goal.wfc.yaml\n")
    assert "wfc run goal --input goal=VALUE" in done.stderr
    assert saved(scratch) == {"goal.wfc.yaml": (BUNDLED_RECIPES / "goal.wfc.yaml").read_text()}


@pytest.mark.parametrize("name", ["ours", "123", "true", "révision"])
def test_copy_under_another_name_changes_only_that(scratch, call, capsys, name):
    call(bundled="goal", name=name, as_json=True)
    path = scratch.root / f".kiro/workflows/{name}.wfc.yaml"
    assert json.loads(capsys.readouterr().out) == {"name": name, "path": str(path), "diagnostics": []}
    assert path.read_text().splitlines()[1:] == (BUNDLED_RECIPES / "goal.wfc.yaml").read_text().splitlines()[1:]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({}, "give either"),
        ({"description": " "}, "give either"),
        ({"description": "x", "bundled": "goal"}, "give either"),
        ({"bundled": "ralf"}, "ralph"),
        ({"bundled": "ralph", "dialect": "kiro"}, "describe the job"),
        ({"bundled": "goal"}, "already exists"),
        ({"description": "x", "name": "goal"}, "already exists"),
        ({"bundled": "goal", "name": "../up"}, "cannot name"),
        ({"description": "x"}, "no coding agent is installed"),
        ({"description": "caf\udce9"}, "not UTF-8"),
    ],
)
def test_bad_call_changes_nothing(scratch, call, flags, cause):
    scratch.write(".kiro/workflows/goal.workflow.json", "mine")
    with pytest.raises(Refusal, match=cause):
        call(**flags)
    assert saved(scratch) == {"goal.workflow.json": "mine"}


def test_diagnostics_go_back_until_the_draft_is_clean(scratch, call):
    scratch.write(".kiro/agents/linter.md", "---\ndescription: Knows our lint rules\n---\nLint.")
    heard = creator_says(scratch, fenced(BROKEN), fenced(DOUBTFUL), fenced(CLEAN))
    call("Fix {{lint}}")
    first, second, third = heard()
    assert "Fix {{lint}}" in first and "- linter: Knows our lint rules" in first
    assert "stpe" in second and "wf-codr" in third
    assert saved(scratch) == {"fix-lint.wfc.yaml": CLEAN}
    assert not (scratch.home / "runs.db").exists()


def test_drafting_is_bounded_and_shows_the_last_draft(scratch, call):
    heard = creator_says(scratch, BROKEN)
    with pytest.raises(Refusal, match="nothing was saved") as refusal:
        call("Fix lint")
    assert BROKEN in str(refusal.value) and len(heard()) == MAX_TURNS and not saved(scratch)


def test_a_valid_draft_with_warnings_is_kept_if_none_is_clean(scratch, call, capsys):
    creator_says(scratch, DOUBTFUL, BROKEN)
    call("Fix lint")
    assert saved(scratch) == {"fix-lint.wfc.yaml": DOUBTFUL}
    assert "warning[unknown-agent]" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("drafted", "name"),
    [("fix-lint", "fix-lint-2"), ("goal", "goal-2"), ("../../Up there", "up-there"), ("/", "recipe")],
)
def test_a_draft_neither_replaces_nor_hides_a_recipe_nor_leaves_the_folder(scratch, call, drafted, name):
    scratch.write(".kiro/workflows/fix-lint.workflow.yml", "mine")
    creator_says(scratch, CLEAN.replace("fix-lint", drafted))
    call("Fix lint")
    assert saved(scratch) == {
        "fix-lint.workflow.yml": "mine",
        f"{name}.wfc.yaml": CLEAN.replace("fix-lint", f'"{name}"'),
    }


def test_a_drafted_command_is_pointed_out(scratch, call, capsys):
    watch = "  - {type: watch, id: w, handler: command, config: {command: ./poll}, idleTimeoutSec: 60}\n"
    runs = "  - {type: run, id: a, command: ./push}\n  - {type: run, id: b, command: ./test, sandbox: true}\n"
    creator_says(scratch, CLEAN + watch + runs)
    call("Fix lint")
    assert re.findall("without asking: (.*)", capsys.readouterr().err) == ["./poll", "./push"]


def test_a_draft_for_kiro_is_held_to_kiros_format(scratch, call):
    heard = creator_says(scratch, CLEAN + "    result: {clean: boolean}\n", CLEAN)
    call("Fix lint", dialect="kiro")
    first, second = heard()
    assert "Kiro itself" in first and "result" in second
    assert saved(scratch) == {"fix-lint.workflow.yaml": CLEAN}


def test_a_draft_cannot_read_a_file_through_the_diagnostics(scratch, call):
    scratch.write("notes.md", "Our password is {{fix.output}} swordfish")
    heard = creator_says(
        scratch, "name: a\nsteps: [{type: step, id: fix, agent: wf-coder, promptFile: notes.md}]", CLEAN
    )
    call("Fix lint")
    assert "single file" in heard()[1] and "swordfish" not in heard()[1]


def test_an_agent_that_gives_up_is_quoted(scratch, call):
    creator(scratch, """echo '{"severity": "error", "message": "that is no job"}' > "$WFC_SIGNAL" """)
    with pytest.raises(Refusal, match="that is no job"):
        call("Hello")


def test_ctrl_c_stops_the_agent_and_saves_nothing(scratch):
    creator(scratch, "echo $$ > pid; exec sleep 60")
    process, pid = scratch.start("new", "Fix lint"), scratch.root / "pid"
    agent = psutil.Process(int(until(lambda: pid.exists() and pid.read_text())))
    process.send_signal(signal.SIGINT)
    assert "nothing was saved" in scratch.collect(process).stderr and not saved(scratch)
    assert not agent.is_running() or agent.status() == psutil.STATUS_ZOMBIE


@pytest.mark.sweep
def test_real_opencode_drafts_and_corrects_in_one_session(scratch, model):  # noqa: F811
    install_agent(scratch, "opencode", model)
    scratch.write("Makefile", "lint: ; ruff check")
    model.script("Keep lint clean", Read(scratch.root / "Makefile"), Signal("success"), fenced(BROKEN), fenced(CLEAN))
    done = scratch.wfc("new", "Keep lint clean")
    assert done.returncode == 0, done.stderr
    assert saved(scratch) == {"fix-lint.wfc.yaml": CLEAN}
    assert all(text in model.requests[-1].text for text in ("ruff check", "The compiler reports", "## The format"))
