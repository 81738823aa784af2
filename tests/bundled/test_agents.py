import pytest

from wfc_runtime.catalog.agent_file import read_agent_file
from wfc_runtime.catalog.listing import BUNDLED_AGENTS
from wfc_runtime.messages import Access
from wfc_runtime.permissions.policy import Policy

READ, REVIEW, EDIT = {"fs_read"}, {"fs_read", "shell"}, {"fs_read", "fs_write", "shell"}
TOOLS = {
    "semantic_reviewer": REVIEW,
    "wf-auto-researcher": EDIT,
    "wf-code-reviewer": REVIEW,
    "wf-coder": EDIT,
    "wf-design": {"fs_read", "fs_write"},
    "wf-design-reviewer": READ,
    "wf-planner": REVIEW,
    "wf-pr-responder": EDIT,
    "wf-pr-submitter": EDIT,
    "wf-review-aggregator": READ,
    "wf-workflow-creator": READ,
}
LOOKING = [
    "git status",
    "git diff --stat main...HEAD -- src/cart.py",
    "git log --oneline -5 main..HEAD",
    "git show HEAD~1",
    "git status --short && git branch --show-current",
]
LOOKING_AT_GITHUB = ["gh pr view --json url,state", "gh pr checks 42", "gh run view 7 --log-failed"]
NOT_HARMLESS = [
    "git diff --output=notes.txt",
    "git log --ou'tp'ut notes.txt",
    "git diff --ext-diff",
    "git diff --no-index a b",
    "git diff /elsewhere/a b",
    "git diff ../elsewhere/a b",
    "git diff .. b",
    "git diff b ..",
    "git diff ~/a b",
    "git diff *",
    "git diff --?utput=notes.txt",
    "git difftool",
    "git show HEAD > wfc.toml",
    "git -c core.pager=sh log",
    "git branch -D main",
    "git status; rm x",
    "git commit -m x",
    "git push",
    "gh pr view https://other.example/a/b/pull/1",
    "gh pr view -R other.example/a/b",
    "gh pr view --web",
    "gh pr view 42 -cw",
    "gh pr view --json url --jq env",
    "gh pr merge 42",
    "gh api user",
]


def agent(name):
    return read_agent_file(BUNDLED_AGENTS / f"{name}.md")


def test_each_agent_has_the_fewest_tools_that_it_needs():
    assert {path.stem: agent(path.stem).capabilities() for path in BUNDLED_AGENTS.glob("*.md")} == TOOLS
    assert [name for name in TOOLS if agent(name).include_mcp_json] == ["wf-design"]


@pytest.mark.parametrize("name", [name for name, tools in TOOLS.items() if "shell" in tools])
def test_only_harmless_commands_run_unasked(tmp_path, name):
    policy = Policy(roots=(str(tmp_path),), rules=agent(name).rules)
    commands = LOOKING + LOOKING_AT_GITHUB + NOT_HARMLESS
    allowed = [
        command for command in commands if policy.judge(Access("shell", command), harmless=True).effect == "allow"
    ]
    assert allowed == LOOKING + (LOOKING_AT_GITHUB if name.startswith("wf-pr-") else [])
