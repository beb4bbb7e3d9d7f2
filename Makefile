PYTHON ?= python3
OLDEST_PYTHON ?= python3.10
BIN := .venv/bin
OLDEST := .venv/oldest
PYTEST := -m pytest -q --numprocesses 2 --dist loadgroup

.PHONY: demo test test-rest test-all test-oldest lint

demo: .venv/has-demo
	$(BIN)/python examples/plain_loop.py

test: .venv/has-test-quick
	$(BIN)/python $(PYTEST) -m quick

test-rest: .venv/has-test
	$(BIN)/python $(PYTEST) -m 'not quick'

test-all: test test-rest

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-oldest:
	$(OLDEST_PYTHON) -m venv --clear $(OLDEST)
	sed -n '/^dependencies/,/^]/s/.*"\(.*\)>=\(.*\)".*/\1==\2/p' pyproject.toml > $(OLDEST)/pins
	$(OLDEST)/bin/pip install --quiet --constraint $(OLDEST)/pins '.[test-quick]'
	$(OLDEST)/bin/python $(PYTEST) -m quick

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
