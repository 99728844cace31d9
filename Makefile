PYTHON ?= python3
BIN := .venv/bin
FLOORS := build/floors

.PHONY: demo test coverage floors

demo: .venv/base
	$(BIN)/varhone demo

test: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -m ""

coverage: .venv/dev
	PYTHON=$(BIN)/python tests/coverage.sh

# Between them these reach every dependency.
floors: $(FLOORS)/ready
	$(FLOORS)/bin/pytest tests/test_api.py tests/test_calling.py tests/test_bad_input.py tests/test_cli.py \
		tests/test_evaluate.py tests/test_importing.py tests/test_long_reads.py tests/kernels/test_stream.py \
		tests/cnv/test_decont.py tests/cnv/test_depth.py tests/cnv/test_polish.py tests/scaling/test_dask.py \
		tests/test_docs.py tests/report/test_writing.py

.venv/base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

# torch is pinned so that development and the bundled model use one known build.
.venv/dev: .venv/base
	$(BIN)/pip install --quiet --editable '.[train,cluster,dev]' torch==2.13.0
	touch $@

$(FLOORS)/ready: pyproject.toml Makefile
	$(PYTHON) -m venv $(FLOORS)
	$(PYTHON) tests/floors.py > $(FLOORS)/requirements.txt
	$(FLOORS)/bin/pip install --quiet --requirement $(FLOORS)/requirements.txt --editable . pytest hypothesis playwright
	touch $@
