#!/bin/sh
# Runs the demo in a scratch repository, with a scratch database.
set -eu
examples=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -R "$examples" "$scratch/shop"
cd "$scratch/shop"
# None of your own settings, runs or git hooks take part.
export HOME="$scratch" XDG_CONFIG_HOME="$scratch" XDG_STATE_HOME="$scratch" WFC_DB="$scratch/runs.db" WFC_TRUST=1
export GIT_PAGER=cat
git init --quiet --initial-branch=main
git add --all
git -c user.name=demo -c user.email=demo@example.invalid commit --quiet --message "A shop with five typos"

say() { printf '\n# %s\n' "$*"; }
show() {
  printf '$ %s\n' "$*"
  "$@"
}
latest() { wfc list --json | python3 -c 'import json, sys; print(json.load(sys.stdin)["runs"][0]["id"])'; }

say "Three modules have typos. A stand-in agent fixes one typo a round, and each module gets two rounds."
show wfc run demo.wfc.yaml
first=$(latest)

say "basket needed three, so it failed and left nothing behind. The other two went on. This is what the run changed:"
show wfc diff "$first"

say "Edit the recipe, to allow five rounds."
sed 's/maxIterations: 2/maxIterations: 5/' "$examples/demo.wfc.yaml" > demo.wfc.yaml
show git diff --unified=0 demo.wfc.yaml

say "Rerun it. The steps before the first difference are reused, and with a real agent they would cost nothing."
show wfc rerun "$first"
show wfc diff "$(latest)" --stat

cat <<EOF

That agent was a program. To use a coding agent, go to a git repository of your own and:

  . "$(dirname "$(command -v wfc)")/activate"
  wfc doctor      # which agents are installed, and how to get one
  wfc run goal --goal "The command takes a --quiet flag, and that is tested"
EOF
