PYTHON ?= python3
OLDEST_PYTHON ?= python3.10
BIN := .venv/bin
OLDEST := .venv/oldest
VERSIONS := .venv/versions
# Two folders down, or that Python would take .venv/pyvenv.cfg for its own.
WINDOWS := .venv/wine/windows
# Many tests sleep, so there are more workers than cores.
PYTEST := -m pytest -q --dist loadfile --numprocesses

.PHONY: demo bench test test-rest test-all test-oldest test-versions lint

demo: .venv/has-demo
	$(BIN)/traineta run -- $(BIN)/python examples/three_seeds.py

bench: .venv/has-bench
	$(BIN)/python benchmarks/bench.py

test: .venv/has-test-quick
	$(BIN)/python $(PYTEST) 3 -m quick

test-rest: .venv/has-test
	$(BIN)/python $(PYTEST) 4 -m 'not quick'

test-all: test test-rest

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-oldest: $(OLDEST)/is-ready
	$(OLDEST)/bin/pip install --quiet --no-deps --force-reinstall .
	$(OLDEST)/bin/python $(PYTEST) 3 -m quick

$(OLDEST)/is-ready: pyproject.toml
	$(OLDEST_PYTHON) -m venv --clear $(OLDEST)
	sed -n '/^dependencies/,/^]/s/.*"\(.*\)>=\(.*\)".*/\1==\2/p' pyproject.toml > $(OLDEST)/pins
	$(OLDEST)/bin/pip install --quiet --constraint $(OLDEST)/pins '.[test-quick]'
	touch $@

# Left out: what only later versions of Ultralytics do, the second run of Keras's tests, and the sweeps.
test-versions: $(VERSIONS)/is-ready
	KERAS_BACKEND=jax PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(VERSIONS)/bin/python -m pytest -q \
		-p pytest_rerunfailures -k 'not (test_ultralytics or on_tensorflow or test_sweeps)' \
		tests/integrations/test_*.py tests/integrations/companions/test_*.py

# It sees the packages of the usual environment behind its own, to spare a second PyTorch.
$(VERSIONS)/is-ready: tests/integrations/least-versions*.txt .venv/has-test
	$(BIN)/python -m venv --clear $(VERSIONS)
	$(BIN)/python -c 'import site; print(f"import site; site.addsitedir({site.getsitepackages()[0]!r})")' \
		> "$$($(VERSIONS)/bin/python -c 'import site; print(site.getsitepackages()[0])')/usual.pth"
	$(VERSIONS)/bin/pip install --quiet --no-warn-conflicts -r tests/integrations/least-versions.txt
	$(VERSIONS)/bin/pip install --quiet --no-deps -r tests/integrations/least-versions-alone.txt
	touch $@

# A Windows Python for Wine. pip goes by this system's markers, so what only Windows needs is named.
$(WINDOWS)/is-ready: pyproject.toml | $(BIN)/pip
	rm -rf $(WINDOWS)
	micromamba create --yes --quiet --prefix $(CURDIR)/$(WINDOWS) --platform win-64 -c conda-forge python=3.11
	sed -n '/^dependencies/,/^]/s/^ *"\([^"]*\)".*/\1/p' pyproject.toml > $(WINDOWS)/requirements
	$(BIN)/pip install --quiet --no-warn-conflicts --target $(WINDOWS)/Lib/site-packages --only-binary=:all: \
		--platform win_amd64 --python-version 3.11 -r $(WINDOWS)/requirements 'numpy<2' colorama tqdm tzdata
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
