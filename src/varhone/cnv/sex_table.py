"""The table in which a lab says each sample's sex."""

import logging
from collections.abc import Sequence

import numpy as np

from varhone.cnv.ploidy import FEMALE, MALE, UNKNOWN
from varhone.cnv.sample_names import match_names
from varhone.errors import InputError
from varhone.files import PathArg
from varhone.tables import MISSING, columns_of, is_comment, open_table, require_lines, split_row, unescaped

_TITLES = {"sample": ("sample", "sampleid", "samplename", "name", "id"), "sex": ("sex", "gender")}
_SEXES = dict.fromkeys(("FEMALE", "F", "XX"), FEMALE) | dict.fromkeys(("MALE", "M", "XY"), MALE)
_SPELLINGS = _SEXES | dict.fromkeys((*MISSING, "UNKNOWN"), UNKNOWN)
MOST_LINES = 1_000_000
_log = logging.getLogger(__name__)


def read_sexes(path: PathArg | None, samples: Sequence[str]) -> np.ndarray:
    """From a table with columns `sample` and `sex`; UNKNOWN for samples that it leaves out."""
    if path is None:
        return np.full(len(samples), UNKNOWN)
    stated = _stated(path)
    sexes = {sample: stated[name] for name, sample in match_names(stated, samples, path).items()}
    given = np.array([sexes.get(sample, UNKNOWN) for sample in samples])
    if (given == UNKNOWN).all():
        cause = f"gives no sex for any sample of the depth ({samples[0]}, ...)"
        raise InputError(path, cause, "use the same names")
    if absent := [sample for sample in samples if sample not in sexes]:
        shown = ", ".join(absent[:3]) + ", ..." * (len(absent) > 3)
        _log.warning("warning: %s does not list %s, whose sex is taken from the depth", path, shown)
    return given


def _stated(path: PathArg) -> dict[str, int]:
    require_lines(path, MOST_LINES, "a table of sexes")
    table = open_table(
        path,
        lambda header: len(columns_of(header, _TITLES)) == len(_TITLES),
        is_row=lambda fields, _: any(field.upper() in _SEXES for field in fields),
    )
    if table is None:
        raise InputError(path, "has no columns named sample and sex", "add that header line")
    columns, stated = table.require_distinct(path, columns_of(table.header, _TITLES)), dict[str, int]()
    for number, line in table.lines:
        cells, where = split_row(line, table.separator), f"{path}, line {number}"
        name, text = (unescaped(cells[at]) if cells[at:] else "" for at in columns.values())
        if cells == table.header or not any(cells) or (is_comment(line) and text.upper() not in _SEXES):
            continue
        if (sex := _SPELLINGS.get(text.upper())) is None:
            raise InputError(where, f"{text[:40]!r} is no sex", "write female or male")
        if {sex, stated.get(name)} == {FEMALE, MALE}:
            raise InputError(
                where, f"gives {name[:40]!r} another sex than a line above", "remove one of them"
            )
        stated[name] = max(sex, stated.get(name, UNKNOWN))
    return stated
