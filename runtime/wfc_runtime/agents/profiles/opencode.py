from wfc_runtime.agents.profiles.base import Profile

PROFILE = Profile(name="opencode", command=("opencode", "acp"), install="npm install -g opencode-ai")
