"""Parts by the bytes that indexes show, and workers by what the machine allows."""

import os
import random

import pysam
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from varhone.execution import limits
from varhone.execution.balance import balance
from varhone.execution.plan import Span
from varhone.execution.workers import thread_count
from varhone.genome.regions import Regions
from varhone.reads.alignments import inspect, stored_bytes

HALO = 1000


def weigher(piles):
    return lambda contig, start, stop: sum(size for at, size in piles.get(contig, ()) if start <= at < stop)


@settings(max_examples=100, deadline=None)
@given(st.lists(st.integers(0, 200_000), min_size=2, max_size=12, unique=True), st.integers(1, 30), st.data())
def test_parts_hold_every_base_once_and_in_order(edges, count, data):
    edges.sort()
    spans = [Span("c", start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=False)]
    piles = data.draw(st.lists(st.tuples(st.integers(0, 200_000), st.integers(1, 10**9)), max_size=9))
    parts = balance(spans, weigher({"c": piles}), count, HALO)
    pieces = [span for part in parts for span in part]
    assert len(parts) == count
    assert pieces == sorted(pieces)
    assert list(Regions(pieces)) == spans
    assert sum(span.size for span in pieces) == sum(span.size for span in spans)


def exome():
    rng = random.Random(1)
    spans = [
        Span(f"c{number}", 50_000, 50_000 + rng.choice([300, 300, 300, 200_000])) for number in range(800)
    ]
    return spans, {c: [(at, 300_000) for at in range(start, stop, 10_000)] for c, start, stop in spans}


def amplicons():
    spans = [Span("c", start, start + 10**6) for start in range(0, 10**8, 10**6)]
    return spans, {"c": [(at, 10**7) for at in range(5_010_000, 6_930_000, 20_000)]}


def scaffolds():
    spans = [Span("large", 0, 10**6), *(Span(f"c{number}", 0, 2000) for number in range(3000))]
    piles = {contig: [(0, 50_000)] for contig, _, _ in spans}
    return spans, piles | {"large": [(at, 50_000) for at in range(0, 10**6, 2000)]}


@pytest.mark.parametrize("layout", [exome, amplicons, scaffolds])
def test_parts_are_even(layout):
    spans, piles = layout()
    weigh = weigher(piles)
    sizes = [sum(weigh(*span) for span in part) for part in balance(spans, weigh, 8, HALO)]
    # The large contig needs fewer seeks for its bytes, so gets more of them.
    assert max(sizes) < (1.8 if layout is scaffolds else 1.2) * sum(sizes) / 8
    assert min(sizes) > 0.8 * sum(sizes) / 8


@pytest.mark.parametrize("kind", ["bam", "cram"])
def test_an_index_shows_where_the_bytes_are(pair, tmp_path, kind):
    file = pair.tumor
    if kind == "cram":
        file, options = tmp_path / "t.cram", ("--output-fmt-option", "seqs_per_slice=300", "--write-index")
        pysam.view(
            "-C", "-T", str(pair.reference), *options, "-o", str(file), str(pair.tumor), catch_stdout=False
        )
    weigh, size = stored_bytes(inspect(file, None)), file.stat().st_size
    assert weigh("one", 0, 30_000) == pytest.approx(size * 30 / 42, rel=0.15)
    assert weigh("one", 16_384, 30_000) == pytest.approx(size * 13.6 / 42, rel=0.25)
    assert weigh("one", 10**6, 2 * 10**6) <= 1
    assert weigh("absent", 0, 100) == 0


@pytest.mark.parametrize(
    ("membership", "files", "threads"),
    [
        ("0::/job/step", {"job/step/cpu.max": "max 100000", "job/memory.max": "max"}, 16),
        ("0::/job/step", {"job/step/cpu.max": "max 100000", "job/cpu.max": "250000 100000"}, 3),
        ("0::/", {"memory.max": str(1 << 30)}, 4),
        ("0::/", {"memory.max": "1000"}, 1),
        (
            "2:cpu,cpuacct:/docker/1",
            {"cpu,cpuacct/cpu.cfs_quota_us": "2", "cpu,cpuacct/cpu.cfs_period_us": "1"},
            2,
        ),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
        ("4:memory:/a:b", {"memory/a:b/memory.limit_in_bytes": str(2 << 30)}, 8),
    ],
)
def test_threads_keep_to_affinity_and_container_limits(monkeypatch, tmp_path, membership, files, threads):
    for name, text in {"cgroup": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(limits, "_MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(limits, "_GROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16))
    assert (thread_count(None), thread_count(40)) == (threads, 40)
