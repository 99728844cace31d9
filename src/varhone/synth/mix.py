"""A labelled pair from two people, as in the NeuSomatic paper: one's own variants stand for somatic ones."""

import heapq
from collections.abc import Iterator
from pathlib import Path

from varhone.errors import InputError, require_range
from varhone.execution.workers import Progress, thread_count
from varhone.files import PathArg, staged_folder
from varhone.genome.regions import Interval, Regions
from varhone.somatic.inputs import open_pair
from varhone.synth.bams import Read, ReadSource, pair_bams, spans_of
from varhone.synth.pair import PairFolder, write_labels
from varhone.synth.planting import chance
from varhone.synth.survey import MIN_DEPTH, Allele, survey

_TAGS = ("NM", "AS", "XS")


def mix(
    host: PathArg,
    donor: PathArg,
    reference: PathArg,
    output: PathArg,
    *,
    regions: PathArg | None = None,
    purity: float = 0.5,
    contamination: float = 0.0,
    depth: float | None = None,
    normal_depth: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> PairFolder:
    """Write a pair folder whose normal is `host`, and whose tumour is `purity` `donor` and the rest `host`.

    `contamination` is the donor's share of the normal. No fragment is used twice, so `depth` defaults to the
    most that the reads allow; `normal_depth` defaults to `depth`.
    """
    require_range("purity", purity, 0.001, 1)
    require_range("contamination", contamination, 0, purity)
    for name, value in (("depth", depth), ("normal_depth", normal_depth)):
        require_range(name, 1 if value is None else value, 1)
    threads = thread_count(threads)
    inputs = open_pair(donor, host, reference, regions)
    people = (inputs.tumor, inputs.normal)
    with staged_folder(Path(output)) as folder:
        covered, alleles, available = survey(inputs, threads)
        if not covered.size:
            raise InputError(
                donor, f"has no place where it and {host} have {MIN_DEPTH} reads", "give deeper samples"
            )
        # By person (donor, host), then by role (tumour, normal).
        parts = ((purity, contamination), (1 - purity, 1 - contamination))
        if depth is None:
            depth = _deepest(parts, available, normal_depth)
        wanted = (depth, normal_depth or depth)
        shares = [
            [part * each / own for part, each in zip(row, wanted, strict=True)]
            for row, own in zip(parts, available, strict=True)
        ]
        for person, share, own in zip(people, shares, available, strict=True):
            if sum(share) > 1.000001:
                cause = f"has {own:.1f}x, and this mixture needs {sum(share) * own:.1f}x of it"
                raise InputError(person.path, cause, "ask for less depth")

        lengths = inputs.normal.lengths
        numbers = {contig: number for number, contig in enumerate(lengths)}
        sources = [ReadSource(person, inputs.reference) for person in people]

        def drawn(person: int, span: Interval) -> Iterator[tuple[int, Read]]:
            for read in sources[person].fetch(*span):
                read.query_name = name = f"{read.query_name}"[:250] + f":{person}"
                draw = chance(name, seed)
                if draw < sum(shares[person]):
                    mate = numbers.get(read.next_reference_name or "", -1)
                    yield int(draw >= shares[person][0]), _renumbered(read, numbers[span[0]], mate)

        spans = list(spans_of(covered, lengths))
        with pair_bams(folder, lengths, threads) as writers:
            for number, span in enumerate(spans, 1):
                for role, read in heapq.merge(
                    drawn(0, span), drawn(1, span), key=lambda row: row[1].reference_start
                ):
                    writers[role].add(read, _TAGS)
                for writer in writers:
                    writer.flush()
                if progress:
                    progress(number, len(spans))

        truth = [(a.variant, purity * a.first.alt / a.first.depth) for a in alleles if _is_donors_own(a)]
        unsure = Regions(a.interval for a in alleles if not (_is_donors_own(a) or _is_shared(a)))
        write_labels(folder, Path(output), inputs.reference, truth, covered.without(unsure))
    return PairFolder(Path(output))


def _deepest(
    parts: tuple[tuple[float, float], ...], available: tuple[float, float], normal_depth: float | None
) -> float:
    limits = [
        own / (in_tumor + in_normal) if normal_depth is None else (own - in_normal * normal_depth) / in_tumor
        for (in_tumor, in_normal), own in zip(parts, available, strict=True)
        if in_tumor or normal_depth is None
    ]
    return max(min(limits), 1)


def _renumbered(read: Read, contig: int, mate_contig: int) -> Read:
    """The read with the contig numbers of the output, which follows the host's header."""
    if (read.reference_id, read.next_reference_id) == (contig, mate_contig):
        return read
    # pysam checks new numbers against the header that a read came with, so this one is rebuilt without it.
    copy = Read()
    for field in (
        "query_name", "flag", "reference_start", "mapping_quality", "cigartuples", "next_reference_start",
        "template_length", "query_sequence", "query_qualities",
    ):  # fmt: skip
        setattr(copy, field, getattr(read, field))
    copy.set_tags([(tag, read.get_tag(tag)) for tag in _TAGS if read.has_tag(tag)])
    copy.reference_id, copy.next_reference_id = contig, mate_contig
    return copy


def _is_donors_own(allele: Allele) -> bool:
    donor, host = allele.first, allele.second
    clearly_in_donor = donor.alt >= max(4, 0.3 * donor.depth)
    return clearly_in_donor and host.alt <= host.depth // 50 and host.ref >= max(MIN_DEPTH, 0.85 * host.depth)


def _is_shared(allele: Allele) -> bool:
    return allele.second.alt >= max(2, 0.1 * allele.second.depth)
