PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: docs run ui test test-slow interop lint bench install

run: install  ## Build recipe.yaml, or the demo where there is none
	$(BIN)/corpus build

ui: install  ## Open Dagster on what was built
	$(BIN)/corpus ui

test: install .venv-transformers/installed .venv-fasttext/installed
	$(BIN)/pytest -m "not slow" --dist worksteal -n auto --maxprocesses 8

# One process more than there are cores, since one test only waits.
test-slow: install .venv-transformers/installed .venv-fasttext/installed  ## With a browser, a daemon, a cluster or Postgres
	$(BIN)/pytest -m slow --dist worksteal -n $$(($$(getconf _NPROCESSORS_ONLN) + 1)) --maxprocesses 8

interop: install  ## Prove each format with the reader that trainers use, and ask a real model server
	bash interop/run

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install  ## Generate the recipe reference and its JSON Schema
	$(BIN)/python -m docs.reference

bench: install .venv-transformers/installed
	$(BIN)/python -m benchmarks.table

install: $(VENV)/installed

UV_INSTALL = $(BIN)/uv pip install --quiet --compile-bytecode --python $(@D)/bin/python

$(VENV)/installed: pyproject.toml reader/pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv
	$(UV_INSTALL) --constraint constraints.txt --editable ".[all]" --editable reader --group dev
	@# Each release pins one patch of Dagster, and none pins ours.
	$(UV_INSTALL) --constraint constraints.txt --no-deps dagster-postgres
	@# Under PYTHONDONTWRITEBYTECODE, each process would compile our editable source anew.
	$(BIN)/python -m compileall -q corpus_assets
	touch $@

# This project as users of transformers have it: on tokenizers 0.23.
.venv-transformers/installed: $(VENV)/installed
	$(PYTHON) -m venv --without-pip $(@D)
	$(UV_INSTALL) --editable ".[language,report,scorers]" --editable reader \
		transformers==5.27.1 tokenizers==0.23.3
	touch $@

# fastText's whole library, which trains the tests' models. Its files clash with fasttext-predict's.
.venv-fasttext/installed: $(VENV)/installed
	$(PYTHON) -m venv --without-pip $(@D)
	$(UV_INSTALL) fasttext-community==0.11.9
	touch $@
