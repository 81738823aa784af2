"""`wfc validate` finds in settings files what a launch would, and says where it is."""

import json

import pytest

from tests.support.recipes import recipe, step
from wfc_compiler.syntax.source import Source
from wfc_runtime.agents.profiles import PROFILES
from wfc_runtime.messages import TOOL_CAPABILITIES
from wfc_runtime.service.backend_check import check_backends
from wfc_runtime.service.settings_check import ENFORCING_BACKENDS, check_file, check_settings, is_settings_file
from wfc_runtime.workspace.project import Project

AGENT = ".kiro/agents/mine.md"


def agent(*lines):
    return "\n".join(("---", "tools: '*'", "includeMcpJson: true", *lines, "---", ""))


@pytest.mark.parametrize(
    ("name", "content", "line", "marked"),
    [
        ("wfc.toml", "[limits]\nmax_turns = = 3\n", 2, "="),
        ("wfc.toml", "# max_trns\n[limits]\r\nmax_trns = 3\n", 3, "max_trns"),
        ("wfc.toml", '[agents.a]\ncommand = "a"\n[agents.b]\ncommand = 3\n[agents.c]\ncommand = "c"', 4, "command"),
        ("wfc.toml", '[permissions]\nallow = [\n  "shell:ls",\n  "shel:make",\n]', 4, "shel:make"),
        ("wfc.toml", '\nnotify = "a"', 2, "notify"),
        ("wfc.toml", '\nbackend = "cluade"', 2, "backend"),
        ("wfc.toml", '\n[backends.mine]\nasks_before = ["shell"]', 2, "mine"),
        ("wfc.toml", 'backend = "codex"\n[permissions]\ndeny = ["web_fetch"]', 1, "backend"),
        (AGENT, agent("prompt: file://gone.md"), 4, "file://gone.md"),
        (AGENT, agent("resources:", "  - file://gone/*.md"), 5, "file://gone/*.md"),
        (AGENT, agent("permissions:", "  - {capability: shell, effect: never}"), 5, "never"),
        (AGENT, agent("toolsSettings: {shell: {deniedCommands: ['*push']}}"), 4, "'*push'"),
        (AGENT, agent("mcpServers:", "  a: {command: a}", "  b: {args: []}"), 6, "{args: []}"),
        (".kiro/settings/mcp.json", '{"mcpServers": {\n"a": {"url": "a"},\n"b": {"args": 3}}}', 3, "3"),
        (".kiro/settings/permissions.yaml", "\nrule:\n  - {}", 3, "- {}"),
        (".kiro/hooks/a.json", '{"hooks": [{"trigger": "PreToolUse",\n"matcher": "(", "action": {}}]}', 2, '"("'),
        (".kiroignore", "é".encode("latin-1"), 1, "\ufffd"),
    ],
)
def test_a_mistake_is_found_at_its_place(scratch, name, content, line, marked):
    scratch.write(AGENT, agent())
    scratch.write(name, content)
    project = Project(scratch.root)
    project.tolerate_broken_config()

    (found,) = check_settings(project, ["mine"]) + check_backends(project, ["mine"])

    assert (found.file, found.line, found.excerpt[1]) == (str(scratch.root / name), line, marked)


def test_only_back_ends_that_enforce_everything_go_unchecked():
    assert all(PROFILES[name].enforces == set(TOOL_CAPABILITIES) for name in ENFORCING_BACKENDS)


def test_unsaved_text_can_be_checked(scratch):
    path = scratch.root / scratch.write(AGENT, agent())
    (found,) = check_file(path, Project(scratch.root), Source.of(str(path), agent("model: [a]")))

    assert is_settings_file(path) and not is_settings_file(scratch.root / "README.md")
    assert (found.line, found.code) == (4, "invalid-settings")


def test_validate_reports_recipes_and_settings_together(scratch):
    scratch.write(".kiro/workflows/a.workflow.json", recipe(step("a", "{{later.output}}", "mine")))
    scratch.write(AGENT, agent("resources: [file://gone.md]"))
    scratch.write(".kiro/agents/unused.json", "{")
    scratch.write("wfc.toml", "limit = 3")
    done = scratch.wfc("validate", "--json")

    assert done.returncode == 1
    assert [(each["file"], each["code"]) for each in json.loads(done.stdout)["diagnostics"]] == [
        (".kiro/workflows/a.workflow.json", "unknown-producer"),
        ("wfc.toml", "invalid-settings"),
        (AGENT, "unmatched-resource"),
        (".kiro/agents/unused.json", "unusable-agent"),
    ]
    assert "matches no file" in scratch.wfc("explain", "unmatched-resource").stdout
