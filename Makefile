PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-install test-training lint install

demo: install
	$(BIN)/statebox demo

test: .venv/dev-installed $(if $(shell command -v npm),examples/shop-mcp/node_modules)
	$(BIN)/pytest -q -n auto $(PYTEST_ARGS)

test-install: .venv/dev-installed
	$(BIN)/pytest -q tests/install/check_install.py

test-training: .venv-train/installed
	OMP_NUM_THREADS=1 .venv-train/bin/pytest -q tests/training/with_train tests/training/with_verl

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q --disable-pip-version-check -e .
	touch $@

.venv/dev-installed: .venv/installed
	$(BIN)/pip install -q --disable-pip-version-check -e ".[dev,dask,postgres,providers,serve]"
	touch $@

# Where better-sqlite3 has to be compiled, -O0 takes a fraction of the time.
examples/shop-mcp/node_modules: examples/shop-mcp/package.json
	CFLAGS=-O0 CXXFLAGS=-O0 npm install --prefix examples/shop-mcp --no-audit --no-fund --loglevel=error
	touch $@

# The training libraries are large and pin much, so they get an environment of their own.
.venv-train/installed: pyproject.toml
	$(PYTHON) -m venv .venv-train
	.venv-train/bin/pip install -q --disable-pip-version-check --no-compile torch==2.13.0
	.venv-train/bin/pip install -q --disable-pip-version-check --no-compile -e ".[train,verl]" pytest pytest-asyncio hypothesis
	touch $@
