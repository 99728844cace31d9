"""Polishing as a DECoNT user would: their weights, their folder of depth, their table."""

import json
import math

import numpy as np
import pysam
import pytest

import varhone
from tests.cnv.keras_files import twin, write_decont
from tests.helpers import run_cli
from varhone.cnv import decont
from varhone.cnv.calls import DEL, DUP, NO_CALL, CnvCall
from varhone.cnv.depth_files import load_depth
from varhone.errors import InputError
from varhone.models.inference import Graph, as_columns, softmax

THEIR_CLASSES = (NO_CALL, DUP, DEL)
COUNTS = np.random.default_rng(0).poisson(np.random.default_rng(1).choice([1, 1, 1, 200], 900))
HEADER = "Sample Name\tChromosome\tCNV Start Index\tCNV End Index\t{} Prediction\tDECoNT Polished Prediction"


class User:
    def __init__(self, folder):
        self.folder, self.depths, self.model = folder, folder / "depths", None
        self.depths.mkdir()

    def bring_model(self, **shape):
        self.weights, self.model = write_decont(self.folder / "x.h5", **shape), self.folder / "x.model"
        varhone.import_model(self.folder / "x.h5", self.model)

    def write_depth(self, name="S_1.a", inside="S_1.a", width=1000, **contigs):
        rows = (
            f"{contig}\t{width * i}\t{width * (i + 1)}\t{count}\t{count / 13:.3f}\t{inside}\n"
            for contig, counts in (contigs or {"chr1": COUNTS}).items()
            for i, count in enumerate(counts)
        )
        header = "# chrom\tchromStart\tchromEnd\treadCount\tmeanCoverage\tsampleName\n"
        (self.depths / f"{name}.read_depths.txt").write_text(header + "".join(rows))

    def xhmm(self, *calls, sample="S_1.a"):
        rows = (f"{sample}\t{call.replace(' ', chr(9))}\n" for call in calls)
        (self.folder / "calls.xcnv").write_text("SAMPLE\tCNV\tINTERVAL\n" + "".join(rows))
        return self.folder / "calls.xcnv"

    def freec(self, *calls):
        (self.folder / "S_1.a.bam_CNVs").write_text("\n".join(calls).replace(" ", "\t"))
        return self.folder / "S_1.a.bam_CNVs"

    def polish(self, calls, output="polished.tsv", **options):
        output = self.folder / output
        return varhone.polish_cnv([calls], [self.depths], output, model=self.model, **options).verdicts

    def expected(self, counts, kind, **options):
        logits = twin(self.weights, counts, [kind == DEL, kind == DUP], **options)
        chances = dict(zip(THEIR_CLASSES, softmax(logits[None])[0], strict=True))
        best = max(chances, key=chances.get)
        return best, pytest.approx(chances[kind if best == NO_CALL else best], abs=1e-4)


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


@pytest.mark.parametrize("name", ["categorical_flat", "categorical_nested", "copy_number"])
def test_the_fixtures_give_the_outputs_of_keras(shared_data, tmp_path, name):
    fixtures = shared_data / "specs/decont-fixtures"
    model = varhone.import_model(fixtures / f"{name}.h5", tmp_path / "x.model")
    graph, steps = Graph(model.graphs["network"], 1), int(model.thresholds["steps"])
    cases = json.loads((fixtures / f"{name.removesuffix('_flat').removesuffix('_nested')}.json").read_text())
    for case in cases["cases"]:
        call = CnvCall("S", "1", 0, 1, case.get("call"), case.get("copy_number"))
        inputs = decont.network_inputs(model.layout, steps, np.array(case["read_counts"], np.float32), call)
        outputs = graph(as_columns([inputs]))
        if "raw_output" in case:
            assert outputs["copy_number"][0] == pytest.approx(case["raw_output"], abs=1e-4)
        else:
            assert softmax(outputs["classes"])[0, [0, 2, 1]] == pytest.approx(case["probabilities"], abs=1e-4)


def test_each_call_is_judged_on_the_read_counts_of_its_whole_windows(user, caplog):
    user.bring_model(steps=64)
    user.write_depth()
    seen = {
        "DEL chr1:10000-14000": COUNTS[10:13],
        "DUP chr1:10001-14001": COUNTS[11:14],
        "DEL chr1:30500-32500": COUNTS[31:32],
        "DUP chr1:20100-20900": [0],
        "DEL 1:100000-400001": COUNTS[336:400],
        "DUP chr1:890000-2000000": COUNTS[890:],
    }
    *verdicts, beyond = user.polish(user.xhmm(*seen, "DUP chr1:3000000-3005000"))
    assert [verdict[1:3] for verdict in verdicts] == [user.expected(seen[call], call[:3]) for call in seen]
    assert beyond[1:3] == (DUP, None)
    assert "1 calls hold no whole window" in caplog.text


def test_logistic_gates_are_kept(user):
    user.bring_model(gate="sigmoid", units=4)
    user.write_depth()
    [verdict] = user.polish(user.xhmm("DEL chr1:1000-9001"))
    assert verdict[1:3] == user.expected(COUNTS[1:9], DEL, gate=lambda z: 1 / (1 + np.exp(-z)))


def test_the_likeliest_class_wins_unless_a_probability_is_asked_for(user):
    user.bring_model(units=2, hidden=3)
    user.write_depth()
    calls = user.xhmm(*(f"DEL chr1:{start}000-{start + 3}001" for start in range(1, 60)))
    verdicts = user.polish(calls)
    assert [v[1:3] for v in verdicts] == [user.expected(COUNTS[s : s + 3], DEL) for s in range(1, 60)]
    assert {verdict.call for verdict in verdicts} != {NO_CALL}
    assert {verdict.call for verdict in user.polish(calls, min_probability=1)} == {NO_CALL}


def test_copy_numbers_come_from_averaged_windows_and_round_to_the_nearest(user):
    user.bring_model(outputs=1, steps=1920, units=4, hidden=3)
    user.write_depth()
    calls = user.freec(*(f"1 5000 135001 {copies} gain" for copies in range(3, 12)))
    steps = [(COUNTS[5:35].sum() - 70) / 100, COUNTS[35:135].mean()]
    raw = [max(twin(user.weights, steps, [copies])[0], 0) for copies in range(3, 12)]
    assert list(map(round, raw)) != list(map(math.ceil, raw))
    verdicts = user.polish(calls, "polished.txt")
    assert [verdict.copy_number for verdict in verdicts] == list(map(round, raw))
    assert [verdict.call for verdict in verdicts] == [(NO_CALL, DUP, DEL)[np.sign(round(r) - 2)] for r in raw]
    lines = (user.folder / "polished.txt").read_text().splitlines()
    assert lines[:2] == [HEADER.format("Control-FREEC"), f"S_1.a\tchr1\t5000\t135001\t3\t[{round(raw[0])}.]"]
    user.polish(calls, "polished.vcf")
    record = next(pysam.VariantFile(user.folder / "polished.vcf"))
    assert (record.qual, record.info["CN"]) == (None, round(raw[0]))
    assert "NotAssessable" not in record.filter


def test_the_copy_number_model_refuses_what_it_cannot_use(user):
    user.bring_model(outputs=1, units=2)
    user.write_depth()
    with pytest.raises(InputError, match="line 2: has no copy number"):
        user.polish(user.xhmm("DEL chr1:1000-9001"))
    with pytest.raises(InputError, match="not probabilities"):
        user.polish(user.freec("1 5000 9000 3 gain"), min_probability=0.9)


@pytest.mark.parametrize("fault", ["width", "means", "targets"])
def test_other_depth_than_counts_by_kilobase_is_refused(user, fault):
    user.bring_model(units=2)
    user.write_depth(width=500 if fault == "width" else 1000)
    (kit := user.folder / "kit.bed").write_text("chr1\t2000\t2200\nchr1\t4000\t4300\n")
    if fault == "means":
        user.depths = user.folder / "S_1.a.regions.bed"
        user.depths.write_text("".join(f"chr1\t{i}000\t{i + 1}000\t1.50\n" for i in range(1, 20)))
    with pytest.raises(InputError, match="does not give read counts in windows of 1000"):
        user.polish(user.xhmm("DEL chr1:1000-9001"), targets=kit if fault == "targets" else None)


def test_a_bam_is_counted_in_windows(user, person):
    user.bring_model(units=4)
    user.depths = person
    cohort = varhone.cnv_depth([person], user.folder / "m.tsv", window=1000, min_mapq=1)
    [verdict] = user.polish(user.xhmm("DEL one:2000-9001", sample=cohort.samples[0]))
    assert verdict[1:3] == user.expected(cohort.depth[0, 2:9], DEL)


def test_a_file_names_its_sample_unless_the_calls_use_the_name_inside(user):
    user.write_depth("A", inside="lib1")
    user.write_depth("B.2", inside="same")
    user.write_depth("C", inside="same")
    assert load_depth([user.depths]).samples == ["A", "B.2", "C"]
    for name in ("A", "lib1", "B.2"):
        assert user.polish(user.xhmm("DEL chr1:1000-9001", sample=name))[0].original.sample == name
    with pytest.raises(InputError, match="'same' has no depth"):
        user.polish(user.xhmm("DEL chr1:1000-9001", sample="same"))


def test_a_file_may_be_named_after_its_bam_and_give_only_counts(user):
    (user.depths / "HG1.wes.bam_read_depths.txt").write_text(
        "# chrom\tchromStart\tchromEnd\treadCount\tmeanCoverage\tsampleName\nchr1\t0\t1000\t7\t0\tlib\n"
    )
    cohort = load_depth([user.depths])
    assert (cohort.samples, cohort.measure, cohort.depth.tolist()) == (["HG1.wes"], "reads", [[7]])
    assert cohort.renamed_for({"HG1"}).samples == ["HG1"]


def test_files_may_list_different_windows_of_one_grid(user):
    user.write_depth("A", chr1=[1, 2], chrY=[3])
    user.write_depth("B", chr1=[4, 5, 6])
    depth = load_depth([user.depths], window_counts=True).depth
    np.testing.assert_array_equal(depth, [[1, 2, np.nan, 3], [4, 5, 6, np.nan]])
    user.write_depth("C", width=500)
    with pytest.raises(InputError, match="other targets"):
        load_depth([user.depths])


def test_the_bundled_model_reads_the_folder_and_writes_the_table(user):
    generator = np.random.default_rng(2)
    typical = np.where(generator.random(6000) < 0.15, generator.uniform(100, 500, 6000), 0.2)
    for name in ("S_1.a", *"BCDEF"):
        lost = (name == "S_1.a") * (np.arange(6000) // 100 == 3)
        user.write_depth(name, name, chr1=generator.poisson(typical * (1 - lost / 2)))
    user.polish(user.xhmm("DEL chr1:300001-400000", "DUP 1:700001-800000"), "types.txt")
    assert (user.folder / "types.txt").read_text().splitlines() == [
        HEADER.format("XHMM"),
        "S_1.a\tchr1\t300001\t400000\tDEL\tDEL",
        "S_1.a\tchr1\t700001\t800000\tDUP\tNO-CALL",
    ]
    assert varhone.cnv_panel([user.depths], user.folder / "kit.panel") == 6
    calls = user.freec("1 300000 400000 0 loss", "1 700000 800000 3 gain")
    verdicts = user.polish(calls, "copies.txt", panel=user.folder / "kit.panel")
    assert verdicts[0].evidence.targets == (typical[300:400] > 1).sum()
    assert (user.folder / "copies.txt").read_text().splitlines() == [
        HEADER.format("Control-FREEC"),
        "S_1.a\tchr1\t300000\t400000\t0\t[1.]",
        "S_1.a\tchr1\t700000\t800000\t3\t[2.]",
    ]


def test_the_commands_chain(user):
    user.weights = write_decont(user.folder / "weights", units=4)
    user.write_depth()
    run_cli("models", "import", "weights", "-o", "x.model", cwd=user.folder, check=True)
    arguments = user.xhmm("DEL chr1:1000-9001"), "--depth", "depths", "--model", "x.model", "-o", "p.txt"
    run_cli("cnv", "polish", *arguments, cwd=user.folder, check=True)
    assert (user.folder / "p.txt").read_text().split()[-1] == user.expected(COUNTS[1:9], DEL)[0]
