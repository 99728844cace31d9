"""Forced alleles, explanations, germline sites and panels of normals."""

import shutil

import pysam
import pytest

import varhone
from tests.caller_files import write_calls
from tests.helpers import Scene, record_lines, records, run_cli
from varhone.somatic.scanning import windows

SOMATIC, ONE_READ, GERMLINE, ABSENT, MNV, DELETION, NORMAL_ONLY, UNREAD = range(300, 2700, 300)


def snv(scene, position, step=1):
    return position + 1, scene.sequence[position], scene.other(position, step)


def sites(scene, *alleles, name="sites.vcf"):
    return write_calls(
        scene.folder / name, "generic", *("c {} {} {} . . .".format(*each) for each in alleles)
    )


def counts(sample):
    return sample.split(":")[1]


@pytest.fixture
def scene(tmp_path):
    scene = Scene(tmp_path)

    def plant(sample, at, count, length=1):
        scene.cover(sample, at, count, snvs=[(at + n, scene.other(at + n)) for n in range(length)])

    for position in (SOMATIC, ONE_READ, GERMLINE, ABSENT, MNV, DELETION):
        scene.background(position, tumor=40, normal=30)
    plant("tumor", SOMATIC, 12), plant("tumor", ONE_READ, 1), plant("tumor", MNV, 14, length=2)
    plant("tumor", GERMLINE, 35), plant("normal", GERMLINE, 28), plant("normal", NORMAL_ONLY, 9)
    return scene.cover("tumor", DELETION, 15, deleted=7).cover("normal", NORMAL_ONLY, 11)


def explain(scene, site, **options):
    files = (scene.folder / name for name in ("tumor.bam", "normal.bam", "ref.fa"))
    return varhone.explain_somatic(
        site if isinstance(site, str) else "c:{}:{}:{}".format(*site), *files, **options
    )


@pytest.mark.parametrize("window", [1, 1 << 24])
def test_every_forced_allele_gets_its_counts_and_no_other_record_changes(scene, window, monkeypatch):
    monkeypatch.setattr(windows, "WINDOW_BYTES", window)
    plain, bases = scene.call(), scene.sequence
    insertion = bases[ABSENT] + scene.other(ABSENT) * 2
    asked = {
        snv(scene, SOMATIC): ("PASS", "40,12", "30,0"),
        snv(scene, SOMATIC, 2): ("LowQual;FewReads", "40,0", "30,0"),
        snv(scene, ONE_READ): ("LowQual;FewReads", "40,1", "30,0"),
        snv(scene, GERMLINE): ("LowQual", "40,35", "30,28"),
        (ABSENT + 1, bases[ABSENT], insertion): ("LowQual;FewReads", "40,0", "30,0"),
        (ABSENT + 1, bases[ABSENT : ABSENT + 2], scene.other(ABSENT) + scene.other(ABSENT + 1)): (
            "LowQual;FewReads", "40,0", "30,0",
        ),
        snv(scene, MNV): ("LowQual;Overlap", "40,14", "30,0"),
        snv(scene, NORMAL_ONLY): ("LowQual;FewReads", "0,0", "11,9"),
        snv(scene, UNREAD): ("LowQual;FewReads;ThinNormal", "0,0", "0,0"),
    }  # fmt: skip
    forced = scene.call(force_call=sites(scene, *reversed(asked), snv(scene, SOMATIC)))
    found = {(r.pos, r.ref, r.alt): (r.filter, counts(r.tumor), counts(r.normal)) for r in forced}
    assert {allele: found[allele] for allele in asked} == asked and len(found) == len(forced)
    assert [r for r in forced if r in plain or (r.pos, r.ref, r.alt) not in asked] == plain
    assert sum("FORCED" in line for line in record_lines(scene.folder / "calls.vcf")) == len(asked)
    assert [r.pos for r in forced] == sorted(r.pos for r in forced)


def test_a_forced_allele_is_answered_outside_the_regions_and_when_excluded(scene):
    (scene.folder / "r.bed").write_text("c\t0\t10\n")
    asked = sites(scene, snv(scene, SOMATIC))
    assert [r.filter for r in scene.call(force_call=asked, regions=scene.folder / "r.bed")] == ["PASS"]
    assert scene.call(force_call=asked, exclude=asked)[0].filter == "LowQual;Excluded"


def test_a_padded_spelling_finds_the_usual_record(scene):
    [deletion] = [r for r in scene.call() if len(r.ref) == 8]
    padded = DELETION - 1, scene.sequence[DELETION - 2 : DELETION + 12]
    alt = scene.sequence[DELETION - 2 : DELETION + 1] + scene.sequence[DELETION + 8 : DELETION + 12]
    assert scene.call(force_call=sites(scene, (*padded, alt.lower()))).count(deletion) == 1
    assert sum("FORCED" in line for line in record_lines(scene.folder / "calls.vcf")) == 1


@pytest.mark.parametrize("alt", ["<DEL>", ".", "N", "A" * 400])
def test_an_allele_that_cannot_be_counted_is_refused(scene, alt):
    with pytest.raises(varhone.InputError, match=r"sites\.vcf, line \d+: .* cannot be counted"):
        scene.call(force_call=sites(scene, (100, scene.sequence[99], alt)))


def test_explain_names_the_stage(scene):
    called = {r.pos: r for r in scene.call()}
    (scene.folder / "r.bed").write_text("c\t0\t10\n")
    somatic = snv(scene, SOMATIC)
    cases = [
        (somatic, {}, "called"),
        (somatic, {"min_normal_depth": 50}, "filters"),
        (somatic, {"regions": scene.folder / "r.bed"}, "regions"),
        (somatic, {"exclude": sites(scene, somatic)}, "exclude"),
        (snv(scene, ABSENT), {}, "reads"),
        (snv(scene, UNREAD + 500), {}, "reads"),
        (snv(scene, ONE_READ), {}, "candidates"),
        (snv(scene, GERMLINE), {}, "sieve"),
        (snv(scene, GERMLINE), {"sieve": False}, "network"),
        (snv(scene, MNV + 1), {}, "alleles"),
    ]
    assert [explain(scene, site, **options).alleles[0].stage for site, options, _ in cases] == [
        c[2] for c in cases
    ]
    [fate] = explain(scene, f"c:{SOMATIC + 1}").alleles
    assert fate.qual == pytest.approx(called[SOMATIC + 1].qual, rel=1e-3)
    assert fate.drawing.count("ALT >") + fate.drawing.count("ALT <") == fate.tumor.alt == 12
    assert "-------" in str(explain(scene, f"c:{DELETION + 4:,}"))
    assert "no tumour read" in str(explain(scene, f"c:{ABSENT}"))
    assert explain(scene, somatic).to_pandas()["normal_ref"].tolist() == [30]


def test_explain_tells_of_dropped_reads_and_refuses_a_bad_site(scene):
    scene.call()
    strict = varhone.CandidateRules(min_mapq=61)
    assert "tumour: 0 used; dropped: 52 low mapq" in str(explain(scene, snv(scene, SOMATIC), rules=strict))
    for site, cause in (
        ("c", "not a site"),
        ("c:9999", "not within"),
        ("d:5", "not in"),
        ("c:1:AAAA:C", "REF"),
    ):
        with pytest.raises(varhone.InputError, match=cause):
            explain(scene, site)


def test_germline_sites_are_the_normals_heterozygous_snps_and_never_pass(pair, calls, tmp_path):
    result = varhone.call_somatic(*pair.files[:3], tmp_path / "g.vcf", germline_sites=True)
    lines = record_lines(result.output)
    assert [line for line in lines if "Germline" not in line] == record_lines(calls)
    germline = [r for r in records(result.output) if "Germline" in r.filter]
    assert {(r.filter, r.qual, r.tumor[:3], r.normal[:3]) for r in germline} == {
        ("LowQual;Germline", 0, "0/1", "0/1")
    }
    assert not any("SOMATIC" in line for line in lines if "Germline" in line)
    expected, fasta = set(), pysam.FastaFile(str(pair.reference))
    with pysam.AlignmentFile(pair.normal) as bam:
        for contig in bam.references:
            for pos, bases in enumerate(
                zip(*bam.count_coverage(contig, quality_threshold=20), strict=True), 1
            ):
                ref = bases["ACGT".index(fasta.fetch(contig, pos - 1, pos))]
                if 0.7 * sum(bases) >= ref >= 0.3 * sum(bases) > 5 and sorted(bases)[1] == 0:
                    expected.add((contig, pos))
    assert len(expected) > 15 and len(expected - {(r.contig, r.pos) for r in germline}) <= 1  # a third allele
    assert len(germline) == result.details.calls["germline"] < 2 * len(expected)


@pytest.fixture
def normals(tmp_path_factory):
    """Three people. All show 12% at SOMATIC and 4% at DELETION; one shows the first base of MNV."""
    bams = []
    for person in range(3):
        scene = Scene(tmp_path_factory.mktemp("normal"))
        scene.background(SOMATIC, normal=44 + person).background(DELETION, normal=96).background(MNV)
        scene.cover("normal", SOMATIC, 6, snvs=[(SOMATIC, scene.other(SOMATIC))])
        scene.cover("normal", DELETION, 4, deleted=7)
        scene.cover("normal", MNV, 9 * (person == 0), snvs=[(MNV, scene.other(MNV))]).call()
        bams.append(scene.folder / "normal.bam")
    return bams


@pytest.mark.parametrize("name", ["panel.vcf", "panel.vcf.gz"])
def test_a_panel_filters_what_recurs_unless_the_tumour_is_far_above_it(scene, normals, name):
    scene.cover("tumor", DELETION, 15, deleted=7)
    before, panel = scene.call(), scene.folder / name
    assert run_cli("somatic", "panel", *normals, "-r", scene.folder / "ref.fa", "-o", panel).returncode == 0
    assert [line.split()[7] for line in record_lines(panel)] == [
        "PANEL_SAMPLES=3;PANEL_AF=0.118",
        "PANEL_SAMPLES=3;PANEL_AF=0.040",
    ]
    assert [r.filter for r in before] == ["PASS"] * 3
    assert [r.filter for r in scene.call(panel=panel)] == ["LowQual;PanelOfNormals", "PASS", "PASS"]


def test_any_vcf_is_a_panel_and_an_mnv_needs_all_its_bases(scene):
    deletion = next((r.pos, r.ref, r.alt) for r in scene.call() if len(r.ref) == 8)
    assert [pos for pos, *_ in scene.passing(panel=sites(scene, deletion, snv(scene, MNV)))] == [301, MNV + 1]
    assert len(scene.passing(panel=sites(scene, snv(scene, MNV), snv(scene, MNV + 1)))) == 2


def test_bad_panels_are_refused(scene, normals):
    scene.call()
    reference, panel = scene.folder / "ref.fa", scene.folder / "panel.vcf"
    twin = shutil.copy(normals[0], scene.folder / "twin.bam")
    for given, cause in ((normals[:1], "must be in 2"), ([normals[0], twin], "same file")):
        with pytest.raises(varhone.InputError, match=cause):
            varhone.somatic_panel(given, reference, panel)
    assert varhone.somatic_panel(normals[:1], reference, panel, min_samples=1) == 3
    text = panel.read_text()
    for old, new, cause in (("Normals=1", "Normals=2", "version 2"), ("length=3000", "length=3001", "3001")):
        panel.write_text(text.replace(old, new))
        with pytest.raises(varhone.InputError, match=cause):
            scene.call(panel=panel)


def test_a_forced_indel_is_not_credited_with_the_reads_of_a_similar_one(tmp_path):
    scene = Scene(tmp_path).background(SOMATIC)
    inserted = scene.other(SOMATIC + 1) + "GATTACAGGCTTAACCGATATGCACTGT" + scene.other(SOMATIC)
    scene.cover("tumor", SOMATIC, 20, inserted=inserted)
    anchor = scene.sequence[SOMATIC]
    true, similar = (
        (SOMATIC + 1, anchor, anchor + each) for each in (inserted, inserted.replace("GGC", "GAC"))
    )
    found = {r.alt: (r.filter, r.tumor) for r in scene.call(force_call=sites(scene, true, similar))}
    assert found[true[2]] == ("PASS", "0/1:25,20:45:0.4444")
    assert found[similar[2]] == ("LowQual;FewReads", "./.:25,0:45:0")
    assert f"They show c:{SOMATIC + 1}" in explain(scene, similar).alleles[0].reason


def test_outside_the_regions_too_a_change_passes_only_whole(scene):
    (scene.folder / "r.bed").write_text("c\t0\t10\n")
    whole = MNV + 1, scene.sequence[MNV : MNV + 2], scene.other(MNV) + scene.other(MNV + 1)
    for asked in ([snv(scene, MNV)], [snv(scene, MNV), snv(scene, MNV + 1), whole]):
        passing = scene.passing(force_call=sites(scene, *asked), regions=scene.folder / "r.bed")
        assert passing == [each for each in asked if each == whole]


def test_a_forced_germline_site_stays_one(scene):
    calls = scene.call(force_call=sites(scene, snv(scene, GERMLINE)), germline_sites=True)
    assert [r.filter for r in calls if r.pos == GERMLINE + 1] == ["LowQual;Germline"]


def test_explain_finds_an_indel_from_the_far_end_of_its_repeat(tmp_path):
    bases = Scene(tmp_path).sequence
    scene = Scene(tmp_path, bases[:1000] + "G" + "CA" * 6 + "T" + bases[1014:])
    assert scene.background(1000).cover("tumor", 1000, 15, deleted=2).passing() == [(1001, "GCA", "G")]
    assert explain(scene, "c:1012").alleles[0].stage == "called"


def test_a_panel_spells_a_complex_indel_as_calling_does(tmp_path):
    scene = Scene(tmp_path).background(SOMATIC)
    changed = [(at, scene.other(at)) for at in (SOMATIC + 9, SOMATIC + 11)]
    [(_, ref, alt)] = scene.cover("tumor", SOMATIC, 12, snvs=changed, deleted=7).passing()
    assert min(len(ref), len(alt)) > 1
    panel = tmp_path / "panel.vcf"
    varhone.somatic_panel([tmp_path / "tumor.bam"], tmp_path / "ref.fa", panel, min_samples=1)
    assert scene.passing(panel=panel) == []
