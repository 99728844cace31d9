"""Both jobs on simulated data."""

import logging
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np

from varhone.cnv.calling import call_cnv
from varhone.cnv.depth_matrix import write_matrix
from varhone.cnv.output import write_rows
from varhone.cnv.polish import polish_cnv
from varhone.evaluate.cnv import CnvEvaluation, evaluate_cnv
from varhone.evaluate.somatic import Score, evaluate_somatic
from varhone.files import PathArg, staged_folder
from varhone.report.writing import write_report
from varhone.somatic.caller import call_somatic
from varhone.synth.cnvs import plant_cnvs
from varhone.synth.cohorts import simulate_cohort, write_calls
from varhone.synth.mock_callers import mock_calls
from varhone.synth.pair import PairFolder
from varhone.synth.settings import Planting
from varhone.synth.simulate import simulate_reference, simulate_sample
from varhone.synth.spike import spike

_log = logging.getLogger(__name__)
PAGES = "report.html", "cnv_report.html"
_SEED = 2027
_DEPTH, _SEXES, _CNV_CALLS, _CNV_TRUTH = "cohort.tsv.gz", "sexes.tsv", "cnv_calls.tsv", "cnv_truth.tsv"


class DemoScores(NamedTuple):
    somatic: list[Score]
    cnv: CnvEvaluation
    cnv_calling: CnvEvaluation


def demo(folder: PathArg, *, threads: int | None = None) -> DemoScores:
    """Simulate a 50x/30x pair and an exome cohort in a new or empty `folder`, and run both jobs.

    The folder ends up with a report on each, report.html and cnv_report.html.
    """
    folder = Path(folder)
    # Only the inputs are staged: a result remembers where its inputs were.
    with staged_folder(folder) as draft:
        _simulate_pair(draft, threads)
        _simulate_cohort(draft)
    return DemoScores(_somatic(folder, threads), *_cnv(folder, threads))


def _simulate_pair(folder: Path, threads: int | None) -> None:
    _log.info("simulating a tumour and its normal")
    reference = simulate_reference(folder / "reference.fa", {"chr1": 60_000, "chr2": 40_000}, _SEED)
    sample = simulate_sample(reference, folder / "person.bam", depth=80, seed=_SEED)
    planting = Planting(min_fraction=0.1)
    spike(sample, reference, folder / "pair", tumor_share=5 / 8, planting=planting, threads=threads)


def _simulate_cohort(folder: Path) -> None:
    _log.info("simulating an exome cohort and its CNV calls")
    generator = np.random.default_rng(_SEED)
    cohort, events = plant_cnvs(*simulate_cohort(24, {"chr1": 9000, "chrX": 1000}, _SEED), generator)
    write_matrix(folder / _DEPTH, cohort, "reads", 0)
    write_calls(folder / _CNV_CALLS, mock_calls(cohort, generator))
    write_calls(folder / _CNV_TRUTH, events)
    write_rows(folder / _SEXES, [("sample", "sex"), *zip(cohort.samples, cycle(["female", "male"]))])


def _somatic(folder: Path, threads: int | None) -> list[Score]:
    _log.info("calling somatic variants")
    tumor, normal, reference, truth, regions = PairFolder(folder / "pair").files
    calls = call_somatic(tumor, normal, reference, folder / "calls.vcf.gz", threads=threads).output
    write_report(calls, folder / PAGES[0], truth=truth, regions=regions, threads=threads)
    return evaluate_somatic(calls, truth, reference, regions=regions)


def _cnv(folder: Path, threads: int | None) -> list[CnvEvaluation]:
    _log.info("polishing the CNV calls, and calling CNVs without them")
    depth, sex, calls, truth = (folder / name for name in (_DEPTH, _SEXES, _CNV_CALLS, _CNV_TRUTH))
    polished = polish_cnv([calls], [depth], folder / "polished.tsv", sex=sex, threads=threads).output
    called = call_cnv([depth], folder / "called.tsv", sex=sex, threads=threads).output
    write_report(polished, folder / PAGES[1], truth=truth)
    return [evaluate_cnv([result], [truth], targets=depth) for result in (polished, called)]
