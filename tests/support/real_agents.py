"""Puts a real coding agent, as `.ci/install-agents` pinned it, on a scratch's PATH, talking to a `ModelServer`.

def test_it(scratch, model):  # Import the `model` fixture from this module.
    install_agent(scratch, "opencode", model)
    model.script("a phrase of the prompt", Signal("success"), "Done.")
"""

import json
import shutil

import pytest

from tests.support.model_server import ModelServer
from tests.support.scratch import TOOLS, need

AGENTS = TOOLS / "agents"
NODE = shutil.which("node", path=AGENTS / "node/bin") or shutil.which("node")
UTILITIES = {name: shutil.which(name) for name in ("head", "sed", "tr")}  # The agents' shells start with these.


@pytest.fixture
def model():
    server = ModelServer()
    yield server
    server.close()


def install_agent(scratch, name, model):
    command, program, settings = _SET_UPS[name](scratch.home, model.url)
    scratch.link(command, need(program, f".ci/install-agents {name}"))
    scratch.env |= settings
    for utility, path in (UTILITIES | ({} if name == "opencode" else {"node": NODE})).items():
        if not (scratch.bin / utility).exists():
            scratch.link(utility, need(path, utility))
    # Whatever else an agent tries to reach, such as a registry, gets a quick refusal from the model server.
    scratch.env |= {"HTTPS_PROXY": model.url, "HTTP_PROXY": model.url, "NO_PROXY": "127.0.0.1,localhost"}
    scratch.env |= {"SHELL": str(scratch.bin / "bash"), "TMPDIR": str(scratch.bin.parent)}


def _opencode(home, url):
    variants = {effort: {"reasoningEffort": effort} for effort in ("low", "high")}
    described = {
        "tool_call": True,
        "reasoning": True,
        "limit": {"context": 200000, "output": 8000},
        "cost": {"input": 3, "output": 15},
        "variants": variants,
    }
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "dummy"},
        "models": {"m1": described, "m2": described},
    }
    config = {"model": "mock/m1", "enabled_providers": ["mock"], "provider": {"mock": provider}, "snapshot": False}
    switches = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE")
    settings = {f"OPENCODE_DISABLE_{switch}": "1" for switch in switches}
    program = min(
        AGENTS.glob("opencode/node_modules/opencode-*/bin/opencode"), key=lambda path: len(str(path)), default=None
    )
    return "opencode", program, settings | {"OPENCODE_CONFIG_CONTENT": json.dumps(config)}


def _claude(home, url):
    settings = {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CONFIG_DIR": str(home / ".claude"),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
    }
    return "claude-agent-acp", AGENTS / "claude/node_modules/.bin/claude-agent-acp", settings


def _codex(home, url):
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text(
        'model = "gpt-5.5"\nmodel_provider = "mock"\ncheck_for_update_on_startup = false\n'
        "[analytics]\nenabled = false\n"
        f'[model_providers.mock]\nname = "mock"\nbase_url = "{url}/v1"\nenv_key = "MOCK_KEY"\nwire_api = "responses"\n'
        "request_max_retries = 0\nstream_max_retries = 0\n"
    )
    settings = {"CODEX_HOME": str(home / ".codex"), "MOCK_KEY": "dummy"}
    return "codex-acp", AGENTS / "codex/node_modules/.bin/codex-acp", settings


def _gemini(home, url):
    own = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "model": {"name": "gemini-2.5-pro"},
    }
    (home / ".gemini").mkdir()
    (home / ".gemini/settings.json").write_text(json.dumps(own))
    return (
        "gemini",
        AGENTS / "gemini/node_modules/.bin/gemini",
        {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": url},
    )


_SET_UPS = {"opencode": _opencode, "claude": _claude, "codex": _codex, "gemini": _gemini}
