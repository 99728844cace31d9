"""Each sample's sex: from a table, or from its depth on X and Y."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from varhone.cnv.ploidy import FEMALE, MALE
from varhone.errors import InputError
from varhone.files import PathArg
from varhone.tables import open_table, split_row

UNKNOWN = -1
_SPELLINGS = {"female": FEMALE, "f": FEMALE, "xx": FEMALE, "male": MALE, "m": MALE, "xy": MALE}
_SPELLINGS |= dict.fromkeys(("", "na", "unknown"), UNKNOWN)
_ENOUGH_TARGETS = 5
# Shares of Y's targets that have a male's depth. Females reach 0.37 where probes also catch X.
_SURELY_MALE, _NO_Y = 0.6, 0.05
# A typical X target over a typical autosomal one: 0.5 to 0.75 in males and 0.9 to 1.4 in females, by kit.
_LOWEST_FEMALE_X, _HIGHEST_MALE_X = 0.65, 0.82


class Sexes(NamedTuple):
    sexes: np.ndarray
    guessed: np.ndarray
    """True where only X's depth against the autosomes' spoke, which differs between kits."""


def read_sexes(path: PathArg | None, samples: Sequence[str]) -> np.ndarray:
    """From a table with columns `sample` and `sex`; UNKNOWN for samples that it leaves out."""
    given = np.full(len(samples), UNKNOWN)
    if path is None:
        return given
    table = open_table(path, lambda fields: {"sample", "sex"} <= {field.lower() for field in fields})
    if table is None:
        raise InputError(path, "has no columns named sample and sex", "add that header line")
    header, numbers = [name.lower() for name in table.header], {name: row for row, name in enumerate(samples)}
    for line_number, line in table.lines:
        row = dict(zip(header, split_row(line, table.separator), strict=False))
        if (sex := _SPELLINGS.get(row.get("sex", "").lower())) is None:
            raise InputError(
                f"{path}, line {line_number}", f"{row['sex']!r} is no sex", "write female or male"
            )
        if row.get("sample") in numbers:
            given[numbers[row["sample"]]] = sex
    if (given == UNKNOWN).all():
        raise InputError(
            path, f"gives no sex for any sample of the depth ({samples[0]}, ...)", "use the same names"
        )
    return given


def infer_sexes(on_x: np.ndarray, on_y: np.ndarray, given: np.ndarray) -> Sexes:
    """Fill in `given` from depths by target and sample, scaled so that a typical autosomal target has 1.

    A clear Y settles a sample, so that 47,XXY and 45,X show as changes of X. The rest are placed by their X
    depth against the settled samples', or else against each other's.
    """
    on_x = np.nan_to_num(on_x)
    on_x = on_x[on_x.sum(1) > 0.1 * max(on_x.any(0).sum(), 1)]
    typical_x = np.median(on_x, axis=0) if len(on_x) else np.zeros(len(given))
    sexes = np.where(given == UNKNOWN, _by_y(on_x, typical_x, on_y), given)
    open_ = (sexes == UNKNOWN) & (typical_x > 0)
    guessed = np.zeros(len(given), bool)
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
    return Sexes(np.where(sexes == UNKNOWN, FEMALE, sexes), guessed)


def _by_y(on_x: np.ndarray, typical_x: np.ndarray, on_y: np.ndarray) -> np.ndarray:
    known = np.isfinite(on_y).sum(0)
    bar = 0.3 * np.where(typical_x > 0, typical_x, 0.5)
    share = (
        (on_y > bar).sum(0)
        / np.maximum(known, 1)
        / (np.maximum((on_x > bar).mean(0), 0.5) if len(on_x) else 1)
    )
    # No Y beside a single X is a woman with 45,X only if the kit captures Y in someone.
    lacks_y = (share < _NO_Y) & ((typical_x > _LOWEST_FEMALE_X) | (share > _SURELY_MALE).any())
    return np.select(
        [known < _ENOUGH_TARGETS, share > _SURELY_MALE, lacks_y], [UNKNOWN, MALE, FEMALE], UNKNOWN
    )


def _lower_cluster(x: np.ndarray) -> float | None:
    """The level of the lower of two groups that lie a doubling apart, if there are such groups."""
    ordered = np.sort(x)
    near, doubled = (
        np.searchsorted(ordered, middle + 0.25) - np.searchsorted(ordered, middle - 0.25, "right")
        for middle in (x, x + 1)
    )
    covered = (near + doubled) * (doubled > 0)
    return float(x[covered.argmax()]) if covered.max() > max(near.max(), 1) else None
