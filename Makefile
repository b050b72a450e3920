PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint install

demo: install
	$(BIN)/statebox demo

test: .venv/dev-installed $(if $(shell command -v npm),examples/shop-mcp/node_modules)
	$(BIN)/pytest -q -n auto $(PYTEST_ARGS)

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
