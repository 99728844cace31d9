import gzip
import json
import subprocess
import sys

import pysam
import pytest

import varhone


def write_vcf(path, *rows):
    path.write_text("##fileformat=VCFv4.2\n" + "".join("\t".join(["c", *row.split()]) + "\n" for row in rows))
    return path


@pytest.fixture
def fasta(tmp_path):
    (tmp_path / "r.fa").write_text(">c\nTTGCACACATGGACTGACTT\n")
    pysam.faidx(str(tmp_path / "r.fa"))
    return tmp_path / "r.fa"


def test_scores_by_hand(fasta, tmp_path):
    truth = ["1 . T A . . AF=0.07", "3 . GCA G . . AF=0.3", "11 . G C . . AF=0.3", "12 . G T . . AF=0.3"]
    calls = [
        "1 . T A 5 LowQual .",
        "7 . aca a 30 PASS .",
        "11 . GG CT 40 PASS .",
        "15 . T C,<DEL> 9 . TVAF=0.01",
    ]
    scores = varhone.evaluate_somatic(
        write_vcf(tmp_path / "c.vcf", *calls), write_vcf(tmp_path / "t.vcf", *truth), fasta
    )
    assert {(s.kind, s.stratum): (s.tp, s.fp, s.fn) for s in scores} == {
        ("snv", "all"): (2, 1, 1),
        ("snv", "AF <5%"): (0, 1, 0),
        ("snv", "AF 5-10%"): (0, 0, 1),
        ("snv", "AF 20%+"): (2, 0, 0),
        ("indel", "all"): (1, 0, 0),
        ("indel", "deletion"): (1, 0, 0),
        ("indel", "size 2-5"): (1, 0, 0),
        ("indel", "AF 20%+"): (1, 0, 0),
    }
    snv = scores[0]
    assert (snv.precision, snv.recall, snv.f1, snv.best_f1) == pytest.approx((2 / 3, 2 / 3, 2 / 3, 6 / 7))


def test_calls_on_another_reference_are_refused(fasta, tmp_path):
    vcf = write_vcf(tmp_path / "c.vcf", "1 . G A 5 PASS .")
    with pytest.raises(varhone.InputError, match="line 2: REF G at c:1"):
        varhone.evaluate_somatic(vcf, vcf, fasta)


@pytest.mark.parametrize("caller", ["muse", "strelka2.indels", "strelka2.snvs", "vardict", "varscan2.snp"])
def test_agrees_with_the_independent_scorer(shared_data, caller):
    pair = shared_data / "data/somatic/train/ensemble_pair"
    calls = pair / f"calls/{caller}.vcf.gz"
    theirs = json.loads(
        subprocess.check_output(
            [sys.executable, shared_data / "tools/score_somatic.py", pair, calls, "--json"]
        )
    )
    ours = varhone.evaluate_somatic(
        calls, pair / "truth.vcf.gz", pair / "reference.fa.gz", regions=pair / "regions.bed"
    )
    assert {s.kind: {key: round(getattr(s, key), 4) for key in theirs[s.kind]} for s in ours[:2]} == theirs


def counts(scores):
    return {(s.kind, s.stratum): (s.tp, s.fp, s.fn, s.best_f1) for s in scores}


def test_scores_are_a_list_and_a_data_frame(fasta, tmp_path):
    truth = write_vcf(tmp_path / "t.vcf", "1 . T A . . .", "3 . G C . . .")
    scores = varhone.evaluate_somatic(write_vcf(tmp_path / "c.vcf", "1 . T A 9 PASS ."), truth, fasta)
    assert isinstance(scores, list)
    frame = scores.to_pandas()
    assert frame.iloc[0].to_dict() == pytest.approx(
        {"kind": "snv", "stratum": "all", "truth": 2, "tp": 1, "fp": 0, "fn": 1}
        | {"precision": 1, "recall": 0.5, "f1": 2 / 3, "best_f1": 2 / 3}
    )
    assert list(frame.stratum) == ["all", "all", "AF unknown"]
    assert list(frame.precision.isna()) == [False, True, False]


def test_alleles_that_fail_the_truths_filter_are_not_judged(fasta, tmp_path):
    truth = ["1 . T A . PASS;HighConf .", "3 . G C . LowConf .", "4 . C G . LowConf ."]
    calls = write_vcf(tmp_path / "c.vcf", "1 . T A 9 PASS .", "3 . G C 9 PASS .")
    scores = varhone.evaluate_somatic(calls, write_vcf(tmp_path / "t.vcf", *truth), fasta)
    assert counts(scores)["snv", "all"] == (1, 0, 0, 1)
    with pytest.raises(varhone.InputError, match="every record fails"):
        varhone.evaluate_somatic(calls, write_vcf(tmp_path / "t.vcf", *truth[1:]), fasta)


def test_a_qual_of_nan_ranks_lowest(fasta, tmp_path):
    calls = write_vcf(tmp_path / "c.vcf", *(f"{at} . C G nan . ." for at in (4, 6, 8)), "1 . T A 9 . .")
    truth = write_vcf(tmp_path / "t.vcf", "1 . T A . . .")
    assert counts(varhone.evaluate_somatic(calls, truth, fasta))["snv", "all"] == (1, 3, 0, 1)


def test_an_untidy_truth_scores_as_a_tidy_one(fasta, tmp_path):
    rows = ["1 . T A . . AF=0.07", "3 . GCA G . . AF=0.3", "11 . G C . . AF=0.3"]
    calls = write_vcf(tmp_path / "c.vcf", *rows[:2])
    repeats = ["7 . ACA A . . .", "1 . T A . pass AF=nan"]
    text = write_vcf(tmp_path / "u.vcf", repeats[0], *rows[::-1], repeats[1]).read_text()
    untidy = tmp_path / "u.vcf.gz"
    untidy.write_bytes(gzip.compress(text.replace("\n", "\t\r\n\t\t\r\n").encode("utf-8-sig")))
    tidy = write_vcf(tmp_path / "t.vcf", *rows)
    assert varhone.evaluate_somatic(calls, untidy, fasta) == varhone.evaluate_somatic(calls, tidy, fasta)
