"""What a pair's examples are labelled and counted as, and when a work folder's are used again."""

import shutil
from types import SimpleNamespace

import numpy as np
import pysam
import pytest

import varhone
from tests.helpers import record_lines, rewrite_bam
from tests.training.conftest import HELD_BACK, TRAINED_ON
from varhone.genome.reference import Reference
from varhone.genome.regions import load_regions
from varhone.genome.variants import Variant
from varhone.synth import spike as spiking
from varhone.synth.settings import NOTHING_PLANTED
from varhone.synth.sites.planting import Site
from varhone.training import examples, keys, lab
from varhone.training.examples import FOLDS, LABEL, LabelledPair, pair_examples
from varhone.training.validation import Validation

HEADER = "##fileformat=VCFv4.2\n"


@pytest.fixture(scope="module")
def plain(small):
    return pair_examples(small, small.tumor.parent.parent, 1)


def test_a_truth_record_that_fails_its_filter_is_neither_true_nor_false(small, plain, tmp_path):
    lines = record_lines(small.truth)
    failed = [line.replace("PASS", "LowConf") for line in lines if line.startswith(HELD_BACK)]
    (tmp_path / "truth.vcf").write_text("".join([HEADER, *failed, *lines[len(failed) :]]))
    found = pair_examples(small._replace(truth=tmp_path / "truth.vcf"), tmp_path, 1)
    doubtful = plain.labels["somatic"] & (plain.labels["fold"] == 0)
    assert 0 < doubtful.sum() < plain.labels["somatic"].sum()
    assert found.labels.tobytes() == plain.labels[~doubtful].tobytes()
    assert found.truths.sum(1).tolist() == [0, *plain.truths.sum(1)[1:]]


def test_regions_and_truth_beyond_the_reads_count_for_nothing(small, plain, tmp_path):
    """As with a genome's truth set and an exome's reads: its bases would allow far too many false calls."""
    fasta, bed, truth = (tmp_path / name for name in ("ref.fa", "regions.bed", "truth.vcf"))
    first, second = (Reference(small.reference).sequence(name, 0, 700) for name in (HELD_BACK, TRAINED_ON))
    fasta.write_text(f">{HELD_BACK}\n{first}\n>{TRAINED_ON}\n{second}{'ACGT' * 25_000}\n")
    pysam.faidx(str(fasta))
    bed.write_text(f"{small.regions.read_text()}{TRAINED_ON}\t1000\t100000\n")
    unread = f"{TRAINED_ON}\t50701\t.\tA\tG\t.\tPASS\t.\n"
    truth.write_text("".join([HEADER, *record_lines(small.truth), unread]))
    bams = [
        rewrite_bam(bam, tmp_path / bam.name, change_header=lambda header: header["SQ"][1].update(LN=100_700))
        for bam in small[:2]
    ]
    found = pair_examples(LabelledPair(*bams, fasta, truth, bed), tmp_path, 1)
    judged = load_regions(small.regions, Reference(small.reference)).size
    assert found.bases.sum() == pytest.approx(judged, rel=0.01)
    assert found.truths.tolist() == plain.truths.tolist()


def test_a_pair_without_variants_or_held_back_bases_leaves_the_calibration_finite():
    labels = np.zeros(40, LABEL)
    labels["somatic"][:20], labels["may_pass"], labels["stands_for"] = True, True, 1
    spiked = SimpleNamespace(truths=np.full((FOLDS, 2), 10), bases=np.full(FOLDS, 5000))
    quiet = SimpleNamespace(truths=np.zeros((FOLDS, 2), int), bases=np.arange(FOLDS))
    pool = SimpleNamespace(labels=labels, pairs=[spiked, quiet], pair_of=np.zeros(40, int))
    validation = Validation(pool, 1, np.where(labels["somatic"], 5.0, -3.0))
    assert validation.megabases == 0.005
    assert np.isfinite(validation.calibration()).all()


def test_examples_are_built_again_when_their_store_was_deleted(small, plain, sample, tmp_path):
    other = LabelledPair(*varhone.spike(*sample, tmp_path / "other", planting=NOTHING_PLANTED).files)
    pair_examples(other, tmp_path, 1).store.unlink()
    pair_examples(small, tmp_path, 1)
    again = pair_examples(other, tmp_path, 1)
    assert (again.first_row, len(again.labels) > 0) == (len(plain.labels), True)


def test_examples_are_reused_until_a_file_or_the_source_changes(small, plain, tmp_path, monkeypatch):
    def build(*_):
        raise LookupError

    monkeypatch.setattr(examples, "_build", build)
    cache, bed = plain.store.parent, shutil.copy(small.regions, tmp_path / "regions.bed")
    assert pair_examples(small._replace(regions=bed), cache, 1).key == plain.key
    bed.write_text(f"{HELD_BACK}\t0\t500\n")
    with pytest.raises(LookupError):
        pair_examples(small._replace(regions=bed), cache, 1)
    monkeypatch.setattr(keys, "_source_digest", lambda: "edited")
    with pytest.raises(LookupError):
        pair_examples(small, cache, 1)


def test_no_base_of_an_mnv_is_judged_false_when_a_faint_rival_cuts_out_its_first(
    sample, tmp_path, monkeypatch
):
    text = Reference(sample[1]).sequence(HELD_BACK, 300, 303)
    alts = [text.translate(str.maketrans("ACGT", other)) for other in ("CGTA", "GTAC")]
    sites = [
        Site(Variant(HELD_BACK, 300, text, alts[0]), (0.7, 0), True, 1, footprint=(300, 303)),
        Site(Variant(HELD_BACK, 300, text[0], alts[1][0]), (0.2, 0), True, 1, True, footprint=(300, 301)),
    ]
    monkeypatch.setattr(spiking, "plan_sites", lambda near, *_: sites if near.contig == HELD_BACK else [])
    pair = varhone.spike(*sample, tmp_path / "pair", min_fragments=9)
    assert len(sites[0].carriers[0]) >= 9 > len(sites[1].carriers[0]) > 0
    judged = load_regions(pair.regions, Reference(sample[1]))
    assert [judged.contains(HELD_BACK, at) for at in range(299, 304)] == [True, False, False, False, True]


def test_a_lone_normal_is_split_anew_for_another_seed_only(sample, tmp_path, monkeypatch):
    monkeypatch.setattr(lab, "_FEWEST_PAIRS", 1)
    monkeypatch.setattr(lab, "_MOST_PAIRS", 1)
    first, same, other = (lab.lab_pairs(sample[0], None, sample[1], None, tmp_path, n, 1) for n in (0, 0, 1))
    assert first == same != other
    assert first[0].tumor.read_bytes() != other[0].tumor.read_bytes()


@pytest.mark.parametrize("options", [{"from_scratch": True}, {"architecture": "neusomatic"}], ids=str)
def test_the_held_back_contig_alone_is_scored(small, plain, tmp_path, options):
    options = options | {"epochs": 1, "work_dir": plain.store.parent, "threads": 1}
    model = varhone.train_somatic([small.tumor.parent], tmp_path / "x.model", **options)
    scores = model.card["validation"]
    assert scores["background"]["bases"] == plain.bases[0] < 701
    assert scores["snv"]["truth"] == plain.truths[0, 0] > 0
