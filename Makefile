PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# Compiling all of torch takes minutes, so bytecode is written for what gets imported instead.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint soak stubs reference

demo: $(VENV)/.installed  ## Run the quickstart experiment
	$(BIN)/fedsiege run

test: $(VENV)/.installed-dev  ## Run the tests
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: $(VENV)/.installed-dev  ## Run the long checks
	$(BIN)/pytest -m slow --timeout 3600

stubs: $(VENV)/.installed-dev  ## Regenerate proto/*_pb2* from the .proto files
	PATH="$(abspath $(BIN)):$$PATH" bash proto/generate.sh

reference: $(VENV)/.installed  ## Regenerate the catalogues and the config reference
	$(BIN)/python -P -m fedsiege.lab.catalogue docs/reference

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fedsiege needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -P -m pip install --quiet --no-compile --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -P -m pip install --quiet --no-compile --editable '.[dev]'
	@touch $@ $(VENV)/.installed
