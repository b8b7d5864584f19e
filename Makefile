# Needs only Python 3.11 or newer and make. Each target installs what it lacks, under .venv/ and .clients/.

PYTHON = python3
VENV = .venv
PROFILE = session-expiry
# More arguments for the target's command: make run ARGS="--port 0", make test ARGS="-k expiry".
ARGS =

BIN := $(VENV)/bin
PIP_INSTALL := $(BIN)/python -m pip --disable-pip-version-check install --quiet
INSTALL_ENVIRONMENTS := $(BIN)/python -m tests.harness.install_environments

# An environment with the oldest release of each dependency that pyproject.toml allows.
LOWEST := $(VENV)/lowest

PYTEST := -m pytest --numprocesses auto --dist worksteal -ra
# These folders need real clients, a browser or the network. Elsewhere the marker `full` leaves a test to test-all.
FULL_FOLDERS := tests/sdk tests/shipping tests/web
OFFLINE := $(addprefix --ignore=,$(FULL_FOLDERS))

.PHONY: run test test-lowest test-all lint bench scorecard picture clients clean

run: $(VENV)/.installed
	@$(BIN)/mcp-simulator serve --profile $(PROFILE) $(ARGS)

test: $(VENV)/.installed-dev
	$(BIN)/python $(PYTEST) -m "not full and not slow" $(OFFLINE) $(ARGS)

# Needs Python 3.11: the oldest releases have no wheels for later ones.
test-lowest: $(LOWEST)/.installed
	$(LOWEST)/bin/python $(PYTEST) -m "not full" $(OFFLINE) $(ARGS)

test-all: $(VENV)/.installed-test-all
	@$(INSTALL_ENVIRONMENTS) --for-tests
	$(BIN)/python $(PYTEST) $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed-dev
	@$(INSTALL_ENVIRONMENTS) tools python-v2 peers
	@$(BIN)/python -m benchmarks $(ARGS)

scorecard: clients
	@$(BIN)/python -m benchmarks.scorecard $(ARGS)

picture: clients $(VENV)/.installed-test-all
	$(BIN)/python -m tests.web.picture

clients: $(VENV)/.installed-dev
	@$(INSTALL_ENVIRONMENTS)

clean:
	rm -rf $(VENV) .clients

$(VENV)/.created:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Needs Python 3.11 or newer: try make PYTHON=python3.13")'
	$(PYTHON) -m venv $(VENV)
	@touch $@

$(VENV)/.installed: pyproject.toml $(VENV)/.created
	$(PIP_INSTALL) --editable '.[tls]'
	@touch $@

$(VENV)/.installed-dev: pyproject.toml $(VENV)/.created
	$(PIP_INSTALL) --editable '.[dev,pinned]'
	@touch $(VENV)/.installed $@

$(VENV)/.installed-test-all: $(VENV)/.installed-dev
	@echo "Installing the test-all extra in $(VENV)"
	@$(PIP_INSTALL) --editable '.[test-all]' || { echo "Could not install the test-all extra." >&2; exit 1; }
	@touch $@

$(LOWEST)/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info[:2] == (3, 11) or sys.exit("Needs Python 3.11: try make PYTHON=python3.11")'
	$(PYTHON) -m venv --clear $(LOWEST)
	$(PYTHON) -m tests.harness.lower_bounds > $(LOWEST)/constraints.txt
	$(LOWEST)/bin/python -m pip --disable-pip-version-check install --quiet --constraint $(LOWEST)/constraints.txt --editable '.[dev]'
	@touch $@
