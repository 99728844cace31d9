"""Fetching the reads under each somatic call, and only from the files that were called."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from varhone.errors import InputError
from varhone.execution.plan import Span, plan_spans
from varhone.execution.workers import Progress, run_in_order
from varhone.files import PathArg
from varhone.genome.reference import Reference
from varhone.genome.regions import Regions
from varhone.genome.variants import Variant
from varhone.genome.vcf import quoted
from varhone.report.page import as_json
from varhone.somatic.inputs import open_pair
from varhone.somatic.results import Row
from varhone.somatic.scanning.windows import PairWalker
from varhone.somatic.sites.excerpts import Excerpt, Pile, excerpt
from varhone.somatic.summary import ROLES

_INSERTED_SHOWN = 30
_REMEDY = "give the files that were called"


def fetch_reads(
    rows: Sequence[Row],
    files: Mapping[str, PathArg],
    names: Mapping[str, str | None],
    is_vouched_for: bool,
    rules: tuple[int, int],
    threads: int,
    progress: Progress | None,
) -> dict[int, str]:
    """Each row's reads as JSON, by its number; but only where counting them again gives the row's counts.

    Files that no fingerprint vouches for, as after copying, must do so at every SNV and bear the samples'
    `names`. `rules` are the least MAPQ and the ignored flags.
    """
    genome, waiting = Reference(files["reference"]), defaultdict[str, list[tuple[Variant, int]]](list)
    for number, row in enumerate(rows):
        variant = Variant(genome.require(row.contig, "the calls"), row.pos - 1, row.ref, row.alt)
        if variant.position < 0 or variant.stop > genome.lengths[variant.contig]:
            raise InputError(genome.path, f"has no {row.contig}:{row.pos}", _REMEDY)
        waiting[variant.contig].append((variant, number))
    sites = Regions(
        (site.contig, site.position, site.position + 1) for own in waiting.values() for site, _ in own
    )
    inputs = open_pair(files["tumor"], files["normal"], genome.path, sites, rules[1])
    for sample, alignments in zip(ROLES, (inputs.tumor, inputs.normal), strict=True):
        if not is_vouched_for and not is_named(alignments.sample, names[sample]):
            cause = f"holds sample {alignments.sample!r}, but the calls' {sample} is {names[sample]!r}"
            raise InputError(alignments.path, cause, _REMEDY)
    for own in waiting.values():
        own.sort()

    def within(contig: str, start: int, stop: int) -> list[tuple[Variant, int]]:
        own = waiting[contig]
        return own[slice(*(bisect_left(own, at, key=lambda site: site[0].position) for at in (start, stop)))]

    def new_worker() -> Callable[[Span], dict[int, str]]:
        walker = PairWalker(inputs.tumor, inputs.normal, genome.path, *rules, inputs.read_type)

        def drawn(span: Span) -> Iterator[tuple[int, str]]:
            for window in walker.covered_windows(span):
                for variant, number in within(window.contig, window.start, window.stop):
                    if found := excerpt(window, variant):
                        differing = _differing(found, rows[number])
                        if not differing:
                            yield number, _as_json(found)
                        elif not (is_vouched_for or variant.is_indel):
                            cause = (
                                f"does not give the calls' counts at {variant.contig}:{variant.position + 1}"
                            )
                            raise InputError(files[differing], cause, _REMEDY)

        return lambda span: dict(drawn(span))

    fetched, spans = dict[int, str](), plan_spans(sites, sites.contigs, 0)
    for done, found in enumerate(run_in_order(new_worker, spans, threads), 1):
        fetched |= found
        if progress:
            progress(done, len(spans))
    if not (fetched or is_vouched_for):
        raise InputError(files["tumor"], "with its normal, gives the counts of no call", _REMEDY)
    return fetched


def is_named(sample: str | None, in_vcf: str | None) -> bool:
    """A VCF's header cannot hold every character."""
    return quoted(sample or "") == quoted(in_vcf or "")


def _differing(found: Excerpt, row: Row) -> str | None:
    if found.tumor.support != (row.tumor_ref, row.tumor_alt, row.tumor_depth):
        return "tumor"
    return "normal" if found.normal.support != (row.normal_ref, row.normal_alt, row.normal_depth) else None


def _as_json(found: Excerpt) -> str:
    """As static/reads.js takes it."""
    first, last = found.positions[0], found.positions[-1]
    left_out = last - first + 1 - len(found.positions)
    site = found.site.start, found.site.stop
    return as_json([first + 1, left_out, found.reference, site, _pile(found.tumor), _pile(found.normal)])


def _pile(pile: Pile) -> list[Any]:
    reads = []
    for verdict, is_reverse, bases, aligned, insertions in pile.reads:
        read: list[Any] = [2 * verdict + is_reverse, bases.rstrip()]
        is_clipped = len(aligned) < len(bases.strip())
        if insertions or is_clipped:
            read.append([(at, len(added), added[:_INSERTED_SHOWN]) for at, added in insertions.items()])
        reads.append(read + [aligned.start, aligned.stop] * is_clipped)
    return [pile.alt_strands, pile.poorly_mapped, reads]
