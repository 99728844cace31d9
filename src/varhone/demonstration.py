"""The whole somatic job on simulated reads."""

import logging
from pathlib import Path

from varhone.evaluate.somatic import Score, evaluate_somatic
from varhone.files import PathArg, staged_folder
from varhone.somatic.caller import call_somatic
from varhone.synth.settings import Planting
from varhone.synth.simulate import simulate_reference, simulate_sample
from varhone.synth.spike import spike

_log = logging.getLogger(__name__)
_CONTIGS = {"chr1": 60_000, "chr2": 40_000}


def demo(folder: PathArg, *, threads: int | None = None) -> list[Score]:
    """Simulate a 50x/30x pair in `folder`, which must be new or empty, call it, and score the calls."""
    with staged_folder(Path(folder)) as draft:
        _log.info("simulating a person")
        reference = simulate_reference(draft / "reference.fa", _CONTIGS, seed=2027)
        sample = simulate_sample(reference, draft / "person.bam", depth=80, seed=2027)
        _log.info("planting somatic variants")
        planting = Planting(min_fraction=0.1)
        pair = spike(sample, reference, draft / "pair", tumor_share=5 / 8, planting=planting, threads=threads)
        _log.info("calling")
        calls = call_somatic(
            pair.tumor, pair.normal, reference, draft / "calls.vcf.gz", threads=threads
        ).output
        return evaluate_somatic(calls, pair.truth, reference, regions=pair.regions)
