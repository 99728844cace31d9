import json
import os
import subprocess
import sys
from pathlib import Path


def test_no_table_model_or_panel_gets_a_traceback_or_leads_a_kernel_out_of_bounds(tmp_path):
    # Optimising would only slow the compiler down: these kernels are thrown away.
    settings = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_OPT": "0"}
    command = [sys.executable, "-m", "tests.tables.fuzz", str(tmp_path), "40"]
    result = subprocess.run(
        command, cwd=Path(__file__).parents[2], env=os.environ | settings, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr[-3000:]
    outcomes = json.loads(result.stdout)
    assert len(outcomes) == 18 and min(outcomes.values()) > 3, outcomes
