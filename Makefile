# Needs only Python 3.11 or newer and make. Each target installs what it lacks, under .venv/ and .clients/.

PYTHON = python3
VENV = .venv
PROFILE = session-expiry
# More arguments for the target's command: make run ARGS="--port 0", make test ARGS="-k expiry".
ARGS =

BIN := $(VENV)/bin
PIP_INSTALL := $(BIN)/python -m pip --disable-pip-version-check install --quiet
INSTALL_ENVIRONMENTS := $(BIN)/python -m tests.harness.install_environments

.PHONY: run test lint bench scorecard picture clients clean

run: $(VENV)/.installed
	@$(BIN)/mcp-simulator serve --profile $(PROFILE) $(ARGS)

test: clients
	$(BIN)/python -m pytest --numprocesses auto --dist worksteal -ra $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed-dev
	@$(INSTALL_ENVIRONMENTS) tools python-v2 peers
	@$(BIN)/python -m benchmarks $(ARGS)

scorecard: clients
	@$(BIN)/python -m benchmarks.scorecard

picture: clients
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
	$(PIP_INSTALL) --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml $(VENV)/.created
	$(PIP_INSTALL) --editable '.[dev]'
	@touch $(VENV)/.installed $@
