"""The cohort matrix that `cnv depth` stores, and what its numbers can mean."""

import gzip
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, get_args

from varhone.cnv.cohort import Cohort
from varhone.cnv.measures import Measure
from varhone.errors import InputError
from varhone.files import PathArg, staged
from varhone.tables import escaped

FORMAT_VERSION = 1
_VERSION_KEY = "varhone_depth_format"
_CELLS_AT_ONCE = 1 << 18


def check_matrix_name(output: Path) -> None:
    if not output.name.lower().endswith((".tsv", ".tsv.gz")):
        raise InputError(output, "is not the name of a depth matrix", "end it with .tsv or .tsv.gz")


def write_matrix(output: Path, cohort: Cohort, measure: Measure, min_mapq: int) -> None:
    notes = {_VERSION_KEY: FORMAT_VERSION, "measure": measure, "min_mapq": min_mapq}
    with staged(output) as draft, draft.open("wb") as raw:
        compressed = output.suffix.lower() == ".gz"
        packed = gzip.GzipFile("", "wb", 3, raw, mtime=0) if compressed else raw
        with io.TextIOWrapper(packed, "utf-8", newline="") as text:
            text.writelines(f"##{key}={value}\n" for key, value in notes.items())
            text.write("\t".join(["chrom", "start", "end", "gc", *map(escaped, cohort.samples)]) + "\n")
            text.writelines(_rows(cohort, "%.0f" if measure == "reads" else "%.6g"))


def _rows(cohort: Cohort, number: str) -> Iterator[str]:
    targets, step = cohort.targets, _CELLS_AT_ONCE // (len(cohort.samples) + 3) + 1
    layout = "\t%d\t%d\t%.4g" + f"\t{number}" * len(cohort.samples) + "\n"
    for contig, first, last in zip(targets.contigs, targets.firsts, targets.firsts[1:], strict=False):
        for at in range(first, last, step):
            rows = slice(at, min(at + step, last))
            columns = [column[rows].tolist() for column in (targets.starts, targets.ends, targets.gc)]
            cells = zip(*columns, *cohort.depth[:, rows].tolist(), strict=True)
            yield "".join(contig + (layout % row).replace("nan", "NA") for row in cells)


class Notes(NamedTuple):
    """What the lines above a matrix say of it. Those of others say nothing."""

    is_ours: bool
    measure: Measure | None
    min_mapq: int | None


def read_notes(path: PathArg, preamble: Iterable[str]) -> Notes:
    """Refuses another version."""
    notes = {note[1]: note[2] for line in preamble if (note := re.match(r'"?##(\w+)=([\w.]*)', line))}
    if notes.get(_VERSION_KEY, str(FORMAT_VERSION)) != str(FORMAT_VERSION):
        cause = (
            f"is in depth format {notes[_VERSION_KEY][:20]}, and this varhone reads format {FORMAT_VERSION}"
        )
        raise InputError(path, cause, "upgrade varhone, or run `varhone cnv depth` again")
    measure = next((one for one in get_args(Measure) if one == notes.get("measure")), None)
    min_mapq = int(notes["min_mapq"]) if re.fullmatch("[0-9]{1,3}", notes.get("min_mapq", "")) else None
    return Notes(_VERSION_KEY in notes, measure, min_mapq)
