"""Calling with an imported NeuSomatic checkpoint."""

import csv
import math

import numpy as np
import pytest

import varhone
from tests.caller_files import write_calls, write_table
from tests.helpers import Scene, record_lines
from tests.test_importing import checkpoint, saved
from varhone.errors import InputError
from varhone.genome.reference import Reference
from varhone.genome.variants import Variant, normalise, read_variants
from varhone.models.inference import softmax
from varhone.somatic.ensemble.somaticseq import COLUMNS
from varhone.somatic.features.layout import matrix_input
from varhone.somatic.imported.decoding import Picture
from varhone.somatic.imported.model import ImportedModel
from varhone.somatic.scanning import windows
from varhone.somatic.scanning.candidates import as_variants
from varhone.synth.long_simulate import simulate_long_sample

AT = 1500


@pytest.fixture(scope="module")
def fixtures(shared_data):
    return shared_data / "specs/neusomatic-fixtures"


@pytest.fixture(scope="module")
def stand_alone(fixtures, tmp_path_factory):
    output = tmp_path_factory.mktemp("imported") / "x.model"
    varhone.import_model(fixtures / "random_checkpoint.pth", output)
    return output


@pytest.fixture(scope="module")
def ensemble(tmp_path_factory):
    folder = tmp_path_factory.mktemp("imported")
    varhone.import_model(saved(folder, checkpoint(119, coverage_thr=300)), folder / "x.model")
    return folder / "x.model"


@pytest.fixture
def tensors(monkeypatch):
    """By allele, what calling has given the network."""
    seen, original = {}, ImportedModel.tensors

    def spy(model, window, candidates, *rest):
        given = original(model, window, candidates, *rest)
        seen.update(zip(as_variants(candidates, window), given, strict=True))
        return given

    monkeypatch.setattr(ImportedModel, "tensors", spy)
    return seen


def rows_of(table):
    with table.open() as lines:
        rows = list(csv.reader(lines, delimiter="\t"))[1:]
    return [(Variant(contig, int(pos) - 1, ref, alt), rest) for contig, pos, ref, alt, *rest in rows]


def call(folder, output, **options):
    files = [folder / name for name in ("tumor.bam", "normal.bam", "ref.fa")]
    return varhone.call_somatic(*files, output / "x.vcf", regions=folder / "regions.bed", **options).output


def test_calling_gives_the_network_the_tools_tensors(fixtures, stand_alone, tensors, tmp_path):
    call(fixtures / "real", tmp_path, model=stand_alone, sieve=False)
    theirs = zip(
        rows_of(fixtures / "real/candidates.tsv"), np.load(fixtures / "real/tensors.npz")["x"], strict=True
    )
    assert [allele for (allele, _), x in theirs if not np.array_equal(tensors.get(allele), x)] == []


def test_a_checkpoints_settings_shape_its_tensors(fixtures):
    theirs = np.load(fixtures / "real/tensors.npz")
    ours = matrix_input(theirs["bytes"], theirs["centre"], theirs["coverage"], 100, by_counts=True)
    np.testing.assert_allclose(ours, theirs["x_normalized_thr100"], atol=1e-6)


@pytest.mark.parametrize("name", ["real", "edge"])
def test_heads_are_decoded_as_the_tool_decodes_them(fixtures, name):
    drawn, best = dict(np.load(fixtures / name / "tensors.npz")), {}
    genome = "".join((fixtures / name / "ref.fa").read_text().upper().splitlines()[1:])
    for row, (candidate, outputs) in enumerate(rows_of(fixtures / name / "random_outputs.tsv")):
        raw = np.array([outputs], float)
        types, lengths = (softmax(logits)[0].round(4) for logits in (raw[:, :4], raw[:, 5:]))
        record = Picture(candidate, drawn["bytes"][row], int(drawn["centre"][row])).record(
            types, raw[0, 4], lengths
        )
        if record and genome[record[0].position : record[0].stop] == record[0].ref:
            best[record[0]] = max(best.get(record[0], 0), record[1])
    theirs = {allele: float(score) for allele, (score, _) in rows_of(fixtures / name / "random_records.tsv")}
    assert best == pytest.approx(theirs, abs=2e-4)


def test_records_have_the_tools_scores_however_the_work_is_cut(fixtures, stand_alone, tmp_path, monkeypatch):
    options = {"model": stand_alone, "sieve": False, "min_qual": 0}
    output = call(fixtures / "real", tmp_path, threads=1, **options)
    genome, ours, theirs = Reference(fixtures / "real/ref.fa"), {}, {}
    for allele, fields in read_variants(output, genome):
        if len(fields[3]) == 1 or allele.is_indel:  # an MNV's score is its bases' mean
            ours[allele] = 1 - 10 ** (-float(fields[5]) / 10)
    for allele, (score, _) in rows_of(fixtures / "real/random_records.tsv"):
        for part in normalise(allele, genome):
            theirs[part] = max(theirs.get(part, 0), float(score))
    # Random weights mostly give alleles that no read shows, and those get no record.
    common = [allele for allele in ours if allele in theirs]
    assert len(common) >= 20
    assert [ours[each] for each in common] == pytest.approx([theirs[each] for each in common], abs=1e-3)
    whole = record_lines(output)
    monkeypatch.setattr(windows, "WINDOW_BYTES", 1 << 14)
    assert record_lines(call(fixtures / "real", tmp_path, threads=2, **options)) == whole


def test_the_sieve_spares_the_network(fixtures, stand_alone, tensors, tmp_path):
    call(fixtures / "real", tmp_path, model=stand_alone)
    assert 0 < len(tensors) < 60


def test_a_table_gives_the_tools_channels(fixtures, ensemble, tensors, tmp_path):
    call(fixtures / "real", tmp_path, model=ensemble, sieve=False, calls=[fixtures / "real/ensemble.tsv"])
    for allele, channels in rows_of(fixtures / "real/ensemble_channels.tsv"):
        np.testing.assert_allclose(
            tensors[allele][26:, 3, 7], np.float32(channels), atol=1.01e-4, err_msg=str(allele)
        )


def test_without_a_table_the_channels_come_from_the_reads_and_the_callers(ensemble, tensors, tmp_path):
    scene = Scene(tmp_path).background(AT, tumor=20, normal=40)
    allele, other = (Variant("c", at, scene.sequence[at], scene.other(at)) for at in (AT, AT + 5))
    snvs = [(AT, allele.alt), (AT + 5, other.alt)]
    scene.cover("tumor", AT, 8, snvs=snvs).cover("tumor", AT, 1, snvs=snvs, both_mates=True)
    scene.cover("tumor", AT + 2, 4, deleted=3)
    site = f"c {AT + 1} {allele.ref} {allele.alt}"
    files = [
        write_calls(tmp_path / "s.vcf", "Strelka2 SNVs", f"{site} . PASS QSS=50;TQSS=1;SomaticEVS=10"),
        write_calls(tmp_path / "m.vcf", "MuSE", f"{site} . Tier2 . GT:SS 0/1:2 0/0:."),
    ]
    scene.call(model=ensemble, calls=files, sieve=False)
    assert not tensors[other][26:].any()
    fisher = math.comb(34, 10) / math.comb(74, 10)
    expected = {"if_Strelka": 1, "Strelka_Score": 10 / 40, "Strelka_QSS": 50 / 200, "MuSE_Tier": 0.8}
    expected |= {"if_VarDict": 0, "T_DP": 0.34, "N_DP": 0.4, "T_ALT_FOR": 0.05, "T_ALT_REV": 0.05}
    expected |= {
        "tBAM_ALT_MQ": 60 / 70,
        "tBAM_ALT_BQ": 37 / 41,
        "nBAM_ALT_MQ": 0,
        "tBAM_REF_Concordant": 0.24,
    }
    expected |= {"tBAM_REF_InDel_3bp": 0.04, "tBAM_REF_InDel_2bp": 0, "tBAM_StrandBias_FET": 1}
    expected |= {"tBAM_Z_Ranksums_MQ": 0.5, "Consistent_Mates": 0.01, "InDel_Length": 0.5, "SOR": 0}
    expected |= {"VarScan2_Score": -10 * math.log10(fisher) / 60}

    def channels():
        return {name: tensors[allele][26 + COLUMNS.index(name), 0, 0] for name in expected}

    assert channels() == pytest.approx(expected, abs=3e-4)
    # A table's columns come first; those that it lacks are still computed.
    table = write_table(tmp_path / "t.tsv", (("c", AT + 1, *allele[2:]), {"if_VarDict": 0.5, "T_DP": 7}))
    scene.call(model=ensemble, calls=[*files, table], sieve=False)
    assert channels() == pytest.approx(expected | {"if_VarDict": 0.5, "T_DP": 0.07}, abs=3e-4)


def test_each_layout_takes_only_its_own_inputs(pair, ensemble, tmp_path):
    with pytest.raises(InputError, match="is an ensemble model"):
        varhone.call_somatic(*pair.files[:3], tmp_path / "x.vcf", model=ensemble)
    varhone.import_model(saved(tmp_path, checkpoint()), tmp_path / "x.model")
    files = [write_calls(tmp_path / "a.vcf", "generic")]
    with pytest.raises(InputError, match="is a stand-alone model"):
        varhone.call_somatic(*pair.files[:3], tmp_path / "x.vcf", model=tmp_path / "x.model", calls=files)


def test_long_reads_take_a_checkpoint_but_no_other_callers(reference, tensors, tmp_path):
    sample = simulate_long_sample(reference, tmp_path / "hifi.bam", platform="hifi", depth=40, seed=1)
    files = varhone.spike(
        sample, reference, tmp_path / "pair", planting=varhone.Planting(min_fraction=0.3)
    ).files
    varhone.import_model(saved(tmp_path, checkpoint()), tmp_path / "x.model")
    varhone.call_somatic(*files[:3], tmp_path / "x.vcf", model=tmp_path / "x.model")
    snvs = {allele for allele, _ in read_variants(files[3], Reference(reference)) if not allele.is_indel}
    assert len(snvs & tensors.keys()) > 0.9 * len(snvs)
    with pytest.raises(InputError, match="only taken with short reads"):
        varhone.call_somatic(*files[:3], tmp_path / "x.vcf", calls=[files[3]])
