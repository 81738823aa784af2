from wfc_runtime.agents.profiles.base import Profile

PROFILE = Profile(
    name="claude", command=("claude-agent-acp",), install="npm install -g @agentclientprotocol/claude-agent-acp"
)
