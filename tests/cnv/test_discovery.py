"""Finding CNVs with the bundled model, and merging them with callers' calls."""

import csv
from dataclasses import replace
from itertools import product

import numpy as np
import pysam
import pytest

import varhone
from tests.cnv.lab import FEMALE, MALE, Lab, X, Y
from tests.helpers import run_cli
from varhone.cnv import chain
from varhone.cnv.callers import read_calls
from varhone.cnv.calls import DEL, DUP, NO_CALL
from varhone.cnv.genes import read_genes
from varhone.models.file import CNV_MODEL
from varhone.synth.cohorts import write_calls


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


def called(lab, name="calls.tsv", samples=slice(None), **options):
    return varhone.call_cnv([lab.matrix(samples)], lab.folder / name, **options)


def events(lab, result, least=0.9):
    """Each as its sample, first row, size and copy number."""
    found = set()
    for verdict in result.verdicts:
        rows = lab.targets.under(*verdict.original[1:4])
        if verdict.probability > least:
            found.add(
                (
                    lab.cohort.samples.index(verdict.original.sample),
                    rows.start,
                    len(rows),
                    verdict.copy_number,
                )
            )
    return found


def deepen(lab, first, size):
    """Makes these targets, and one to each side, deep enough for exact bounds."""
    rows = slice(first - 1, first + size + 1)
    lab.targets.gc[rows] = 0.48
    shares = lab.depth.mean(1, keepdims=True) / lab.depth.mean() * (lab.depth[:, rows] > 0)
    lab.depth[:, rows] = np.random.default_rng(first).poisson(1500 * shares, (len(shares), size + 2))


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


def write_bed(lab, names):
    targets, path = lab.targets, lab.folder / "kit.bed"
    rows = (
        (targets.contig_of(i), targets.starts[i], targets.ends[i], names.get(i, "."))
        for i in range(len(targets))
    )
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return path


def test_the_chain_agrees_with_a_sum_over_every_path():
    residuals, variances = np.array([0.1, -0.8, 0, -0.5]), np.array([0.02, 0.03, np.inf, 0.05])
    links, shifts, states = np.array([0, 0.9, 0.5, 1]), chain.SHIFTS[2], len(chain.CHANGES)
    spreads = variances[[0, 1, 3], None] * chain._NOISE[2] + 0.008 * shifts**2
    fits = (1 + (residuals[[0, 1, 3], None] - shifts) ** 2 / spreads / 31) ** -16 / np.sqrt(spreads)
    fits, sums = np.insert(fits, 2, 1, axis=0), np.zeros((4, states))
    for path in product(range(states), repeat=4):
        weight = 1.0
        for row, state in enumerate(path):
            stays = (1 - chain._ENDS[path[row - 1]]) * links[row]
            weight *= fits[row, state] * (
                stays * (state == path[row - 1]) + (1 - stays) * chain._BEGINS[state]
            )
        sums[range(4), path] += weight
    found = chain.state_probabilities(residuals, variances, np.full(4, 2, np.int8), links)
    assert found == pytest.approx(sums / sums.sum(1, keepdims=True))


def test_one_exon_to_many_are_found_with_their_bounds_and_copies(lab):
    planted = {
        (2, 100, 1, 1),
        (3, 300, 1, 0),
        (4, 500, 3, 3),
        (5, 700, 12, 4),
        (6, 900, 40, 1),
        (7, 1100, 5, 0),
    }
    for sample, first, size, copies in planted:
        deepen(lab, first, size)
        lab.change(sample, first, copies / 2, size)
    result = called(lab)
    assert planted <= events(lab, result, 0.8)
    assert len(result.verdicts) < len(planted) + 8
    start, end = lab.targets.starts, lab.targets.ends
    bounds = next(v.breakpoints for v in result.verdicts if v.original.start == start[1100])
    assert bounds == (end[1099], start[1100], end[1104], start[1105])


def test_a_loss_of_both_copies_within_a_loss_of_one_is_told_apart(lab):
    deepen(lab, 100, 24)
    lab.change(2, 100, 0.5, 24)
    lab.change(2, 110, 0, 3)
    found = {event for event in events(lab, called(lab)) if event[0] == 2}
    assert found == {(2, 100, 10, 1), (2, 110, 3, 0), (2, 113, 11, 1)}


def test_a_trisomy_is_one_call_across_blocks_and_is_no_one_elses_loss(tmp_path):
    lab = Lab(tmp_path, 8, {"1": 3700, "21": 900, "22": 900})
    lab.change(4, 3700, 1.5, 900)
    lab.change(5, 4600, 1.15, 900)
    result = called(lab)
    assert {event for event in events(lab, result) if event[0] != 5} == {(4, 3700, 900, 3)}
    assert [each.aneuploidy for each in result.quality] == [None] * 4 + ["21:3.0", "22:2.3", None, None]


def test_x_and_y_are_called_against_each_sexs_copies(lab):
    for first in (X + 200, X + 250, X + 300, Y + 100):
        deepen(lab, first, 8)
        lab.depth[1::2, first - 1 : first + 9] //= 2
    lab.change(MALE, X + 200, 0)
    lab.change(MALE, X + 250, 2)
    lab.change(FEMALE, X + 300, 0.5)
    lab.change(MALE, Y + 100, 0)
    result = called(lab)
    assert events(lab, result) == {
        (1, X + 200, 8, 0),
        (1, X + 250, 8, 2),
        (0, X + 300, 8, 1),
        (1, Y + 100, 8, 0),
    }
    assert [each.sex for each in result.quality] == ["female", "male"] * 10


@pytest.mark.parametrize("copies", [[1] * 10 + [0] * 4, [1] * 13, [0] * 11 + [1] * 7, [3] * 13])
def test_the_two_copy_level_is_found_when_most_samples_are_carriers(lab, copies):
    for sample, number in enumerate(copies):
        lab.change(sample, 100, number / 2)
    each = events(lab, called(lab), 0.5)
    found = {(sample, number) for sample, first, size, number in each if first <= 104 < first + size}
    assert found == set(enumerate(copies))


def test_against_a_panel_a_sample_is_called_alike_alone_and_in_a_batch(lab):
    lab.change(0, 100, 0.5)
    varhone.cnv_panel([lab.matrix(slice(3, None))], panel := lab.folder / "kit.panel")
    alone, batch = (called(lab, samples=slice(size), panel=panel) for size in (1, 3))
    assert [(v.call, v.copy_number) for v in alone.verdicts if v.probability > 0.9] == [(DEL, 1)]
    assert alone.verdicts == batch.verdicts[: len(alone.verdicts)]
    assert alone.quality[0] == batch.quality[0]


def test_what_could_not_be_seen_is_told_and_threads_change_nothing(tmp_path):
    lab = Lab(tmp_path, 12, {"1": 4500, "X": 400, "Y": 100})
    generator = np.random.default_rng(0)
    deepen(lab, 400, 1)
    lab.change(2, 4090, 0.5, 12)
    lab.depth[:, 200] = 0
    lab.depth[:, 300] = generator.poisson(12, 12)
    lab.depth[6] *= generator.lognormal(0, 0.3, 5000)
    lab.depth[7] = 0
    bed, outputs = write_bed(lab, {300: "ABC_exon4"}), []
    for threads in (1, 3):
        names = [tmp_path / f"{threads}{name}" for name in (".vcf", ".tsv", ".bed")]
        options = "-o", names[0], "--quality", names[1], "--blind-spots", names[2], "--threads", threads
        told = run_cli("cnv", "call", "--depth", lab.matrix(), "--targets", bed, *options, check=True).stderr
        outputs.append([name.read_text() for name in names])
    assert outputs[0] == outputs[1]
    assert "S008 has too little depth" in told
    assert [row["status"] for row in rows_of(names[1])] == ["ok"] * 6 + ["noisy", "failed"] + ["ok"] * 4
    rows = [line.split("\t") for line in outputs[0][2].splitlines()]
    blind = {
        lab.targets.under(row[0], int(row[1]), int(row[2])).start: row[4:] for row in rows if row[3] == "S001"
    }
    assert (blind[200], blind[300]) == (["NO_DEPTH", "NA"], ["DEL,DUP", "ABC:4"])
    assert 400 not in blind
    assert max(blind) < 4950  # past the PAR, she has no Y to miss anything on
    assert sum(row[3] == "S008" for row in rows) >= 4900
    assert (
        sum(call.sample == "S003" and call.end - call.start > 20_000 for call in read_calls(names[:1])) == 1
    )


def test_calls_list_their_genes_and_the_table_is_polishings(lab):
    deepen(lab, 100, 5)
    lab.change(2, 100, 0, 5)
    names = {99: "=A x_exon9", 100: "=A x_exon8", 101: "=A x_exon7", 103: "B", 104: "B", 105: "B"}
    bed = write_bed(lab, names)
    found = next(row for row in rows_of(called(lab, targets=bed).output) if row["genes"] != "NA")
    assert (found["genes"], found["exons"]) == ("'=A x,B", "'=A x:7-8,B:targets1-2/3")
    polished = rows_of(lab.polish(lab.call(2, 100, DEL, 5), targets=bed).output)[0]
    assert polished["exons"] == found["exons"]
    assert set(polished) - set(found) == {"caller_call"}
    starts, ends = lab.targets.starts, lab.targets.ends
    with pysam.VariantFile(called(lab, "calls.vcf.gz", targets=bed).output) as vcf:
        info = next(record.info for record in vcf if "GENES" in record.info)
        assert info["GENES"] == ("%3DA%20x", "B")
        assert (info["CIPOS"], info["CIEND"]) == ((ends[99] - starts[100], 0), (0, starts[105] - ends[104]))


@pytest.mark.parametrize(
    ("name", "exons"),
    [
        ("HLA-A", "HLA-A:targets1/1"),
        ("EXO1,EXT2", "EXO1:targets1/1,EXT2:targets1/1"),
        ("BRCA1|NM_007294.3|Exon 12", "BRCA1:12"),
        ("BRCA1_NM_007294_ex2", "BRCA1:2"),
        ("BRCA1,exon_3", "BRCA1:3"),
        ("ref|TP53,ref|NM_000546,ens|ENST00000269305,ccds|CCDS11118", "TP53:targets1/1"),
        ("gene_symbol=TP53;ensembl_gene_id=ENSG00000141510", "TP53:targets1/1"),
        ("chr1:10-20", None),
        ("0.48", None),
    ],
)
def test_target_names(tmp_path, name, exons):
    (bed := tmp_path / "kit.bed").write_text(f"chr1\t10\t20\t{name}\t0\t+\n")
    genes = read_genes(bed)
    assert (genes and genes.under("1", 0, 50)[1]) == exons


def test_callers_are_merged_and_our_discoveries_added(lab):
    for first in (100, 300):
        deepen(lab, first, 8)
        lab.change(2, first, 0.5)
    false = lab.call(2, 600, DUP)
    files = [
        write_calls(lab.folder / "a.tsv", [lab.call(2, 100, DEL), false, lab.call(3, 100, DEL)]),
        write_calls(lab.folder / "b.tsv", [lab.call(2, 102, DEL, 7), lab.call(2, 100, DEL, 2), false]),
    ]

    def merged(**options):
        result = varhone.polish_cnv(files, [lab.matrix()], lab.folder / "merged.vcf", **options)
        sure = (v for v in result.verdicts if v.original.caller != "varhone" or v.probability > 0.9)
        return {(v.original[:4], v.call, v.original.caller) for v in sure}

    rejected = {(false[:4], NO_CALL, "a.tsv,b.tsv"), (lab.call(3, 100, DEL)[:4], NO_CALL, "a.tsv")}
    assert merged(merge=True) == rejected | {(lab.call(2, 100, DEL)[:4], DEL, "a.tsv,b.tsv")}
    assert merged(discover=True) == rejected | {
        (lab.call(2, 100, DEL)[:4], DEL, "a.tsv,b.tsv,varhone"),
        (lab.call(2, 300, DEL)[:4], DEL, "varhone"),
    }
    with pysam.VariantFile(lab.folder / "merged.vcf") as vcf:
        assert ("a.tsv", "b.tsv", "varhone") in [record.info["SOURCES"] for record in vcf]


def test_refusals(lab):
    model = varhone.load_model(CNV_MODEL)
    replace(model, graphs={"network": model.graphs["network"]}).save(polisher := lab.folder / "old.model")
    for cause, options in {
        "too few to find CNVs": {"samples": slice(2)},
        "can polish calls, but not find them": {"model": polisher},
        "end it with .tsv, .vcf, .vcf.gz or .bed": {"name": "calls.txt"},
        "named for two outputs": {"quality": lab.folder / "calls.tsv"},
        "is also an input": {"quality": lab.folder / "depth.tsv"},
        "'tpu' is unknown": {"device": "tpu"},
    }.items():
        with pytest.raises(varhone.InputError, match=cause):
            called(lab, **options)
    assert not (lab.folder / "calls.tsv").exists()
