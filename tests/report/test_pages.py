"""The pages, as a browser shows them."""

import re
import shutil
from dataclasses import replace

import pytest

import varhone
from tests.cnv.lab import FEMALE, Lab, Y
from tests.helpers import Scene, records, rewrite_bam
from tests.report.conftest import HOSTILE
from varhone.models.file import CNV_MODEL
from varhone.report.page import PICTURES_A_BLOCK
from varhone.somatic.summary import load_summary, summary_path


def table(page, name="calls"):
    """The rows on show, each by its columns' titles."""
    titles = page.locator(f"#{name} thead th").all_text_contents()
    cells = page.locator(f"#{name} .row").evaluate_all(
        "rows => rows.map(r => [...r.cells].map(c => c.textContent))"
    )
    return [dict(zip(titles, row, strict=True)) for row in cells]


def search(page, words):
    page.fill("#calls [type=search]", words)
    return table(page)


def show_all(page):
    page.select_option("#calls .view", index=page.locator("#calls .view option").count() - 1)
    page.select_option("#calls .size", "500")
    return table(page)


def picture(page):
    page.wait_for_selector("#calls .picture p")
    return page.locator("#calls .picture").first


def grid(page, caption):
    rows = page.locator("table", has=page.locator("caption", has_text=caption)).locator("tbody tr")
    return [row.locator("td").all_text_contents() for row in rows.all()]


def charts_shown(page):
    return page.locator("img").evaluate_all("images => images.filter(i => i.naturalWidth).map(i => i.alt)")


@pytest.fixture(scope="module")
def somatic(pair, calls, tmp_path_factory):
    output = tmp_path_factory.mktemp("page") / "report.html"
    return varhone.write_report(calls, output, truth=pair.truth, regions=pair.regions, threads=2)


def test_a_somatic_page_has_the_checks_the_charts_and_the_passing_calls(visit, somatic, calls):
    page, summary = visit(somatic), load_summary(summary_path(calls))
    assert "Not validated for diagnosis" in page.inner_text("header")
    assert page.locator(".note").count() == 0
    assert page.inner_text(".tile b") == str(summary.calls["passed"])
    assert sorted(page.locator(".checks th").all_text_contents()) == sorted(c.title for c in summary.checks)
    assert charts_shown(page) == ["Allele fractions.", "Mutation spectrum.", "Precision and recall."]
    passing = [f"{r.contig}:{r.pos:,}" for r in records(calls) if r.filter == "PASS"]
    assert [row["Position"] for row in table(page)] == passing[:25]
    page.click("#calls .next")
    assert [row["Position"] for row in table(page)] == passing[25:50]


def test_columns_sort_as_numbers_both_ways(visit, somatic, calls):
    page, found = visit(somatic), records(calls)
    show_all(page)
    for reverse in (True, False):
        page.click("th:has-text('QUAL')")
        expected = sorted((record.qual for record in found), reverse=reverse)
        assert [row["QUAL"] for row in table(page)] == [f"{qual:.1f}" for qual in expected]
    page.click("th:has-text('Position')")
    assert [row["Position"] for row in table(page)] == [f"{r.contig}:{r.pos:,}" for r in found]


def test_search_finds_places_and_words_and_tells_of_hidden_rows(visit, somatic, calls):
    page, found = visit(somatic), records(calls)
    page.select_option("#calls .view", index=1)
    deletion = next(r for r in found if r.filter == "PASS" and len(r.ref) > 3 and r.pos > 1000)
    assert search(page, f"chr{deletion.contig.upper()}:{deletion.pos + 2:,}") == []
    assert "1 more under “All”" in page.inner_text("#calls .status")
    assert [row["Position"] for row in show_all(page)] == [f"{deletion.contig}:{deletion.pos:,}"]
    expected = [r for r in found if r.contig == "two" and r.pos <= 9000 and len(r.ref) == len(r.alt) == 1]
    assert len(search(page, "two:1-9000 snv")) == len(expected) > 3


def test_each_picture_is_of_its_own_row(visit, somatic, calls):
    page, found = visit(somatic), records(calls)
    show_all(page)
    assert len(found) > PICTURES_A_BLOCK
    snvs = [record for record in found if len(record.ref) == len(record.alt) == 1]
    for record in (snvs[0], snvs[-1]):
        search(page, f"{record.contig}:{record.pos}")
        tumor, normal = picture(page).locator(".pile").all()
        alts = int(record.tumor.split(":")[1].split(",")[1])
        assert f"variant in {alts} of {record.tumor.split(':')[2]} reads" in tumor.inner_text()
        assert sum(map(int, re.findall(r"\d+", tumor.inner_text().split("%)")[1].splitlines()[0]))) == alts
        drawn, x = tumor.locator("g.variant").count(), tumor.locator(".site").get_attribute("x")
        assert tumor.locator(f"g.variant rect.{record.alt}[x='{x}']").count() == drawn >= min(alts, 10)
        assert (normal.locator("g.variant").count(), normal.locator("g.reference").count() > 10) == (0, True)
    page.click("#calls .row")
    assert page.locator(".picture").count() == 0


def test_every_kind_of_call_can_be_drawn(visit, somatic, calls):
    page = visit(somatic)
    page.select_option("#calls .size", "100")
    page.check("#calls .open-all")
    page.wait_for_function("() => document.querySelectorAll('.pile svg[role=img]').length === 200")
    assert min(page.locator(f"g.variant .{mark}").count() for mark in ("gap", "inserted")) > 50


def test_the_confusion_matrices_are_evaluates(visit, somatic, pair, calls):
    page = visit(somatic)
    scores = varhone.evaluate_somatic(calls, pair.truth, pair.reference, regions=pair.regions)
    for caption, score in zip(("SNVs", "Indels"), scores, strict=False):
        true, false = grid(page, caption)
        assert (int(true[0]), int(true[1]) + int(true[2]), int(false[0])) == (score.tp, score.fn, score.fp)


def test_the_policy_stops_any_request_and_any_other_script(visit, somatic):
    page = visit(somatic)
    refused = page.evaluate("""() => new Promise(done => {
        const directives = [];
        document.addEventListener("securitypolicyviolation", event =>
            directives.push(event.effectiveDirective) === 2 && done(directives.sort()));
        document.body.append(Object.assign(document.createElement("script"), {text: "window.ran = true"}));
        fetch("data:,").catch(() => {});
    })""")
    assert (refused, page.evaluate("window.ran")) == (["connect-src", "script-src-elem"], None)
    visit.events.clear()


def test_somatic_sample_names_stay_text(visit, tmp_path):
    scene = Scene(tmp_path)
    scene.background(1500).cover("tumor", 1500, 15, [(1500, scene.other(1500))]).call()
    named = rewrite_bam(
        tmp_path / "tumor.bam",
        tmp_path / "<b>.bam",
        change_header=lambda h: h.update(RG=[{"ID": "1", "SM": HOSTILE}]),
    )
    calls = varhone.call_somatic(
        named, tmp_path / "normal.bam", tmp_path / "ref.fa", tmp_path / "<i>.vcf"
    ).output
    page = visit(varhone.write_report(calls, tmp_path / "report.html"))
    assert page.locator(".subject b").all_text_contents() == [HOSTILE, "not named", "<i>.vcf"]
    assert str(named) in page.inner_text("#run")
    assert picture(page).locator("g.variant").count() == 12


def test_without_its_summary_a_page_has_the_counts_and_says_so(visit, calls, tmp_path):
    page = visit(varhone.write_report(shutil.copy(calls, tmp_path), tmp_path / "report.html"))
    summary, reads = page.locator(".note").all_text_contents()
    assert "calls.vcf.gz.summary.json is not beside the VCF" in summary and "counts but no reads" in reads
    assert (picture(page).locator(".share").count(), page.locator(".pile g").count()) == (2, 0)


def test_a_polishing_page_tells_what_became_of_each_call(visit, cnvs, tmp_path):
    page = visit(varhone.write_report(cnvs.polished.output, tmp_path / "report.html", truth=cnvs.truth))
    assert page.locator(".tile b").all_text_contents() == ["3", "1", "2", "5 of 6 usable"]
    assert cnvs.lab.cohort.samples[5] in page.inner_text(".note")
    assert table(page, "samples")[0]["Quality"] == "Failed"
    assert charts_shown(page) == ["Outcomes by size.", "Noise and calls.", "Precision and recall."]
    outcomes = ["Loss", "Gain", "Rejected", "Loss, reversed", "Not assessable", "Not assessable"]
    assert [row["Result"] for row in table(page)] == [each for each in outcomes if each != "Rejected"]
    assert [row["Result"] for row in show_all(page)] == outcomes
    assert [row["Copies"] for row in table(page)][:4] == ["1", "3", "\N{EN DASH}", "1"]
    page.check("#calls .open-all")
    page.wait_for_function("() => document.querySelectorAll('.picture td > p:first-child').length === 6")
    assert page.locator(".picture svg").count() == 4
    assert grid(page, "Before polishing")[0] == ["1", "1", "0"]
    assert grid(page, "After polishing")[0] == ["2", "0", "0"]


@pytest.mark.parametrize("result", ["polished", "called"])
def test_a_loss_is_drawn_at_one_copy_under_its_samples_own_name(visit, cnvs, tmp_path, result):
    page, loss = visit(varhone.write_report(getattr(cnvs, result).output, tmp_path / "r.html")), cnvs.true[0]
    [row] = search(page, f"zoe </script> chr1:{loss.start + 1}-{loss.end}")
    assert (row["Sample"], row["Place"], row["Copies"]) == (
        HOSTILE,
        f"1:{loss.start + 1:,}-{loss.end:,}",
        "1",
    )
    assert HOSTILE in [each["Sample"] for each in table(page, "samples")]
    heights = sorted(float(dot.get_attribute("cy")) for dot in picture(page).locator(".dot.DEL").all())
    one_copy = float(page.locator("svg text", has_text="1 copy").get_attribute("y")) - 4
    assert heights[len(heights) // 2] == pytest.approx(one_copy, abs=10)


def test_a_loss_of_y_in_a_female_is_rejected_for_a_reason_that_is_told(visit, tmp_path):
    lab = Lab(tmp_path, 8)
    page = visit(
        varhone.write_report(lab.polish(lab.call(FEMALE, Y + 100, "DEL")).output, tmp_path / "r.html")
    )
    assert [row["Result"] for row in show_all(page)] == ["Rejected"]
    assert "taken as female" in page.inner_text(".picture p")


def test_a_models_page_has_its_curves_and_its_card_as_text(visit, tmp_path):
    model = varhone.load_model(CNV_MODEL)
    replace(model, card=model.card | {HOSTILE: HOSTILE, "training_losses": [3, 2]}).save(tmp_path / "m")
    page, losses = (
        visit(varhone.write_report(tmp_path / "m", tmp_path / "r.html")),
        model.card["validation_losses"],
    )
    assert charts_shown(page) == ["Polisher.", "Caller."]
    assert f"{min(losses):.4g}, at epoch {losses.index(min(losses)) + 1}" in page.inner_text(".tiles")
    assert page.inner_text("#card").count(HOSTILE) == 2
