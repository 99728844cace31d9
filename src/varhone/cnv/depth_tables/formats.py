"""Each tool's depth table, recognised from its content and read as 0-based, half-open rows."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, islice, pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from varhone.cnv.depth_matrix import read_notes
from varhone.cnv.depth_samples import sample_of_file
from varhone.cnv.depth_tables.blocks import Block, Stack, block_of, require_samples
from varhone.cnv.depth_tables.parsing import Labels, Rows
from varhone.cnv.depth_tables.rows import numeric_rows
from varhone.cnv.measures import Measure
from varhone.cnv.targets import bed_rows
from varhone.errors import InputError
from varhone.files import PathArg, numbered_lines
from varhone.tables import SEPARATORS, Table, is_summary, open_table, split_row, unescaped

_PLACE_TITLES = re.compile(
    r"#? ?(chr|contig|seq|space)\w* (chrom_?)?(start|begin)\w* (chrom_?)?(end|stop)\w*"
)
_INTERVAL = re.compile(r"(.+):(\d+)(?:-(\d+))?", re.ASCII)
_NUMBER = re.compile(r"\d+(\.\d*)?(e[-+]?\d+)?", re.IGNORECASE)
_GC_TITLES = {"gc", "%gc", "gc_content"}
_ANNOTATIONS = {"name", "names", "gene", "exon", "strand", "width", "length", "mappability", ""}
_NO_SAMPLE = _GC_TITLES | _ANNOTATIONS
_UNNAMED_SAMPLE = {"depth", "coverage", "count", "counts", "reads", "mean"}
_OTHER_TABLES = {"log2", "sample", "call", "type", "cn", "copy_number", "score", "region", "mean_coverage"}
"""Columns of calls, segments and summaries, whose numbers must not pass for samples."""
_ROWS_TO_JUDGE_BY = 1000


class NotDepth(InputError):
    """A file that is something else, as opposed to a faulty depth file."""

    def __init__(
        self, path: Path, cause: str = "is not a depth file of a known kind", remedy: str = ""
    ) -> None:
        known = "a BAM, a CRAM, a matrix headed chrom, start, end and samples, or the depth of mosdepth, "
        super().__init__(path, cause, remedy or f"give {known}sambamba, GATK, CNVkit, XHMM or CoNIFER")


class DepthFile(NamedTuple):
    blocks: Iterator[Block]
    measure: Measure | None
    """None where the file does not say."""
    by_base: bool = False
    """Rows are bases, or runs of them, which mean nothing without targets."""
    omits_zeros: bool = False
    min_mapq: int | None = None


def open_depth(path: Path, targets: PathArg | None, prefer_counts: bool = False) -> DepthFile:
    """`targets` serves CoNIFER, whose rows are numbered lines of that file; `prefer_counts`, sambamba."""
    if headerless := _headerless(path, targets):
        return headerless
    table = open_table(path, lambda fields: _reader_for(fields) is not None)
    if table is None or (reader := _reader_for(table.header)) is None:
        raise NotDepth(path)
    return _sambamba(path, table, "reads") if prefer_counts and reader is _sambamba else reader(path, table)


def _reader_for(header: list[str]) -> Callable[[Path, Table], DepthFile] | None:
    titles = _lower(header)
    if titles[:3] == ["ref", "pos", "cov"]:
        return _sambamba_bases
    if titles[:2] == ["target", "total_coverage"]:
        return _depth_of_coverage
    if header[1:] and header[0][:1] != "@" and all(map(_INTERVAL.fullmatch, header[1:])):
        return _xhmm
    if (places := _place_columns(titles)) != (0, 1, 2):
        return _matrix if places else None
    if titles == ["contig", "start", "end", "count"]:
        return _collect_read_counts
    if ("readcount", "meancoverage") in pairwise(titles):
        return _sambamba
    return _cnvkit if "log2" in titles else _matrix


def _lower(header: list[str]) -> list[str]:
    return [title.lower() for title in header]


def _place_columns(titles: list[str]) -> tuple[int, ...]:
    """Of contig, start and end, if nothing but row numbers and annotations come before them."""
    places = tuple(islice((at for at, title in enumerate(titles) if title not in _NO_SAMPLE), 3))
    return places if _PLACE_TITLES.fullmatch(" ".join(titles[at][:40] for at in places)) else ()


def _peek(table: Table) -> tuple[Table, list[str]]:
    """The table, whole, and the cells of its first row."""
    first = list(islice(table.lines, 1))
    cells = split_row(first[0][1], table.separator) if first else []
    return table._replace(lines=chain(first, table.lines)), cells


def _is_row(fields: list[str]) -> bool:
    return len(fields) >= 3 and fields[1].isdecimal() and all(map(_NUMBER.fullmatch, (fields[2], fields[-1])))


def _preamble(path: Path) -> Iterator[str]:
    return takewhile(lambda line: line.lstrip('"')[:1] in "#@", (line for _, line in numbered_lines(path)))


def _blocks(
    path: Path,
    table: Table,
    columns: list[int],
    samples: list[str],
    origin: int = 0,
    places: tuple[int, ...] = (0, 1, 2),
) -> Iterator[Block]:
    """`origin` is the number of a contig's first base; `places`, the columns of contig, start and end."""
    for rows in numeric_rows(path, table, [*places[1:], *columns], places[:1]):
        starts, ends = rows.values[:, :2].T
        yield block_of(path, rows, samples, rows.labels[0], starts - origin, ends, rows.values[:, 2:])


def _matrix(path: Path, table: Table) -> DepthFile:
    titles, notes, (table, first) = _lower(table.header), read_notes(path, _preamble(path)), _peek(table)
    if not notes.is_ours and _OTHER_TABLES.intersection(titles):
        raise NotDepth(path)
    places, gc = _place_columns(titles), [at for at, title in enumerate(titles) if title in _GC_TITLES][:1]
    # Numbers under no title, or in our own matrix under any, are some sample's.
    numeric = {at for at, cell in enumerate(first) if _NUMBER.fullmatch(cell) or cell == "NA"}
    columns = [
        at
        for at, title in enumerate(titles)
        if at > places[-1]
        and at not in gc
        and (title not in _NO_SAMPLE or (at in numeric and (notes.is_ours or not title)))
    ]
    if not columns:
        raise NotDepth(path)
    samples = [unescaped(table.header[column]) for column in columns]
    if len(samples) == 1 and samples[0].lower() in _UNNAMED_SAMPLE and not notes.is_ours:
        samples = [sample_of_file(path)]
    else:
        _check_samples(path, samples, may_be_summaries=not notes.is_ours)
    blocks = _blocks(path, table, gc + columns, samples, places=places)
    if gc:
        blocks = (block._replace(gc=block.values[:, 0], values=block.values[:, 1:]) for block in blocks)
    return DepthFile(blocks, notes.measure, min_mapq=notes.min_mapq)


def _check_samples(path: Path, samples: list[str], may_be_summaries: bool = True) -> None:
    require_samples(path, len(samples))
    for sample, count in Counter(samples).items():
        if count > 1 or not sample:
            cause = f"names sample {sample[:40]!r} {count} times" if sample else "has a sample with no name"
            raise InputError(path, cause, "give each sample once, under its own name")
        if may_be_summaries and is_summary(sample):
            raise InputError(path, f"{sample[:40]!r} is a summary, not a sample", "remove or rename it")


def _collect_read_counts(path: Path, table: Table) -> DepthFile:
    if not table.header[0].isupper() and not any(line.startswith("@") for line in _preamble(path)):
        return _matrix(path, table)
    groups = (re.match(r"@RG\t(?:.*\t)?SM:([^\t]+)", line) for line in _preamble(path))
    sample = next((group[1] for group in groups if group), sample_of_file(path))
    return DepthFile(_blocks(path, table, [3], [sample], origin=1), "reads")


def _cnvkit(path: Path, table: Table) -> DepthFile:
    titles, (table, first) = _lower(table.header), _peek(table)
    remedy = "give each sample's .targetcoverage.cnn from CNVkit 0.8 or later"
    if "depth" not in titles or {"spread", "weight", "probes"}.intersection(titles):
        raise NotDepth(path, "holds CNVkit's ratios or segments, not raw depth", remedy)
    if not first or {"Antitarget", "Background"}.intersection(first):
        raise NotDepth(path, "holds none of CNVkit's on-target bins", remedy)
    return DepthFile(_blocks(path, table, [titles.index("depth")], [sample_of_file(path)]), "mean")


def _sambamba(path: Path, table: Table, measure: Measure = "mean") -> DepthFile:
    # The BED's other columns are copied into the middle of each row, and the header miscounts them.
    kept = len(table.header) - _lower(table.header).index("readcount")
    split = ((number, line.split(table.separator)) for number, line in table.lines)
    lines = ((number, table.separator.join(row[:3] + row[3:][-kept:])) for number, row in split)
    trimmed = Table(table.header[:3] + table.header[-kept:], table.separator, lines)

    def blocks() -> Iterator[Block]:
        for rows in numeric_rows(path, trimmed, [1, 2, 3, 4], _with_sample(trimmed, "samplename")):
            starts, ends, counts, means = rows.values.T
            depth = counts if measure == "reads" else means
            block = block_of(path, rows, [], rows.labels[0], starts, ends, depth[:, None])
            yield from _by_sample(path, rows, block)

    return DepthFile(blocks(), measure)


def _sambamba_bases(path: Path, table: Table) -> DepthFile:
    def blocks() -> Iterator[Block]:
        gaps = [column for column, title in enumerate(_lower(table.header)) if title in ("del", "refskip")]
        for rows in numeric_rows(path, table, [1, 2, *gaps], _with_sample(table, "sample")):
            places, depth = rows.values[:, 0], rows.values[:, 1] - rows.values[:, 2:].sum(axis=1)
            block = block_of(
                path, rows, [], rows.labels[0], places, places + 1, np.maximum(depth, 0)[:, None]
            )
            yield from _by_sample(path, rows, block)

    return DepthFile(blocks(), "mean", by_base=True, omits_zeros=True)


def _with_sample(table: Table, title: str) -> list[int]:
    titles = _lower(table.header)
    return [0, titles.index(title)] if title in titles else [0]


def _by_sample(path: Path, rows: Rows, block: Block) -> Iterator[Block]:
    """sambamba gives each sample rows of its own, and names it * if the reads do not."""
    names, codes = rows.labels[1] if rows.labels[1:] else Labels.of(["*"], len(rows.numbers))
    for code, name in enumerate(names):
        own, samples = np.flatnonzero(codes == code), [sample_of_file(path) if name == "*" else name]
        contigs = block.contigs._replace(codes=block.contigs.codes[own])
        yield Block(samples, block.lines[own], contigs, block.starts[own], block.ends[own], block.values[own])


def _depth_of_coverage(path: Path, table: Table) -> DepthFile:
    columns = [column for column, title in enumerate(_lower(table.header)) if title.endswith("_mean_cvg")]
    if not columns:
        raise NotDepth(path)
    samples = [table.header[column][: -len("_mean_cvg")] for column in columns]
    _check_samples(path, samples)
    blocks = (
        block_of(path, rows, samples, *_intervals(rows.labels[0].by_row()), rows.values)
        for rows in numeric_rows(path, table, columns)
    )
    return DepthFile(blocks, "mean")


def _xhmm(path: Path, table: Table) -> DepthFile:
    """A row for each sample and a column for each target."""

    def blocks() -> Iterator[Block]:
        samples, depths = [], Stack()
        for rows in numeric_rows(path, table, list(range(1, len(table.header)))):
            samples += rows.labels[0].by_row()
            require_samples(path, len(samples))
            depths.add(rows.values)
        if samples:
            _check_samples(path, samples)
            depth = depths.array().T
            header = Rows(np.ones(len(depth), int), [], depth)
            yield block_of(path, header, samples, *_intervals(table.header[1:]), depth)

    return DepthFile(blocks(), "mean")


def _intervals(texts: list[str]) -> tuple[Labels, np.ndarray, np.ndarray]:
    """From GATK's 1-based, inclusive contig:start-end or contig:position. NaN for anything else."""
    found = [_INTERVAL.fullmatch(text) for text in texts]
    spans = np.array([(one[2], one[3] or one[2]) if one else ("nan", "nan") for one in found], float)
    return Labels.of([one[1] if one else "" for one in found]), spans[:, 0] - 1, spans[:, 1]


def _headerless(path: Path, targets: PathArg | None) -> DepthFile | None:
    """The files of mosdepth and CoNIFER, which only their numbers tell apart from a BED and each other."""
    lines = numbered_lines(path)
    head = list(islice(lines, 1))
    separator = next((one for one in SEPARATORS if head and _is_row(split_row(head[0][1], one))), None)
    if separator is None or (width := len(split_row(head[0][1], separator))) > 5:
        return None
    split = (split_row(line, separator) for _, line in chain(head, islice(lines, _ROWS_TO_JUDGE_BY - 1)))
    rows, sample = [row for row in split if len(row) == width and _is_row(row)], [sample_of_file(path)]
    table = Table([f"column {number + 1}" for number in range(width)], separator, numbered_lines(path))
    has_decimals = any("." in row[-1] for row in rows)
    if width == 3 and has_decimals and rows[0][0] == "1" and sum(row[0] == "1" for row in rows) == 1:
        return DepthFile(_conifer(path, table, targets), "reads")
    # A fifth column is there if the regions were named; a matrix that lost its header has a depth instead.
    is_named = width == 5 and not any("." in row[3] and _NUMBER.fullmatch(row[3]) for row in rows)
    if has_decimals and (width == 4 or is_named):
        return DepthFile(_blocks(path, table, [width - 1], sample), "mean")
    steps = pairwise([["", "", ""], *rows])
    if width == 4 and all(row[1] == (last[2] if row[0] == last[0] else "0") for last, row in steps):
        return DepthFile(_blocks(path, table, [3], sample), "mean", by_base=True)
    return None


def _conifer(path: Path, table: Table, targets: PathArg | None) -> Iterator[Block]:
    """Probe number, read count and RPKM."""
    remedy = "give CoNIFER's probes file as --targets"
    if targets is None:
        raise InputError(path, "numbers its targets without placing them", remedy)
    contigs, starts, ends = bed_rows(targets)
    chunks = list(numeric_rows(path, table, [0, 1], texts=()))
    values = np.concatenate([rows.values for rows in chunks])
    if not np.array_equal(values[:, 0], np.arange(len(contigs)) + 1):
        raise InputError(path, f"its {len(values)} probes are not the {len(contigs)} of {targets}", remedy)
    lines = np.concatenate([rows.numbers for rows in chunks])
    yield Block([sample_of_file(path)], lines, Labels.of(contigs), starts, ends, values[:, 1:])
