import json
import os
import subprocess
import sys
from pathlib import Path


def test_no_input_crashes_a_parser_or_leads_a_kernel_out_of_bounds(tmp_path):
    # Optimising would only slow the compiler down: these kernels are thrown away.
    settings = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_OPT": "0"}
    command = [sys.executable, "-m", "tests.kernels.fuzz", str(tmp_path), "0", "8"]
    result = subprocess.run(
        command, cwd=Path(__file__).parents[2], env=os.environ | settings, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr[-3000:]
    outcomes = json.loads(result.stdout)
    assert all(outcomes[kind] > 20 for kind in ("awkward", "mutated", "mutated refused", "lawless")), outcomes
    formats = "bgzf", "bam", "cram", "bai", "csi", "crai", "fasta", "fai", "gzi", "tbi", "bed", "vcf"
    assert all(outcomes[f"{kind} refused"] > 3 for kind in formats), outcomes
