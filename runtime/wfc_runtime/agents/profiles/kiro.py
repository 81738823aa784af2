from wfc_runtime.agents.profiles.base import Profile

PROFILE = Profile(name="kiro", command=("kiro-cli", "acp"), install="npm install -g ")
