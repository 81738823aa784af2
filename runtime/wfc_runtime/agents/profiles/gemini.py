from wfc_runtime.agents.profiles.base import Profile

PROFILE = Profile(name="gemini", command=("gemini", "--acp"), install="npm install -g @google/gemini-cli")
