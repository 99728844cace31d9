import gzip
import json
import subprocess
import sys

import numpy as np
import pytest

from varhone.cnv.callers import read_calls, read_truth
from varhone.cnv.calls import CnvCall, Evidence, Verdict
from varhone.cnv.output import write_verdicts
from varhone.cnv.targets import read_targets
from varhone.errors import InputError
from varhone.evaluate.cnv import cnv_report, evaluate_cnv
from varhone.evaluate.cnv_truth import Truth
from varhone.genome.regions import Regions

from .test_callers import HEADER, write

POLISHED = "sample chrom start end caller_call call probability copy_number caller caller_copy_number gc"


@pytest.fixture
def kit(tmp_path):
    """A target in the first half of each 100 bases."""
    starts = [("chr1", start) for start in range(0, 3000, 100)] + [("chrX", 100_000), ("chrX", 9_000_000)]
    return write(tmp_path / "kit.bed", *(f"{contig} {start} {start + 50}" for contig, start in starts))


@pytest.fixture
def truth(tmp_path):
    rows = ("S 1 0 200 DEL 1", "S 1 500 700 DUP 4", "S 1 1000 1100 DEL 0", "S X 100000 100050 DEL 1")
    return write(tmp_path / "truth.tsv", f"{HEADER} copy_number", *rows, "S 1 60 90 DUP 3")


@pytest.mark.parametrize(
    ("start", "end", "kind", "complete", "label"),
    [
        (0, 400, "DEL", True, ("DEL", 1)),
        (0, 500, "DEL", True, None),
        (500, 700, "DEL", True, ("DUP", 4)),
        (600, 1000, "DEL", True, ("NO-CALL", None)),
        (1500, 2000, "DUP", True, ("NO-CALL", None)),
        (1500, 2000, "DUP", False, None),
        (1500, 2001, "DUP", True, None),
        (2050, 2060, "DUP", True, None),
        (2100, 2200, "DUP", True, ("NO-CALL", None)),
        (2500, 2700, "DUP", False, ("NO-CALL", 2)),
    ],
)
def test_a_call_is_labelled_by_half_of_its_targets(kit, truth, start, end, kind, complete, label):
    events = [*read_truth([truth]), CnvCall("S", "1", 2500, 2600, "NO-CALL", 2)]
    judge = Truth(events, read_targets(kit), Regions([("1", 2000, 2100)]), complete)
    assert judge.label(CnvCall("S", "chr1", start, end, kind)) == label


def test_measures_before_and_after(tmp_path, kit, truth):
    results = write(
        tmp_path / "p.tsv",
        POLISHED,
        "S 1 0 150 DEL DEL 0.9 1 A 0 0.3",
        "S 1 500 700 DEL DUP 0.8 4 A 1 0.5",
        "S 1 1500 1600 DUP NO-CALL 0.1 2 B 3 0.5",
        "S X 100000 100050 DEL NO-CALL 0.4 2 B 1 0.7",
        "S 1 1000 1500 DEL DEL 0.9 1 B 1 0.5",
    )
    evaluation = evaluate_cnv([results], [truth], targets=kit)
    scores = {score[:3]: score for score in evaluation.scores}
    before, after = evaluation.scores[:2]
    assert before[2:11] == pytest.approx(("before", 4, 2, 0.5, 2 / 3, 0, 4, 0.5, 1.25))
    assert after[2:11] == ("after", 2, 2, 1, 1, 1, 4, 0.5, 0.25)
    assert after.spearman == pytest.approx(np.corrcoef([1, 4, 2.5, 2.5], [1.5, 4, 3, 1.5])[0, 1])
    assert after[12:] == pytest.approx((0.5, 1, 0.75, 0.25, 0.105))
    assert evaluation.not_judged == 1
    assert evaluation.confusion["before"] == {("DEL", "DEL"): 2, ("DUP", "DEL"): 1, ("NO-CALL", "DUP"): 1}
    assert [scores["region", "PAR", stage].recall for stage in ("before", "after")] == [1, 0]
    strata = [("chromosome", "chr1"), ("targets", "2"), ("size", "<1kb"), ("gc", "45-55%"), ("caller", "B")]
    assert [scores[*stratum, "before"].calls for stratum in strata] == [3, 2, 4, 2, 2]
    lines = cnv_report(evaluation).splitlines()
    assert lines[1].startswith("all\tall\tbefore\t4\t2\t0.5\t0.6667\t0\t4\t0.5\t1.25\t")
    assert "after\tDEL\t1\t0\t1" in lines


def test_a_callers_own_file_is_scored_as_discovery(tmp_path, kit, truth):
    calls = write(tmp_path / "S.bam_CNVs", "1 0 200 1 loss", "1 1000 1500 1 loss")
    evaluation = evaluate_cnv([calls], [truth], targets=kit)
    assert (list(evaluation.confusion), evaluation.scores[0].precision) == (["before"], 0.5)


def test_a_truth_of_genotyped_places_judges_only_those(tmp_path, kit):
    truth = write(tmp_path / "t.tsv", HEADER, "S 1 0 100 REF")
    calls = write(tmp_path / "c.tsv", HEADER, "S 1 0 100 DEL", "S 1 500 600 DEL")
    assert evaluate_cnv([calls], [truth], targets=kit).not_judged == 1
    assert evaluate_cnv([calls], [truth], targets=kit, complete=True).not_judged == 0


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("T 1 0 50 DEL DEL 1", "shares no sample"),
        ("S 7 0 50 DEL DEL 1", "no call lies on a target"),
        ("S 1 0 50 DEL DEL 90", "line 2: probability 90"),
    ],
)
def test_files_that_do_not_fit_are_refused(tmp_path, kit, truth, row, cause):
    with pytest.raises(InputError, match=cause):
        evaluate_cnv([write(tmp_path / "p.tsv", POLISHED, row)], [truth], targets=kit)


def test_a_polished_vcf_scores_as_its_table_does_and_gives_a_curve(tmp_path, kit, truth):
    seen = Evidence(2, 2, 2, 0.5, -5.0, 9, None)
    verdicts = [
        Verdict(CnvCall("S", "chr1", start, start + 150, "DEL"), call, probability, 1, seen)
        for start, call, probability in [
            (0, "DEL", 0.9), (0, "DEL", 0.9), (1500, "DEL", 0.7), (1000, "NO-CALL", 0.2), (2000, "DEL", None),
        ]
    ]  # fmt: skip
    evaluations = []
    for name in ("p.tsv", "p.vcf"):
        write_verdicts(tmp_path / name, verdicts, read_targets(kit), ["S"])
        evaluations.append(evaluate_cnv([tmp_path / name], [truth], targets=kit))
    assert cnv_report(evaluations[0]) == cnv_report(evaluations[1])
    assert evaluations[1].curve == [(np.inf, 1, 0, 0), (0.9, 3, 2, 1), (0.7, 4, 2, 1), (0.2, 5, 3, 2)]


@pytest.mark.parametrize("name", ["spiked_trios18_chr2_3", "spiked_trios18_chr5_6_7"])
def test_agrees_with_the_independent_scorer(shared_data, tmp_path, name):
    cohort, random = shared_data / "data/cnv/train" / name, np.random.default_rng(1)
    verdicts = [
        Verdict(
            call,
            str(random.choice([call.kind, "DEL", "DUP", "NO-CALL"])),
            random.random(),
            int(random.integers(5)),
            Evidence(1, 1, 2, 1, 0, 17, None),
        )
        for call in read_calls([cohort / "calls"])
    ]
    targets, polished = cohort / "counts.tsv.gz", tmp_path / "p.tsv"
    write_verdicts(polished, verdicts, read_targets(targets), [])
    command = [sys.executable, shared_data / "tools/score_cnv.py", cohort, polished, "--json"]
    expected = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    evaluation = evaluate_cnv(
        [polished], [cohort / "truth.tsv"], targets=targets, unknown=cohort / "unknown.bed"
    )
    before, after = evaluation.scores[:2]
    large = [s for s in evaluation.scores if (s.by, s.stage) == ("targets", "after")]
    large = [score for score in large if score.events and score.stratum not in ("1", "2")]
    ours = after._asdict() | {
        "true_before": before.true,
        "false_before": before.calls - before.true,
        "precision_before": before.precision,
        "recall_3_targets": np.average([s.recall for s in large], weights=[s.events for s in large]),
    }
    assert {key: ours[key] for key in expected} == pytest.approx(expected, abs=1e-4)


def test_scores_become_a_data_frame_of_numbers(tmp_path, kit, truth):
    evaluation = evaluate_cnv([write(tmp_path / "c.tsv", HEADER, "S 1 0 200 DEL")], [truth], targets=kit)
    frame = evaluation.to_pandas()
    assert len(frame) == len(evaluation.scores)
    assert frame.loc[0, ["stratum", "precision", "recall"]].tolist() == ["all", 1, 0.25]
    assert frame.brier.dtype == float


def test_an_untidy_truth_scores_as_a_tidy_one(tmp_path, kit, truth):
    header, *rows = truth.read_text().replace("\t", ";").splitlines()
    lines = ["Validated CNVs;;;;;", header.upper(), *rows[::-1], ";;;;;", rows[1], "S;chr1;0;200;DEL;"]
    untidy = tmp_path / "truth.csv.gz"
    untidy.write_bytes(gzip.compress("\r\n".join(lines).encode("utf-8-sig")))
    calls = write(tmp_path / "c.tsv", f"{HEADER} copy_number", "S 1 0 200 DEL 0", "S 1 1500 1600 DUP 3")
    assert evaluate_cnv([calls], [untidy], targets=kit) == evaluate_cnv([calls], [truth], targets=kit)


@pytest.mark.parametrize(("lines", "not_judged"), [((), 0), (("chrom start end", "chr1 1599 1700"), 1)])
def test_calls_in_unknown_places_are_not_judged(tmp_path, kit, truth, lines, not_judged):
    calls, unknown = write(tmp_path / "c.tsv", HEADER, "S 1 1500 1600 DUP"), write(tmp_path / "u.bed", *lines)
    assert evaluate_cnv([calls], [truth], targets=kit, unknown=unknown).not_judged == not_judged
