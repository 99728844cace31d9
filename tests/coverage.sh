#!/usr/bin/env bash
# Line coverage with compilation off, so that kernels count. Fails under 90%. Arguments go to pytest.
# tests/uncompiled/selection.txt chooses the tests.
set -uo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-.venv/bin/python}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export COVERAGE_FILE=$scratch/.coverage PYTHONPATH=$PWD/src

NUMBA_DISABLE_JIT=1 "$python" -m coverage run -m pytest -q --durations=10 -W "error:overflow:RuntimeWarning" \
  -o faulthandler_timeout=600 -o faulthandler_exit_on_timeout=true "$@"
tests=$?
# Kept, for `coverage report -m` or `coverage html`.
"$python" -m coverage combine -q && cp "$COVERAGE_FILE" .coverage && "$python" -m coverage report && exit $tests
