"""Which tests run under NUMBA_DISABLE_JIT=1, where kernels are some hundred times slower."""

from fnmatch import fnmatch
from pathlib import Path

import numba

UNCOMPILED = bool(numba.config.DISABLE_JIT)
_LINES = Path(__file__).with_name("selection.txt").read_text().splitlines()
_PATTERNS = [line for line in _LINES if line and not line.startswith("#")]


def runs_uncompiled(item):
    matches = [line for line in _PATTERNS if fnmatch(item.nodeid, f"tests/{line.lstrip('!')}*")]
    return bool(matches) and not matches[-1].startswith("!") and "shared_data" not in item.fixturenames
