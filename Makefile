PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint install

demo: install
	$(BIN)/statebox demo

test: .venv/dev-installed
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
