"""Tiny runs through the kernels, which leave their results in a folder."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pysam

import varhone
from varhone.cnv.depth_matrix import write_matrix
from varhone.synth.artefacts import Ffpe, Motif, RandomErrors, Slippage, add_artefacts
from varhone.synth.cnvs import plant_cnvs
from varhone.synth.cohorts import simulate_cohort, write_calls
from varhone.synth.long_simulate import simulate_long_sample
from varhone.synth.mock_callers import mock_calls
from varhone.synth.simulate import simulate_reference, simulate_sample
from varhone.training.examples import LabelledPair, pair_examples

PLANTING = varhone.Planting(spacing=110, min_fraction=0.3, indel_share=0.6, contamination=0.05)


def _call(pair):
    """The network's inputs are kept too, since a wrong one may move no score enough to show."""
    varhone.call_somatic(*pair.files[:3], pair.path / "calls.vcf", min_qual=0, threads=1)
    varhone.write_report(pair.path / "calls.vcf", pair.path / "calls.html", threads=1)
    with TemporaryDirectory() as work:
        shutil.copy(pair_examples(LabelledPair(*pair.files), Path(work), 1).store, pair.path / "inputs")


def short_reads(folder):
    reference = simulate_reference(folder / "ref.fa", {"c": 2000}, seed=1)
    host, donor = (
        simulate_sample(reference, folder / f"{seed}.bam", depth=depth, read_length=100, seed=seed)
        for seed, depth in ((1, 44), (2, 20))
    )
    artefacts = [Ffpe(0.005), Motif("GTAC", "G", 0.2), RandomErrors(0.001), Slippage(5)]
    noisy = add_artefacts(host, reference, folder / "noisy.bam", artefacts)
    varhone.mix(host, donor, reference, folder / "mixed", threads=1)
    _call(varhone.spike(noisy, reference, folder / "spiked", planting=PLANTING, hide_noise=1, threads=1))


def long_reads(folder):
    reference = simulate_reference(folder / "ref.fa", {"c": 1500}, seed=2)
    simulate_long_sample(reference, folder / "clr.bam", platform="clr", depth=3, qualities="absent")
    sample = simulate_long_sample(reference, folder / "ont.bam", platform="ont-r10", depth=30)
    _call(varhone.spike(sample, reference, folder / "spiked", planting=PLANTING, threads=1))


def depth(folder):
    reference = simulate_reference(folder / "ref.fa", {"c": 3000}, seed=3)
    bam, cram = simulate_sample(reference, folder / "a.bam", depth=10), folder / "b.cram"
    pysam.view("-C", "-T", str(reference), "-o", str(cram), str(bam), catch_stdout=False)
    pysam.index(str(cram))
    targets = folder / "targets.bed"
    targets.write_text("".join(f"c\t{start}\t{start + 200}\n" for start in range(0, 3000, 300)))
    for sample in (bam, cram):
        varhone.cnv_depth([sample], folder / f"{sample.stem}.tsv", targets=targets, threads=1)
    cram.unlink()  # it holds its own path
    cram.with_suffix(".cram.crai").unlink()


def cnvs(folder):
    generator = np.random.default_rng(1)
    cohort, _ = plant_cnvs(*simulate_cohort(8, {"1": 1000, "X": 200}, seed=1), generator)
    write_matrix(matrix := folder / "depth.tsv", cohort, "reads", 0)
    calls = write_calls(folder / "calls.tsv", mock_calls(cohort, generator))
    varhone.polish_cnv([calls], [matrix], folder / "polished.tsv", threads=1)
    varhone.call_cnv([matrix], folder / "called.tsv", threads=1)


STAGES = short_reads, long_reads, depth, cnvs


def run(stage, folder):
    (folder / stage.__name__).mkdir()
    stage(folder / stage.__name__)


if __name__ == "__main__":
    for stage in STAGES:
        run(stage, Path(sys.argv[1]))
