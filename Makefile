PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin

.PHONY: demo test test-slow test-agents lint generated sweep sweep-postgres fuzz vsix bench

demo: .venv/.installed  ## Run the example in a scratch repository.
	@PATH="$(BIN):$$PATH" sh examples/demo.sh

test: .venv/.installed  ## The quick tests.
	$(BIN)/pytest -q -n auto --dist worksteal -m 'not slow and not sweep'

test-slow: .venv/.installed  ## The tests on real coding agents, and others that take a while.
	$(BIN)/pytest -q -n auto --dist worksteal -m 'slow and not sweep'

test-agents: .venv/.installed  ## Install Codex and Gemini, and run the agents' contract suite on them.
	.ci/install-agents codex gemini
	.ci/install-sandbox
	WFC_TESTS_NEED_ALL=1 $(BIN)/pytest -q -m sweep tests/agents tests/sandbox

lint: .venv/.installed  ## Style, types, the direction of imports, and whether generated/ is current.
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/wfc compile examples --workspace examples -o generated --check --strict

generated: .venv/.installed  ## Compile the examples again.
	$(BIN)/wfc compile examples --workspace examples -o generated

sweep: .venv/.installed  ## The long simulations, and killing real processes.
	$(BIN)/pytest -q -n auto -m sweep --ignore tests/agents --ignore tests/sandbox --ignore tests/worker

sweep-postgres: .venv/.installed  ## 500 runs on workers that are killed and frozen, and 5,000 parked runs.
	.ci/install-postgres
	$(BIN)/pytest -q -s -m sweep tests/worker

FUZZ_TARGETS ?= recipe wfc_recipe template expression stop_when json_path plan
FUZZ_SECONDS ?= 600

fuzz: .venv/.installed  ## Fuzz the grammars and the plan loader. Inputs at fault are kept in .tools/fuzz/faults/.
	[ -d .tools/atheris ] || $(BIN)/python -m pip install --quiet --target .tools/atheris atheris==3.0.0
	rm -rf .tools/fuzz/faults
	for target in $(FUZZ_TARGETS); do \
	  PYTHONPATH=.tools/atheris $(BIN)/python -m tests.fuzz $$target .tools/fuzz -max_total_time=$(FUZZ_SECONDS) || exit; \
	done
	! ls .tools/fuzz/faults | grep .

vsix:  ## Build the extension for VS Code and Kiro, as dist/wfc.vsix.
	mkdir -p .tools/vscode dist
	cp editors/vscode/* LICENSE .tools/vscode
	cd .tools/vscode && npm install --ignore-scripts --no-audit --no-fund --no-package-lock --loglevel=error
	cd .tools/vscode && npm run --silent bundle && npm run --silent package -- --out "$(CURDIR)/dist/wfc.vsix"

bench: .venv/.installed  ## Time wfc beside its peers.
	$(BIN)/python -m benchmarks

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev,otel,postgres]'
	touch $@
