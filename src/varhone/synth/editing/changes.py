"""Which variants are to be written into which reads of a batch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from varhone.genome.bases import encode
from varhone.genome.variants import Variant

# `row` is the read's. `ref` and `alt` are where the two alleles' bases begin.
CHANGE = np.dtype([(field, np.int64) for field in ("row", "position", "stop", "ref", "alt", "alt_length")])


class Changes(NamedTuple):
    table: np.ndarray
    """Of CHANGE, sorted by row and then position. No two of one read share their bases."""
    alleles: np.ndarray


def changes_of(variants: Sequence[Variant], rows: np.ndarray, numbers: np.ndarray) -> Changes:
    """Each of `rows` gets the variant that `numbers` names for it."""
    shapes = [(variant.position, len(variant.ref), len(variant.alt)) for variant in variants]
    positions, ref_lengths, alt_lengths = np.array(shapes, np.int64).reshape(-1, 3).T
    alts = np.cumsum(ref_lengths + alt_lengths) - alt_lengths
    columns = np.column_stack([positions, positions + ref_lengths, alts - ref_lengths, alts, alt_lengths])
    alleles = encode("".join(variant.ref + variant.alt for variant in variants))
    return Changes(_table(rows, *columns[numbers].T), alleles)


def with_substitutions(changes: Changes, found: np.ndarray) -> Changes:
    """Add those rows of read, position, old base and new base that none of `changes` covers."""
    table, places = changes.table, found[:, 0] << 32 | found[:, 1]
    starts, stops = (np.sort(table["row"] << 32 | table[field]) for field in ("position", "stop"))
    found = found[starts.searchsorted(places, "right") == stops.searchsorted(places, "right")]
    rows, positions, refs = found[:, 0], found[:, 1], len(changes.alleles) + 2 * np.arange(len(found))
    table = np.concatenate(
        [table, _table(rows, positions, positions + 1, refs, refs + 1, np.ones_like(refs))]
    )
    alleles = np.concatenate([changes.alleles, found[:, 2:].astype(np.uint8).ravel()])
    return Changes(table[np.lexsort([table["position"], table["row"]])], alleles)


def _table(*columns: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.column_stack(columns), np.int64).view(CHANGE).ravel()
