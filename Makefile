PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: demo test lint bench reference constraints

demo: .venv/installed
	$(BIN)/tagwright demo

test: .venv/installed
	$(BIN)/pytest --numprocesses 2 $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=.venv/source $(BIN)/lint-imports --no-cache

bench: .venv/installed
	$(PIP) --editable '.[bench]'
	$(BIN)/python -m bench.fanout $(ARGS)

reference: .venv/installed
	$(BIN)/python docs/make_reference.py > docs/reference.md

# Pins the newest versions that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear .venv/pins
	.venv/pins/bin/pip install --quiet '.[dev,bench,kerberos]'
	.venv/pins/bin/pip freeze --all --exclude pip --exclude tagwright > constraints.txt
	rm -r .venv/pins build

# mypy and import-linter find the four folders under their installed names through .venv/source.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) --editable '.[dev]'
	mkdir -p .venv/source/tagwright
	for part in runtime drivers actors api; do ln -sfn ../../../$$part .venv/source/tagwright/$$part; done
	touch $@
