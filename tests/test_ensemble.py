"""Calling and training with other callers' files."""

import shutil

import numpy as np
import pysam
import pytest

import varhone
from tests.caller_files import write_calls
from tests.helpers import Scene, record_lines, records, run_cli
from varhone.errors import InputError
from varhone.models.file import ENSEMBLE_MODEL, SHORT_READ_MODEL
from varhone.somatic.ensemble import head
from varhone.somatic.ensemble.dialects import GENERIC, MUTECT2, NOT_RUN, PASSED, SILENT, STRELKA2
from varhone.somatic.ensemble.opinions import OPINION
from varhone.somatic.scanning import windows

AT = 1500


def agreed(vcf):
    """By POS, REF and ALT: the callers named."""
    with pysam.VariantFile(vcf) as file:
        return {(each.pos, each.ref, each.alts[0]): each.info.get("CALLERS", ()) for each in file}


def snv(scene, at=AT):
    return at + 1, scene.sequence[at], scene.other(at)


def calls_of(scene, name, *alleles, caller="generic", rest=". PASS ."):
    lines = (f"c {pos} {ref} {alt} {rest}" for pos, ref, alt in alleles)
    return write_calls(scene.folder / name, caller, *lines)


def with_snvs(folder, count, *places):
    scene = Scene(folder).background(AT)
    return scene.cover("tumor", AT, count, snvs=[(at, scene.other(at)) for at in places])


def test_the_bundled_ensemble_is_the_short_read_model_and_a_head():
    ensemble, alone = varhone.load_model(ENSEMBLE_MODEL), varhone.load_model(SHORT_READ_MODEL)
    assert alone.graphs.items() < ensemble.graphs.items(), "run bundled_ensemble again"
    assert alone.thresholds.items() < ensemble.thresholds.items()


def test_the_head_adds_nothing_without_a_caller_and_takes_mutect2_as_generic():
    gain = head.Head(varhone.load_model(ENSEMBLE_MODEL))
    opinions = np.zeros((3, 1), OPINION)
    opinions["verdict"][:, 0] = NOT_RUN, SILENT, PASSED
    context = np.float32([[0, -3, 5, 0]] * 3)
    assert gain(opinions, [MUTECT2], context).tolist() == gain(opinions, [GENERIC], context).tolist()
    opinions["scores"][2] = 15
    not_run, silent, passed = gain(opinions, [STRELKA2], context)
    assert silent < not_run == 0 < passed


def test_a_caller_that_was_not_run_differs_from_a_silent_one(tmp_path):
    scene = with_snvs(tmp_path, 4, AT)
    [alone] = scene.call(min_qual=0)
    assert scene.call(min_qual=0, calls=[calls_of(scene, "i.vcf", caller="Strelka2 indels")]) == [alone]
    [silent] = scene.call(min_qual=0, calls=calls_of(scene, "s.vcf", caller="Strelka2 SNVs"))
    passing = calls_of(scene, "s.vcf", snv(scene), caller="Strelka2 SNVs", rest=". PASS SomaticEVS=15")
    [passed] = scene.call(min_qual=0, calls=[passing])
    assert silent.qual < alone.qual < passed.qual


def test_their_alleles_bypass_the_rules_and_the_sieve(tmp_path):
    scene = with_snvs(tmp_path, 12, AT)
    rules = varhone.CandidateRules(snv_min_fraction=1, snv_min_reads=99)
    assert scene.passing(rules=rules) == []
    assert scene.passing(rules=rules, calls=[calls_of(scene, "a.vcf", snv(scene))]) == [snv(scene)]
    label = calls_of(scene, "a.vcf", snv(scene), caller="VarScan2", rest=". PASS SS=1")
    assert scene.call(rules=rules, calls=[label], min_qual=0) == []


def test_alleles_that_no_read_shows_are_answered_and_fail(tmp_path):
    scene = Scene(tmp_path).background(AT)
    bases = scene.sequence
    covered = [snv(scene), (AT + 11, bases[AT + 10], bases[AT + 10] + scene.other(AT + 10) * 2)]
    covered += [(AT + 31, bases[AT + 30 : AT + 34], scene.other(AT + 30) + scene.other(AT + 33))]
    out_of_reach = [snv(scene, 5), snv(scene, 2990), (AT + 1, bases[AT : AT + 900], bases[AT])]
    found = scene.call(calls=[calls_of(scene, "a.vcf", *covered, *out_of_reach)])
    assert [(each.pos, each.ref, each.alt) for each in found] == covered
    assert {each.filter for each in found} == {"LowQual;FewReads"}


def test_another_pairs_file_is_warned_of(tmp_path, caplog):
    scene = with_snvs(tmp_path, 12, AT)
    strangers = [snv(scene, at) for at in range(AT - 60, AT, 3)]
    scene.call(calls=[calls_of(scene, "own.vcf", snv(scene)), calls_of(scene, "stranger.vcf", *strangers)])
    assert "calls of stranger" in caplog.text and "calls of own" not in caplog.text


def test_an_mnv_names_the_callers_of_all_its_bases_as_text(tmp_path):
    scene = with_snvs(tmp_path, 12, AT, AT + 1)
    mnv = AT + 1, scene.sequence[AT : AT + 2], scene.other(AT) + scene.other(AT + 1)
    files = [calls_of(scene, 'a "b";c=d,e\n.vcf', mnv), calls_of(scene, "half.vcf", snv(scene))]
    files += [calls_of(scene, "apart.vcf", snv(scene), snv(scene, AT + 1))]
    assert scene.passing(calls=[*files, calls_of(scene, "no.vcf", mnv, rest=". weak .")]) == [mnv]
    assert agreed(tmp_path / "calls.vcf") == {mnv: ('a%20"b"%3Bc%3Dd%2Ce?', "apart")}


def test_other_spellings_of_an_indel_agree_with_it(tmp_path):
    random = Scene(tmp_path).sequence
    scene = Scene(tmp_path, random[:AT] + "GCACACATG" + random[AT + 9 :])
    scene.background(AT).cover("tumor", AT, 12, deleted=2)
    files = [calls_of(scene, "right.vcf", (AT + 5, "ACA", "A")), calls_of(scene, "longer.vcf")]
    files += [calls_of(scene, "complex.vcf", (AT + 6, "CATG", "TA"))]
    strict = varhone.CandidateRules(long_indel_min_fraction=1, long_indel_min_reads=99)
    assert scene.passing(calls=files[2:], rules=strict) == [(AT + 1, "GCA", "G")]
    scene.call(calls=files)
    assert agreed(tmp_path / "calls.vcf") == {(AT + 1, "GCA", "G"): ("complex", "right")}


@pytest.fixture(scope="module")
def theirs(pair, tmp_path_factory):
    """A caller that finds two true variants in three, and invents as many."""
    genome, lines = pysam.FastaFile(str(pair.reference)), []
    for number, line in enumerate(record_lines(pair.truth)):
        contig, pos, _, ref, alt = line.split("\t")[:5]
        base = genome.fetch(contig, int(pos) - 41, int(pos) - 40)
        invented = f"{contig} {int(pos) - 40} {base} {base}{'GT' * (number % 3)}C 5 PASS ."
        lines += [f"{contig} {pos} {ref} {alt} 30 PASS .", invented] * bool(number % 3)
    return write_calls(tmp_path_factory.mktemp("theirs") / "theirs.vcf.gz", "generic", *lines)


def test_records_are_the_same_however_the_work_is_cut(pair, theirs, tmp_path, monkeypatch):
    def call(**options):
        output = varhone.call_somatic(*pair.files[:3], tmp_path / "x.vcf", calls=[theirs], **options).output
        return record_lines(output)

    whole = call(threads=1)
    assert sum("CALLERS=theirs" in line for line in whole) > 60
    monkeypatch.setattr(windows, "WINDOW_BYTES", 1 << 16)
    assert call(threads=2) == whole
    (tmp_path / "part.bed").write_text("one\t7000\t15000\n")
    inside = [line for line in whole if line.startswith("one") and 7000 < int(line.split("\t")[1]) <= 15_000]
    assert call(regions=tmp_path / "part.bed") == inside


def test_the_command_takes_several_files(pair, theirs, tmp_path):
    other = shutil.copy(theirs, tmp_path / "other.vcf.gz")
    reads = "-t", pair.tumor, "-n", pair.normal, "-r", pair.reference
    done = run_cli("somatic", "call", *reads, "--calls", theirs, other, "-o", tmp_path / "x.vcf")
    assert done.returncode == 0, done.stderr
    assert {tuple(sorted(names)) for names in agreed(tmp_path / "x.vcf").values()} == {
        (),
        ("other", "theirs"),
    }


def test_without_calls_the_ensemble_model_is_the_short_read_one(pair, calls, tmp_path):
    output = varhone.call_somatic(*pair.files[:3], tmp_path / "x.vcf", model=ENSEMBLE_MODEL).output
    assert record_lines(output) == record_lines(calls)


def test_without_the_sieve_every_candidate_is_scored(tmp_path):
    scene = with_snvs(tmp_path, 25, AT)
    scene.cover("normal", AT, 40, snvs=[(AT, scene.other(AT))])
    assert scene.call(min_qual=0) == []
    assert [each.pos for each in scene.call(min_qual=0, sieve=False)] == [AT + 1]


def test_refusals(pair, theirs, tmp_path):
    with pytest.raises(InputError, match="is a stand-alone model"):
        varhone.call_somatic(*pair.files[:3], tmp_path / "x.vcf", calls=[theirs], model=SHORT_READ_MODEL)
    with pytest.raises(InputError, match="is also an input"):
        varhone.call_somatic(*pair.files[:3], theirs, calls=[theirs])
    with pytest.raises(InputError, match="belongs to no one labelled pair"):
        varhone.train_somatic(
            [], tmp_path / "x", normal=pair.normal, reference=pair.reference, calls=[theirs]
        )


def test_training_learns_the_callers_in_a_pair_folder(pair, tmp_path):
    folder = shutil.copytree(pair.path, tmp_path / "pair")
    (folder / "calls").mkdir()
    (folder / "calls/mutect2.vcf.gz.tbi").touch()
    truth = [line.split("\t") for line in record_lines(pair.truth)]
    lines = [f"{contig} {pos} {ref} {alt} . PASS TLOD=30" for contig, pos, _, ref, alt, *_ in truth]
    mutect2 = write_calls(folder / "calls/mutect2.vcf.gz", "MuTect2", *lines)
    model = varhone.train_somatic([folder], tmp_path / "lab.model", epochs=1, threads=1)
    assert head.known_callers(model)[:2] == [MUTECT2, STRELKA2]
    assert model.card["ensemble"]["validation"]["MuTect2"]["snv"]["false"] == 0
    options = {"model": tmp_path / "lab.model", "calls": [mutect2]}
    output = varhone.call_somatic(*pair.files[:3], tmp_path / "x.vcf", **options).output
    assert sum(each.filter == "PASS" for each in records(output)) > 0.9 * len(truth)
