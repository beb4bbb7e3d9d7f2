PYTHON ?= python3
OLDEST_PYTHON ?= python3.10
BIN := .venv/bin
OLDEST := .venv/oldest
FRAMEWORK_FREE := tests/timing tests/test_formats.py tests/test_surface.py \
	tests/cli/test_import.py tests/cli/test_ls.py tests/cli/test_plan.py tests/cluster/test_job.py \
	tests/history/test_journal.py tests/history/test_recall.py \
	tests/logs/test_following.py tests/logs/test_tables.py

.PHONY: demo test lint test-oldest

demo: .venv/has-demo
	$(BIN)/python examples/plain_loop.py

test: .venv/has-test
	$(BIN)/python -m pytest -q --numprocesses 2 --dist loadgroup

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-oldest:
	$(OLDEST_PYTHON) -m venv --clear $(OLDEST)
	sed -n '/^dependencies/,/^]/s/.*"\(.*\)>=\(.*\)".*/\1==\2/p' pyproject.toml > $(OLDEST)/pins
	$(OLDEST)/bin/pip install --quiet --constraint $(OLDEST)/pins '.[postgres]' pytest pytest-xdist hypothesis
	$(OLDEST)/bin/python -m pytest -q $(FRAMEWORK_FREE) -k 'not routes'

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
