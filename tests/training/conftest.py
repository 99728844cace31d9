"""The smallest pair that trains: one short contig is held back, and the other is not."""

import pytest

import varhone
from varhone.synth.simulate import simulate_reference, simulate_sample
from varhone.training.examples import LabelledPair, fold_of

HELD_BACK, TRAINED_ON = (next(c for c in "abcdefghij" if fold_of(c, 0) == fold) for fold in (0, 1))


@pytest.fixture(scope="package")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    genome = simulate_reference(folder / "ref.fa", {HELD_BACK: 700, TRAINED_ON: 700}, seed=3)
    return simulate_sample(genome, folder / "a.bam", depth=40, read_length=100, seed=3), genome


@pytest.fixture(scope="package")
def small(sample):
    planting = varhone.Planting(spacing=100, min_fraction=0.4, indel_share=0, decoy_share=0.3)
    return LabelledPair(*varhone.spike(*sample, sample[0].with_name("pair"), planting=planting).files)
