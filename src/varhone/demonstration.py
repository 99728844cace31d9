"""Both jobs on simulated data."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np

from varhone.cnv.calling import call_cnv
from varhone.cnv.depth_matrix import write_matrix
from varhone.cnv.polish import polish_cnv
from varhone.evaluate.cnv import CnvEvaluation, evaluate_cnv
from varhone.evaluate.somatic import Score, evaluate_somatic
from varhone.files import PathArg, staged_folder
from varhone.somatic.caller import call_somatic
from varhone.synth.cnvs import plant_cnvs
from varhone.synth.cohorts import simulate_cohort, write_calls
from varhone.synth.mock_callers import mock_calls
from varhone.synth.settings import Planting
from varhone.synth.simulate import simulate_reference, simulate_sample
from varhone.synth.spike import spike

_log = logging.getLogger(__name__)
_SEED = 2027


class DemoScores(NamedTuple):
    somatic: list[Score]
    cnv: CnvEvaluation
    cnv_calling: CnvEvaluation


def demo(folder: PathArg, *, threads: int | None = None) -> DemoScores:
    """Simulate a 50x/30x pair and an exome cohort in a new or empty `folder`, and run both jobs."""
    with staged_folder(Path(folder)) as draft:
        return DemoScores(_somatic(draft, threads), *_cnv(draft, threads))


def _somatic(folder: Path, threads: int | None) -> list[Score]:
    _log.info("simulating a tumour and its normal")
    reference = simulate_reference(folder / "reference.fa", {"chr1": 60_000, "chr2": 40_000}, _SEED)
    sample = simulate_sample(reference, folder / "person.bam", depth=80, seed=_SEED)
    planting = Planting(min_fraction=0.1)
    pair = spike(sample, reference, folder / "pair", tumor_share=5 / 8, planting=planting, threads=threads)
    _log.info("calling somatic variants")
    calls = call_somatic(pair.tumor, pair.normal, reference, folder / "calls.vcf.gz", threads=threads)
    return evaluate_somatic(calls.output, pair.truth, reference, regions=pair.regions)


def _cnv(folder: Path, threads: int | None) -> list[CnvEvaluation]:
    _log.info("simulating an exome cohort and its CNV calls")
    generator, depth = np.random.default_rng(_SEED), folder / "cohort.tsv.gz"
    cohort, events = plant_cnvs(*simulate_cohort(24, {"chr1": 9000, "chrX": 1000}, _SEED), generator)
    write_matrix(depth, cohort, "reads", 0)
    calls = write_calls(folder / "cnv_calls.tsv", mock_calls(cohort, generator))
    _log.info("polishing them, and calling CNVs without them")
    polished = polish_cnv([calls], [depth], folder / "polished.tsv", threads=threads).output
    called = call_cnv([depth], folder / "called.tsv", threads=threads).output
    truth = write_calls(folder / "cnv_truth.tsv", events)
    return [evaluate_cnv([result], [truth], targets=cohort.targets) for result in (polished, called)]
