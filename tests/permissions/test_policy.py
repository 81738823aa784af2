import asyncio
import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.steps import RecordingLink
from wfc_compiler.errors import Refusal
from wfc_runtime.messages import Access, Answer
from wfc_runtime.permissions import shell
from wfc_runtime.permissions.gate import Allowed, Gate
from wfc_runtime.permissions.policy import Policy
from wfc_runtime.permissions.prefixes import exact_pattern
from wfc_runtime.permissions.rules import EVERYTHING, Rule, parse_rule


@pytest.fixture
def root(tmp_path):
    root = tmp_path.resolve() / "a [b] {c,d}"
    (root / "sub").mkdir(parents=True)
    (tmp_path / "outside/deep").mkdir(parents=True)
    (root / "link").symlink_to(tmp_path / "outside/deep")
    (root / "sub/back").symlink_to(root)
    return root


def policy(root, allow=(), ask=(), deny=(), **fields):
    texts = {"allow": allow, "ask": ask, "deny": deny}
    rules = tuple(parse_rule(text, effect) for effect in texts for text in texts[effect])
    return Policy(roots=(str(root),), rules=rules, **fields)


@pytest.mark.parametrize(
    "line",
    [
        "npm test",
        "npm test -- --grep 'a; b' \"c && d\" 'x$(y)' \"end$\"",
        "npm test 2>&1 | tail -n 5",
        "npm test >/dev/null 2>&1; npm test\n",
        "npm test > out.log",
        "cd sub && npm test",
        "npm test \\\n  HEAD@{1} $?",
    ],
)
def test_a_rule_admits_its_own_command(root, line):
    assert policy(root, ["shell:npm test*", "shell:tail *"]).judge(Access("shell", line)).effect == "allow"


@pytest.mark.parametrize(
    "line",
    [
        *(f"npm test{joint}rm x" for joint in (" && ", "&&", "; ", " || ", " | ", " & ", "\n", " |& ", " &>")),
        *(
            f"npm test {hidden}"
            for hidden in ("$(rm x)", "`rm x`", '"$(rm x)"', "<(rm x)", "${a:=$(rm x)}", "$X", "{a,b}")
        ),
        "npm test # '\nrm x # '",
        "npm test $'\\''; rm x; echo \\'",
        "npm test <<END\n$(rm x)\nEND",
        "npm test 'unclosed",
        "npm test *(e:'rm x':)",
        "PATH=. npm test",
        "'npm test/../../bin/rm' x",
        *(f"npm test > {path}" for path in ("../out", "link/out", "~/out", ".git/config", "wfc.tom?", "&../out")),
        "npm test < /etc/passwd",
        "cd .git && npm test > config",
        "cd .. && npm test",
        "cd link && npm test",
        "cd sub; cd .. && npm test",
        "> emptied",
        "",
    ],
)
def test_a_rule_admits_nothing_else(root, line):
    assert policy(root, ["shell:npm test*"]).judge(Access("shell", line)).effect == "unmatched"


PIECES = [
    "ok",
    "ok ",
    " ",
    "bad",
    ";",
    "&",
    "|",
    "\n",
    "'",
    '"',
    "\\",
    "$",
    "(",
    ")",
    "`",
    "#",
    "{",
    "}",
    "=",
    "?",
    "\r",
]


@pytest.mark.slow
@settings(max_examples=1500)
@given(st.lists(st.sampled_from(PIECES), max_size=9).map("".join))
def test_bash_runs_nothing_in_an_admitted_line_but_the_allowed_command(tail):
    line = f"ok {tail}"
    if Policy(roots=("/",), rules=(parse_rule("shell:ok *", "allow"),)).judge(Access("shell", line)).effect == "allow":
        prelude = "PATH=/nonexistent; ok() { :; }; command_not_found_handle() { echo ran >&9; }; exec 9>&1\n"
        assert subprocess.run(["bash", "-c", prelude + line], capture_output=True).stdout == b""


@pytest.mark.parametrize(
    "line",
    [
        "git push",
        "true && git  'push' -f",
        "echo $(git push)",
        "/usr/bin/git push",
        "A=1 git push",
        "sudo -u me git push",
        "bash -c 'true; git push'",
        "if true; then git push; fi",
        "(git push)",
        "echo x > frozen/a",
    ],
)
def test_deny_wins_wherever_the_command_stands(root, line):
    guarded = policy(root, ["shell", "fs_write"], deny=["shell:git push *", "fs_write:frozen/**"])
    assert guarded.judge(Access("shell", line)).effect == "deny"
    assert guarded.judge(Access("shell", "echo 'git push' \"$HOME\"")).effect == "allow"


def test_an_exclusion_holds_however_it_is_quoted(root):
    rules = (Rule("shell", "allow", ("git diff *",), ("*--output*",)),)
    lines = [
        "git diff",
        "git diff --output=x",
        "git diff --out''put=x",
        "git diff --out\\put=x",
        "git diff --out\\\nput=x",
    ]
    verdicts = [Policy(roots=(str(root),), rules=rules).judge(Access("shell", line)).effect for line in lines]
    assert verdicts == ["allow", "unmatched", "unmatched", "unmatched", "unmatched"]


@pytest.mark.slow
@pytest.mark.parametrize("line", ["a " * 100_000, "'" + "a" * 200_000, "x;" * 100_000, '"\\"' * 70_000], ids=len)
def test_a_huge_line_is_judged(root, line):
    assert (
        policy(root, ["shell:*a*a*a*a*b"], deny=["shell:*a*a*a*c"]).judge(Access("shell", f"env {line}")).effect
        != "allow"
    )


@pytest.mark.parametrize(
    ("path", "read", "write"),
    [
        *((path, "allow", "allow") for path in ("a.py", "sub/new/a.py", "sub/../a.py", ".git/scratch/a", ".github/x")),
        *((path, "unmatched", "unmatched") for path in ("../a", "link/a", "link/../a", "sub/back/../a", "/etc/passwd")),
        *(
            (path, "allow", "unmatched")
            for path in (
                *("wfc.toml", "WFC.toml", "sub/back/wfc.toml", "generated/a.plan.json", ".kiro/workflows/a.yaml"),
                *(".kiro/agents/a.md", ".git/hooks/pre-commit", ".git/config", "sub/.git", "sub/.git/config", "x/HEAD"),
                *(".claude/settings.json", "opencode.json", ".opencode/plugin/a.js", ".codex/config.toml", ".mcp.json"),
            )
        ),
    ],
)
def test_what_a_step_may_do_with_no_rule(root, path, read, write):
    assert [policy(root).judge(Access(capability, path)).effect for capability in ("fs_read", "fs_write")] == [
        read,
        write,
    ]


def test_a_sibling_folder_with_a_longer_name_is_outside(root):
    assert policy(root).judge(Access("fs_write", f"{root}-old/a")).effect == "unmatched"


def test_path_rules(root):
    home = os.path.expanduser("~")
    rules = policy(root, ["fs_write:**", "fs_write:~/notes"], ["fs_write:*.{lock,sum}"], ["fs_write:**/*.env"])
    expected = {
        "wfc.toml": "allow",
        "go.sum": "ask",
        "sub/go.sum": "allow",
        "sub/A.ENV": "deny",
        f"{home}/notes/x.env": "deny",
        f"{home}/notes/a/b": "allow",
        f"{home}/notes-old": "unmatched",
        "link/a": "unmatched",
    }
    assert {path: rules.judge(Access("fs_write", path)).effect for path in expected} == expected


def test_a_deny_rule_holds_under_another_name_and_an_allow_rule_does_not_follow_a_link_out(root):
    (root / "alias").symlink_to(root / "sub")
    assert policy(root, deny=["fs_write:sub"]).judge(Access("fs_write", "alias/a")).effect == "deny"
    assert policy(root, deny=["fs_write:alias/**"]).judge(Access("fs_write", "sub/a")).effect == "deny"
    assert policy(root, ["fs_write:link/**"]).judge(Access("fs_write", "link/a")).effect == "unmatched"


def test_no_rule_or_answer_stands_in_for_a_missing_tool(root):
    access = Access("fs_write", f"{root}/a")
    reader = Policy(roots=(str(root),), rules=EVERYTHING, tools=frozenset({"fs_read"}), answers=(Answer(access, True),))
    assert reader.judge(access).effect == "deny"


def test_deliverables_are_the_only_files_written_unasked(root):
    reporter = policy(root, deliverables=(f"{root}/report.md", f"{root}/wfc.toml", f"{root}/link/out.md"))
    verdicts = [
        reporter.judge(Access("fs_write", path)).effect for path in ("report.md", "a.py", "wfc.toml", "link/out.md")
    ]
    assert verdicts == ["allow", "unmatched", "unmatched", "unmatched"]


def test_an_answer_is_asked_for_once_and_covers_that_command_in_a_longer_line(root):
    link = RecordingLink(None)
    link.answers = [True, False]
    gate = Gate(policy(root, ["shell:tail *"]), link)
    lines = ["make", "make", "make 2>&1 | tail", "make clean", "make clean"]

    assert [asyncio.run(gate.decide(Access("shell", line))) == Allowed() for line in lines] == [
        True,
        True,
        True,
        False,
        False,
    ]
    assert link.asked == ["shell:make", "shell:make clean"]


def test_a_person_is_shown_where_a_path_really_leads(root):
    link = RecordingLink(None)
    asyncio.run(Gate(policy(root), link).decide(Access("fs_write", "link/a")))
    assert link.asked == [f"fs_write:{root.parent}/outside/deep/a"]


@pytest.mark.parametrize(
    ("capability", "subject", "other"),
    [
        ("shell", "rm *.tmp", "rm -rf / a.tmp"),
        ("shell", "make && echo $HOME \\*", "make && echo $HOME \\x"),
        ("fs_write", "/x/[id]/{a,b}*.ts", "/x/i/a.ts"),
        ("web_fetch", "https://example.com/?q=*", "https://example.com/?q=a"),
    ],
)
def test_a_saved_rule_covers_exactly_what_was_asked(root, capability, subject, other):
    saved = Policy(
        roots=(str(root),), rules=(Rule(capability, "allow", (exact_pattern(Access(capability, subject)),)),)
    )
    assert [saved.judge(Access(capability, each)).effect for each in (subject, other)] == ["allow", "unmatched"]


@pytest.mark.parametrize("text", ["npm test", "shell:", "bash:ls", ""])
def test_a_malformed_rule_is_refused_with_an_example(text):
    with pytest.raises(Refusal, match="shell:npm test"):
        parse_rule(text, "allow")


def test_a_line_is_taken_apart():
    parsed = shell.parse('a \'b c\' "d\\"" e\\ f <in 2>>err | g')
    assert [command.words for command in parsed.commands] == [("a", "b c", 'd"', "e f"), ("g",)]
    assert [(use.capability, use.path) for use in parsed.files] == [("fs_read", "./in"), ("fs_write", "./err")]


def test_a_bare_repositorys_settings_are_protected_wherever_it_is(root):
    assert policy(root).judge(Access("fs_write", "sub/config")).effect == "allow"
    (root / "sub/HEAD").write_text("ref: refs/heads/main")
    assert policy(root).judge(Access("fs_write", "sub/config")).effect == "unmatched"
