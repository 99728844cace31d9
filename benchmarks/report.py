"""Time to write a report, its size, and time to open it in headless Chromium.

python benchmarks/report.py DATA WORK [--calls 50000]

The somatic pages are of the `spiked` pair: as called, and with its records repeated to the number of calls.
Each repeat's reads are drawn and stored anew, but fetched once. The CNV page is of a simulated cohort of 100.
A page is open when its first picture is drawn; browser times are the worst of three.
"""

import argparse
import shutil
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from accuracy import print_table
from playwright.sync_api import sync_playwright
from speed import VARHONE, cost

from varhone.cnv.depth_matrix import write_matrix
from varhone.synth.cnvs import plant_cnvs
from varhone.synth.cohorts import simulate_cohort, write_calls
from varhone.synth.mock_callers import careless_calls
from varhone.synth.pair import PairFolder

OFFLINE = [
    f"--disable-{name}" for name in ("gpu", "quic", "background-networking", "component-update", "sync")
]


def somatic_results(data, work, calls):
    pair = PairFolder(data / "data/somatic/test/spiked")
    files, plain = ("-t", pair.tumor, "-n", pair.normal, "-r", pair.reference), work / "plain.vcf"
    cost([VARHONE, "somatic", "call", *files, "--regions", pair.regions, "-o", plain])
    lines = plain.read_text().splitlines(keepends=True)
    records = [line for line in lines if not line.startswith("#")]
    (work / "many.vcf").write_text("".join([*lines[: -len(records)], *islice(cycle(records), calls)]))
    return [("somatic", len(records), [plain]), ("somatic", calls, [work / "many.vcf", *files])]


def cnv_result(work, calls):
    generator = np.random.default_rng(1)
    cohort, events = plant_cnvs(*simulate_cohort(100, {"1": 20_000}, 1), generator)
    write_matrix(work / "depth.tsv", cohort, "reads", 0)
    table = write_calls(work / "calls.tsv", careless_calls(cohort, events, calls, generator))
    cost([VARHONE, "cnv", "polish", table, "--depth", work / "depth.tsv", "-o", work / "polished.tsv"])
    return "CNV", calls, [work / "polished.tsv"]


def browser_seconds(browser, report):
    page, seconds = browser.new_page(), []
    for action in (
        lambda: page.goto(report.absolute().as_uri()),
        lambda: page.locator("#calls th").first.click(),
        lambda: page.fill("#calls [type=search]", "2"),
    ):
        started = time.perf_counter()
        action()
        page.wait_for_selector("#calls .picture p")
        seconds.append(time.perf_counter() - started)
    page.close()
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--calls", type=int, default=50_000)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    results = [
        *somatic_results(options.data, options.work, options.calls),
        cnv_result(options.work, options.calls),
    ]
    cost([VARHONE, "report", *results[0][2], "-o", options.work / "compiling.html"])
    rows = [
        ("page", "calls", "CPU s to write", "peak MB", "page MB", "s to open", "s to sort", "s to search")
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        for name, calls, arguments in results:
            report = options.work / f"{name}{calls}.html"
            cpu, _, peak = cost([VARHONE, "report", *arguments, "-o", report, "--threads", 1])
            seconds = np.max([browser_seconds(browser, report) for _ in range(3)], 0)
            figures = f"{cpu:.1f}", f"{peak:.0f}", f"{report.stat().st_size / 1e6:.1f}"
            rows.append((name, f"{calls:,}", *figures, *(f"{each:.2f}" for each in seconds)))
    print_table(*rows)


if __name__ == "__main__":
    main()
