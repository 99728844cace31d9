PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test

demo: .venv/base
	$(BIN)/varhone demo

test: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -m ""

.venv/base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

# torch is pinned so that development and the bundled model use one known build.
.venv/dev: .venv/base
	$(BIN)/pip install --quiet --editable '.[train,cluster,dev]' torch==2.13.0
	touch $@
