"""Writing verdicts as a table, a VCF, a BED file or DECoNT's table."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, compress
from pathlib import Path
from typing import TYPE_CHECKING

from varhone.cnv.calls import NO_CALL, Breakpoints, Evidence, Fields, Verdict
from varhone.cnv.cohort import Targets
from varhone.cnv.output_decont import decont_table
from varhone.cnv.output_vcf import write_verdict_vcf
from varhone.errors import InputError
from varhone.files import PathArg, staged
from varhone.frames import data_frame
from varhone.genome.contigs import contig_key
from varhone.tables import cell, escaped

if TYPE_CHECKING:
    from pandas import DataFrame

_ENDINGS = ".tsv", ".vcf", ".vcf.gz", ".bed", ".txt"
_AS_POLISHED = Fields()


def check_format(output: Path, endings: tuple[str, ...] = _ENDINGS) -> None:
    if not output.name.lower().endswith(endings):
        choices = " or ".join(filter(None, [", ".join(endings[:-1]), endings[-1]]))
        raise InputError(output, "does not name a format", f"end it with {choices}")


@contextmanager
def drafted(output: Path) -> Iterator[Path]:
    """Like `staged`, for writers that stage their own files: nothing appears until all have finished."""
    with staged(output) as draft:
        try:
            yield draft
        except InputError as error:
            if isinstance(error.__cause__, OSError) and draft.parent in Path(error.args[0]).parents:
                raise error.__cause__ from None  # to be told of the output, and not of its draft
            raise
        for index in (".tbi", ".csi"):  # an earlier file's, of the other kind, would mislead readers
            if not Path(f"{draft}{index}").exists():
                Path(f"{output}{index}").unlink(missing_ok=True)


def write_verdicts(
    output: Path,
    verdicts: Sequence[Verdict],
    targets: Targets,
    samples: Sequence[str],
    reference: PathArg | None = None,
    fields: Fields = _AS_POLISHED,
) -> None:
    """Write the format that `output` names, whole or not at all. `reference` gives a VCF its REF bases."""
    check_format(output)
    names = dict.fromkeys([*targets.contigs, *(verdict.original.contig for verdict in verdicts)])
    spellings = {contig_key(name): name for name in reversed(names)}
    respelt = {name: spellings[contig_key(name)] for name in names}
    contigs = {name: rank for rank, name in enumerate(dict.fromkeys(respelt.values()))}
    verdicts = [v._replace(original=v.original._replace(contig=respelt[v.original.contig])) for v in verdicts]
    suffix = output.suffix.lower()
    if suffix == ".tsv":
        return write_rows(output, _table(verdicts, fields, escaped))
    if suffix == ".txt":
        return write_rows(output, decont_table(verdicts))
    verdicts = sorted(verdicts, key=lambda v: (contigs[v.original.contig], v.original.start, v.original.end))
    if suffix == ".bed":
        return write_rows(output, _bed(verdicts))
    return write_verdict_vcf(output, verdicts, list(contigs), samples, reference, fields)


def write_rows(output: Path, rows: Iterable[Iterable[object]]) -> None:
    with staged(output) as draft, draft.open("w", encoding="utf-8") as handle:
        handle.writelines("\t".join(map(cell, row)) + "\n" for row in rows)


def verdict_frame(verdicts: Iterable[Verdict], fields: Fields) -> "DataFrame":
    columns, *rows = map(list, _table(verdicts, fields, str))
    return data_frame(rows, list(map(str, columns)))


def _table(
    verdicts: Iterable[Verdict], fields: Fields, text: Callable[[str], str]
) -> Iterator[Iterable[object]]:
    shown = {
        ("sample", "chrom", "start", "end"): True,
        ("caller_call",): fields.caller_call,
        ("call", "probability", "copy_number", "status", "caller", "caller_copy_number"): True,
        Evidence._fields: True,
        Breakpoints._fields: fields.breakpoints,
        ("genes", "exons"): fields.genes,
    }
    yield chain.from_iterable(compress(shown, shown.values()))
    for original, call, probability, copies, evidence, breakpoints, *names in verdicts:
        status = "not_assessable" if probability is None else "assessed"
        groups = (
            (text(original.sample), text(original.contig), original.start, original.end),
            (original.kind,),
            (call, probability, copies, status, text(original.caller) or None, original.copy_number),
            evidence,
            breakpoints or [None] * len(Breakpoints._fields),
            [name and text(name) for name in names],
        )
        yield chain.from_iterable(compress(groups, shown.values()))


def _bed(verdicts: Iterable[Verdict]) -> Iterator[Iterable[object]]:
    """ClassifyCNV stops at any line that lacks DEL or DUP in column 4, so there is no header."""
    for original, call, probability, *_ in verdicts:
        if call != NO_CALL:
            place = (original.contig, original.start, original.end)
            sample, caller = (name.replace("\t", " ") for name in (original.sample, original.caller))
            yield *place, call, sample, caller or None, probability
