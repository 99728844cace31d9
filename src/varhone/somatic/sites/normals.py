"""A panel of normals: the alleles that recur in people without the tumour."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from varhone.errors import InputError, require_range
from varhone.execution.identity import fingerprint
from varhone.execution.plan import Span
from varhone.execution.workers import Progress, run_in_order, thread_count
from varhone.files import PathArg, as_paths, check_output
from varhone.genome.reference import Reference
from varhone.genome.regions import load_regions
from varhone.genome.variants import Variant
from varhone.genome.vcf import check_vcf_name, write_vcf
from varhone.reads.alignments import require_contigs
from varhone.somatic.inputs import Inputs, open_single
from varhone.somatic.known import PANEL_FRACTION, PANEL_STAMP, PANEL_VERSION
from varhone.somatic.respelling.haplotypes import REACH, refine
from varhone.somatic.rules import DEFAULT_RULES, MAX_MNV, MIN_ALT_FRAGMENTS, CandidateRules
from varhone.somatic.scanning.candidates import as_variants, find_candidates
from varhone.somatic.scanning.gaps import is_gap
from varhone.somatic.scanning.tally import READS, Tally
from varhone.somatic.scanning.windows import Window
from varhone.somatic.weighing.evidence import FRAGMENTS, GOOD, Support, gather_evidence, supports
from varhone.somatic.weighing.support import ALT

_LOWEST_FRACTION = 0.02
"""Deep reads show nearly every allele at some lower fraction, hotspots too."""
_PART_BYTES = 256 << 20
_FIELDS = [
    '##INFO=<ID=PANEL_SAMPLES,Number=1,Type=Integer,Description="Normals that show the allele">',
    f'##INFO=<ID={PANEL_FRACTION},Number=1,Type=Float,Description="Its fraction in all their fragments">',
]


def somatic_panel(
    normals: Sequence[PathArg],
    reference: PathArg,
    output: PathArg,
    *,
    regions: PathArg | None = None,
    min_samples: int = 2,
    min_mapq: int = DEFAULT_RULES.min_mapq,
    keep_duplicates: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> int:
    """Write a VCF of the alleles that `min_samples` of the `normals` show, and return how many there are.

    Give it to `call_somatic` as `panel`.
    """
    files, output, threads = as_paths(normals), Path(output), thread_count(threads)
    rules = CandidateRules(min_mapq, keep_duplicates)
    require_range("min_samples", min_samples, 1)
    if len(files) < min_samples:
        cause = f"are {len(files)}, and an allele must be in {min_samples}"
        raise InputError("the normals", cause, "give more of them, or lower --min-samples")
    check_vcf_name(output)
    check_output(output, [*files, reference, regions])
    genome, seen = Reference(reference), dict[str, int]()
    for number, file in enumerate(files):
        if (first := seen.setdefault(fingerprint(file), number)) != number:
            raise InputError(file, f"is the same file as {files[first]}", "give each person once")
    samples = [open_single(file, reference, regions) for file in files]
    wanted = load_regions(regions, genome)
    for sample in samples:
        require_contigs(sample.tumor, genome, wanted.contigs if regions else list(samples[0].tumor.lengths))
    samples = [replace(sample, reference=genome, regions=wanted) for sample in samples]  # held only once
    parts = samples[0].balanced_parts(lambda size: math.ceil(size / _PART_BYTES))
    tasks = [(sample, part) for part in parts for sample in samples]
    shown = run_in_order(lambda: lambda task: _shown(*task, rules), tasks, threads)
    order, count = {contig: number for number, contig in enumerate(genome.lengths)}, 0

    def records() -> Iterator[str]:
        nonlocal count
        for done in range(1, len(parts) + 1):
            carriers, alts, depths = Counter[Variant](), Counter[Variant](), Counter[Variant]()
            for alleles in islice(shown, len(samples)):
                carriers.update(alleles.keys())
                alts.update({allele: support.alt for allele, support in alleles.items()})
                depths.update({allele: support.depth for allele, support in alleles.items()})
            recurrent = [allele for allele, number in carriers.items() if number >= min_samples]
            for allele in sorted(recurrent, key=lambda allele: (order[allele.contig], allele)):
                info = (
                    f"PANEL_SAMPLES={carriers[allele]};{PANEL_FRACTION}={alts[allele] / depths[allele]:.3f}"
                )
                yield f"{allele.contig}\t{allele.position + 1}\t.\t{allele.ref}\t{allele.alt}\t.\t.\t{info}"
            count += len(recurrent)
            if progress:
                progress(done, len(parts))

    meta = [f"{PANEL_STAMP}{PANEL_VERSION}", f"##normals={len(samples)}", *_FIELDS]
    write_vcf(output, genome, meta, [], records())
    return count


def _shown(sample: Inputs, part: list[Span], rules: CandidateRules) -> dict[Variant, Support]:
    """A walker is opened for each task, since one held for every normal would not fit in memory."""
    walker, shown = sample.walker(rules), dict[Variant, Support]()
    for window in (window for span in part for window in walker.windows(span)):
        shown.update(_shown_in(window, sample, rules))
    return shown


def _shown_in(window: Window, sample: Inputs, rules: CandidateRules) -> Iterator[tuple[Variant, Support]]:
    """As the reads' gaps spell them, and as a call would in a tumour whose own normal lacks them."""
    scan, tally = window.tumor.scan, Tally(window.tumor.scan)
    found = find_candidates(window, tally, rules, window.start - REACH, window.stop + REACH)
    reads, depths = tally.lookup(found["id"])[READS], scan.depth(found["position"])
    is_worth_counting = (reads >= MIN_ALT_FRAGMENTS) & (2 * reads >= _LOWEST_FRACTION * depths)
    found = found[is_worth_counting & sample.regions.near(window.contig, found["position"], MAX_MNV)]

    blank = scan._replace(events=scan.events[:0], gaps=scan.gaps[:0])
    lone = window._replace(normal=window.normal._replace(scan=blank))
    window, whole, rows = refine(lone, tally, Tally(blank), found)
    found = np.concatenate([found, whole[whole != found[rows]]])

    sums = gather_evidence(window, window.tumor, found, window.tumor.scan.pool)
    has_no_quality = is_gap(found["id"]) | window.read_type.is_long
    trusted = np.where(has_no_quality, sums[:, ALT, FRAGMENTS], sums[:, ALT, GOOD])
    for allele, count, (support,) in zip(
        as_variants(found, window), trusted, supports(sums[:, None]), strict=True
    ):
        is_shown = count >= MIN_ALT_FRAGMENTS and support.alt >= _LOWEST_FRACTION * support.depth
        if is_shown and window.start <= allele.position < window.stop:
            yield allele, support
