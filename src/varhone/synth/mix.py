"""A labelled pair from two people, as in the NeuSomatic paper: one's own variants stand for somatic ones."""

from pathlib import Path

import numpy as np

from varhone.errors import InputError, require_range
from varhone.execution.workers import Progress, thread_count
from varhone.files import PathArg, staged_folder
from varhone.genome.regions import Regions
from varhone.somatic.inputs import open_pair
from varhone.synth.bams.reading import ReadPool, spans_of
from varhone.synth.bams.writing import pair_bams
from varhone.synth.hashing import chance, salt_of
from varhone.synth.pair import PairFolder, write_labels
from varhone.synth.survey import MIN_DEPTH, Allele, survey
from varhone.synth.traits import traits_of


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
        traits = traits_of(inputs)
        covered, alleles, available = survey(inputs, traits, threads)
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
        pool, spans = ReadPool(people, inputs.reference, lengths), list(spans_of(covered, lengths))
        with pair_bams(folder, lengths, threads) as writers:
            for number, span in enumerate(spans, 1):
                for batch in pool.batches(span):
                    draws = chance(batch.table["fragment"], salt_of("roles", seed))
                    to_tumor, to_either = np.cumsum(shares, axis=1)[batch.table["sample"]].T
                    writers[0].add_batch(batch.only(draws < to_tumor))
                    writers[1].add_batch(batch.only((draws >= to_tumor) & (draws < to_either)))
                for writer in writers:
                    writer.flush()
                if progress:
                    progress(number, len(spans))

        errors = 2 * traits.gap_rate if traits.is_long else 0
        truth = [(a.variant, purity * a.fraction) for a in alleles if _is_donors_own(a, errors)]
        unsure = Regions(
            a.interval for a in alleles if not (_is_donors_own(a, errors) or _is_shared(a, errors))
        )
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


def _is_donors_own(allele: Allele, errors: float) -> bool:
    """`errors` is how much of the depth long reads may lose to their own."""
    donor, host = allele.first, allele.second
    clearly_in_donor = donor.alt >= max(4, (0.3 + errors / 2) * donor.depth)
    absent_from_host = host.alt <= (0.02 + errors / 2) * host.depth
    return clearly_in_donor and absent_from_host and host.ref >= max(MIN_DEPTH, (0.85 - errors) * host.depth)


def _is_shared(allele: Allele, errors: float) -> bool:
    """Noisy reads show every allele now and then, so they need a higher bar."""
    least = max(0.1, min(errors + 0.1, allele.fraction / 2))
    return allele.second.alt >= max(2, least * allele.second.depth)
