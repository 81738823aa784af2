from wfc_runtime.agents.profiles.base import Profile

PROFILE = Profile(name="codex", command=("codex-acp",), install="npm install -g @agentclientprotocol/codex-acp")
