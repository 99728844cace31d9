"""Two pile-ups put on common columns, pruned and turned into bytes, by NeuSomatic's rules."""

import re

import numpy as np

from tests.kernels.twins.pileup import BQ, COUNT, LEFT_CLIP, MQ, NM, PLANES, RIGHT_CLIP, ROWS, STRAND, pile_up

WIDTH = 32


def _depth(columns):
    return max(column[:, COUNT].sum() for column in columns)


def _gap_column(values, depth):
    column = np.zeros((len(ROWS), len(PLANES)))
    column[0] = values
    column[0, COUNT] = depth
    return column


def _on_common_columns(groups, tumor_groups, widths):
    own, tumor = ([column for group in sample for column in group] for sample in (groups, tumor_groups))
    source = own if _depth(own) else tumor
    uncovered = _gap_column(np.max(source, axis=(0, 1)), _depth(source))
    if source is not own:
        uncovered[0, NM:] = 0
    groups = [[base if base.any() else uncovered, *slot] for base, *slot in groups]
    added = _gap_column(np.max([column[0] for group in groups for column in group], axis=0), _depth(source))
    added[0, [LEFT_CLIP, RIGHT_CLIP]] = 0
    widened = (group + [added] * (width - len(group)) for group, width in zip(groups, widths, strict=True))
    return np.array([column for group in widened for column in group])


def kept_columns(counts, reference, is_insertion):
    """`counts` is the tumour's columns by rows, and `reference` has a letter or a dash for each column."""
    total, depth, shown = len(counts), counts.sum(1).max(), counts[:, 1:].sum(1)
    gap_columns = {column for column in range(total) if reference[column] == "-"}
    protected, main_run = set(), range(0)
    if is_insertion and gap_columns:
        strongest = max(shown[column] for column in gap_columns)
        runs = [range(*match.span()) for match in re.finditer("--+", reference)]
        main_run = max(reversed(runs), key=len, default=range(0))
        if not any(shown[column] > 0.05 * strongest for column in main_run):
            main_run = range(0)
        protected = {column for column in gap_columns if shown[column] >= 0.7 * strongest}
        protected |= set(main_run if len(main_run) > 2 else ())

    def weak(limit):
        return {column for column in gap_columns - protected if shown[column] <= limit}

    kept = set(range(total)) - weak(0.06 * depth)
    if len(kept) > WIDTH:
        going = kept & weak(min(sorted(shown)[total - WIDTH - 1], max(depth // 5, 0.06 * depth)))
        if is_insertion and len(going) > 3 and len(kept - going) < WIDTH:
            going = set(sorted(going, key=lambda column: (shown[column], column))[:-4])
        kept -= going
    for inset in range(total // 10):
        for column in (inset, total - 1 - inset):
            if len(kept) > WIDTH and counts[column, ROWS.index(reference[column])] > 0.8 * depth:
                kept.discard(column)
    if len(kept) > WIDTH and len(main_run) > 2:
        kept -= set(main_run[: min(len(kept) - WIDTH, len(main_run) - 3)])
    elif len(kept) > WIDTH:
        kept -= {column for column in main_run if shown[column] <= 0.06 * depth}
    return sorted(kept)


def _as_bytes(samples, reference):
    totals = samples[0][:, :, COUNT].sum(1)
    on_reference = np.array([[letter == row for row in ROWS] for letter in reference]) * totals[:, None]
    channels = [on_reference / (totals.max() + 1e-5)]
    for plane in PLANES:
        for cells in samples:
            divisor = max(cells[:, :, plane].max(), {BQ: 41, MQ: 70}.get(plane, 100))
            if plane in (COUNT, STRAND, LEFT_CLIP, RIGHT_CLIP):
                divisor = cells[:, :, COUNT].max() + 1e-5
            channels.append(cells[:, :, plane] / divisor)
    return np.clip(np.array(channels) * 255, 0, 255).astype(np.uint8).transpose(0, 2, 1)


def matrix(tumor, normal, contig, allele):
    """The bytes, the centre and the two coverages. What is too wide is cut around the centre."""
    site = allele.position + (allele.deleted > 0)
    positions = range(max(allele.position - 7, 0), max(min(allele.position + 8, len(contig) - 2), site + 1))
    piles = [pile_up(reads, contig, positions) for reads in (tumor, normal)]
    widths = [max(map(len, groups)) for groups in zip(*piles, strict=True)]
    letters = (contig[at].ljust(width, "-") for at, width in zip(positions, widths, strict=True))
    reference = "".join(letters).replace("N", "-")
    samples = [_on_common_columns(groups, piles[0], widths) for groups in piles]

    kept = kept_columns(samples[0][:, :, COUNT], reference, bool(allele.inserted))
    centre = sum(column < sum(widths[: positions.index(site)]) for column in kept) + bool(allele.inserted)
    cut = max(min(centre - WIDTH // 2, len(kept) - WIDTH), 0)
    kept = kept[cut : cut + WIDTH]
    samples, margin = [cells[kept] for cells in samples], (WIDTH - len(kept)) // 2
    drawn = _as_bytes(samples, [reference[column] for column in kept])
    padded = np.pad(drawn, [(0, 0), (0, 0), (margin, WIDTH - len(kept) - margin)])
    return padded, min(centre - cut + margin, WIDTH - 1), [_depth(cells) for cells in samples]
