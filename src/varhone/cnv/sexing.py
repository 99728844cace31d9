"""Each sample's sex, from its depth on X and Y."""

from typing import NamedTuple

import numpy as np

from varhone.cnv.ploidy import FEMALE, MALE, UNKNOWN

_ENOUGH_TARGETS = 5
# Shares of Y's targets that have a male's depth. Females reach 0.37 where probes also catch X.
_SURELY_MALE, _NO_Y = 0.6, 0.05
# A typical X target over a typical autosomal one: 0.5 to 0.75 in males and 0.9 to 1.4 in females, by kit.
_LOWEST_FEMALE_X, _HIGHEST_MALE_X = 0.65, 0.82


class Sexes(NamedTuple):
    sexes: np.ndarray
    guessed: np.ndarray
    """True where neither the table, nor Y, nor a broad X beside other samples' could tell."""
    contradicted: np.ndarray
    """True where Y says otherwise than was given."""


def infer_sexes(on_x: np.ndarray, on_y: np.ndarray, given: np.ndarray, x_is_narrow: bool) -> Sexes:
    """Fill in `given` from depths by target and sample, scaled so that a typical autosomal target has 1.

    A clear Y settles a sample, so that 47,XXY and 45,X show as changes of X. The rest are placed by their X
    depth against the settled samples', or else against each other's. X is narrow if one CNV could cover half
    of its targets, and so pass for the other sex.
    """
    has_depth = np.isfinite(on_x).any(0) | np.isfinite(on_y).any(0)
    on_x = np.nan_to_num(on_x)
    on_x = on_x[on_x.sum(1) > 0.1 * max(on_x.any(0).sum(), 1)]
    typical_x = np.median(on_x, axis=0) if len(on_x) else np.zeros(len(given))
    share = _male_share(on_x, typical_x, on_y)
    by_y = np.where(np.isfinite(on_y).sum(0) < _ENOUGH_TARGETS, UNKNOWN, _by_y(share, typical_x))
    sexes = np.where(given == UNKNOWN, by_y, given)
    open_ = (sexes == UNKNOWN) & (typical_x > 0)
    guessed = open_ & x_is_narrow
    if open_.any():
        x = np.log2(np.median(on_x / on_x.mean(1, keepdims=True), axis=0) + 1e-6)
        settled = (sexes != UNKNOWN) & (typical_x > 0)
        male_x = (
            np.median(x[settled] - (sexes[settled] == FEMALE)) if settled.any() else _lower_cluster(x[open_])
        )
        if male_x is None:
            guessed = open_
            male_x = np.median(x[open_]) - (np.median(typical_x[open_]) > _HIGHEST_MALE_X)
        sexes[open_] = np.where(x[open_] < male_x + 0.5, MALE, FEMALE)
    # With no X to go by, any depth on Y makes a male; so does none on X, which takes a female two losses.
    left = (sexes == UNKNOWN) & has_depth
    sexes[left] = np.where((share[left] > _NO_Y) | bool(len(on_x)), MALE, FEMALE)
    contradicted = (by_y != UNKNOWN) & (by_y != sexes)
    return Sexes(np.where(sexes == UNKNOWN, FEMALE, sexes), guessed | left, contradicted)


def _male_share(on_x: np.ndarray, typical_x: np.ndarray, on_y: np.ndarray) -> np.ndarray:
    """Of Y's targets, allowing for the share of X's that fall as short."""
    bar = 0.3 * np.where(typical_x > 0, typical_x, 0.5)
    share = (on_y > bar).sum(0) / np.maximum(np.isfinite(on_y).sum(0), 1)
    return share / np.maximum((on_x > bar).mean(0), 0.5) if len(on_x) else share


def _by_y(share: np.ndarray, typical_x: np.ndarray) -> np.ndarray:
    # No Y beside a single X is a woman with 45,X only if the kit captures Y in someone.
    lacks_y = (share < _NO_Y) & ((typical_x > _LOWEST_FEMALE_X) | (share > _SURELY_MALE).any())
    return np.select([share > _SURELY_MALE, lacks_y], [MALE, FEMALE], UNKNOWN)


def _lower_cluster(x: np.ndarray) -> float | None:
    """The level of the lower of two groups that lie a doubling apart, if there are such groups."""
    ordered = np.sort(x)
    near, doubled = (
        np.searchsorted(ordered, middle + 0.25) - np.searchsorted(ordered, middle - 0.25, "right")
        for middle in (x, x + 1)
    )
    covered = (near + doubled) * (doubled > 0)
    return float(x[covered.argmax()]) if covered.max() > max(near.max(), 1) else None
