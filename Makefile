PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
READY := .venv/ready
VSCODE_READY := editors/vscode/node_modules/.package-lock.json

.PHONY: demo test lint snapshots bench test-install test-airflow test-vscode vscode dataform lock

demo: $(READY)
	rm -rf build/demo && mkdir -p build && cp -R fixtures/taxi build/demo
	cd build/demo && $(BIN)/etlxc compile > plan.json
	cd build/demo && $(BIN)/etlx-exec plan.json --date 2024-05-15
	@echo && echo "build/demo/out/tips_202405.csv:" && cat build/demo/out/tips_202405.csv

test: $(READY)
	$(BIN)/pytest -n auto

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

snapshots: $(READY)
	UPDATE_SNAPSHOTS=1 $(BIN)/pytest -q tests/test_fixtures.py

bench: $(READY)
	$(BIN)/python tests/bench/run.py $(BENCH)

test-install: $(READY)
	PATH="$(BIN):$$PATH" bash tests/install/run.sh

test-airflow: $(READY)
	PATH="$(BIN):$$PATH" bash tests/airflow/run.sh

test-vscode: vscode
	cd editors/vscode && npm test --silent

vscode: $(VSCODE_READY)
	mkdir -p build
	cd editors/vscode && npm run --silent bundle
	cd editors/vscode && npm run --silent package -- --out "$(CURDIR)/build/etlxc.vsix"

$(VSCODE_READY): editors/vscode/package-lock.json
	cd editors/vscode && npm ci

# Dataform's own compiler, which one test compares plans with.
dataform:
	mkdir -p build/dataform
	npm install --prefix build/dataform --silent --ignore-scripts --no-audit --no-fund \
		--no-package-lock @dataform/cli@3.0.69 @dataform/core@3.0.62

lock: $(READY)
	$(BIN)/uv pip compile --quiet --universal --generate-hashes --python-version 3.11 \
		--all-extras --group dev --custom-compile-command "make lock" \
		pyproject.toml -o requirements.lock

$(READY): requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode \
		--require-hashes -r requirements.lock
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --no-build-isolation -e .
	touch $@
