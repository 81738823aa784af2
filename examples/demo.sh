#!/bin/sh
# Compiles the demo and runs its plan in a scratch folder, with a scratch database.
set -eu
examples=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -R "$examples" "$scratch/shop"
cd "$scratch/shop"
export WFC_DB="$scratch/runs.db"

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

show wfc compile demo.workflow.yaml
show wfc run generated/demo.plan.json --trust
printf '\n$ diff shop/basket.py\n'
diff "$examples/shop/basket.py" shop/basket.py || true

cat <<END

Those steps were programs. To run a recipe with a coding agent, go to your own project and:

  . "$(dirname "$(command -v wfc)")/activate"
  wfc doctor      # which agents are installed, and how to get one
  wfc run "$examples/review-loop.workflow.yaml" --task "Add a --quiet flag" --allow 'shell:make test'
END
