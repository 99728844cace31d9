from types import SimpleNamespace

import pytest
from playwright.sync_api import sync_playwright

import varhone
from tests.cnv.lab import Lab
from tests.programs import program
from varhone.synth.cohorts import write_calls

HOSTILE = "<script>alert(1)</script>\"'$x$ Zoë <!--"
_QUIET = "gpu quic background-networking component-update sync"


@pytest.fixture(scope="session")
def chromium():
    path = program("chromium")
    flags = ["--no-first-run", *(f"--disable-{name}" for name in _QUIET.split())]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def visit(chromium):
    """Opens a page. The test fails if that logs anything, opens a dialog, or asks for any address."""
    context, events = chromium.new_context(offline=True), []

    def open_page(path):
        page = context.new_page()
        page.set_default_timeout(20_000)
        for event in ("console", "pageerror"):
            page.on(event, lambda what: events.append(str(what)))
        page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url == path.as_uri() or events.append(request.url))
        page.goto(path.as_uri())
        page.wait_for_function("() => [...document.querySelectorAll('.status')].every(e => e.textContent)")
        return page

    open_page.events = events
    yield open_page
    context.close()
    assert events == []


@pytest.fixture(scope="session")
def cnvs(tmp_path_factory):
    """A loss, a gain, a false call, a call of the wrong type, one on no target, and a failed sample's."""
    lab = Lab(tmp_path_factory.mktemp("cnvs"))
    lab.cohort.samples[0] = HOSTILE
    lab.change(0, 100, 0.5)
    lab.change(1, 500, 1.5, size=80)
    lab.change(3, 1300, 0.5)
    lab.depth[5] = 0
    true = [lab.call(0, 100, "DEL"), lab.call(1, 500, "DUP", size=80), lab.call(3, 1300, "DEL")]
    nowhere = true[0]._replace(sample=lab.cohort.samples[4], start=1, end=2)
    others = [lab.call(2, 900, "DEL"), true[2]._replace(kind="DUP"), nowhere, lab.call(5, 40, "DUP")]
    polished = lab.polish(*true[:2], *others, threads=1)
    called = varhone.call_cnv([lab.folder / "depth.tsv"], lab.folder / "called.vcf.gz", threads=1)
    truth = write_calls(lab.folder / "truth.tsv", true)
    return SimpleNamespace(lab=lab, polished=polished, called=called, truth=truth, true=true)
