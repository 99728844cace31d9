"""A cohort's BAM and CRAM files, checked one by one and against each other."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

from varhone.cnv.depth_samples import claim_samples, sample_of_file
from varhone.errors import InputError
from varhone.execution.sheet import Column, Entry, SamplesFailed, read_sheet
from varhone.files import PathArg
from varhone.genome.contigs import contig_key
from varhone.genome.reference import Reference
from varhone.reads.alignments import Alignments, inspect

_BAM = Column(
    "bam",
    ("cram", "bam file", "bam path", "cram file", "cram path", "bams", "crams", "bam/cram", "alignment",
     "alignments", "path", "file", "file path", "file name"),
)  # fmt: skip
_log = logging.getLogger(__name__)


class Failures:
    """A bad sample of a sheet is reported and left out. Without a sheet, it ends the run."""

    def __init__(self, sheet: PathArg | None) -> None:
        self.sheet, self.errors = sheet, dict[str, InputError]()

    @contextmanager
    def of(self, sample: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.add(sample, error)

    def add(self, sample: str, error: InputError) -> None:
        if self.sheet is None:
            raise error
        if self.errors.setdefault(sample, error) is error:
            _log.error("sample %s failed: %s", sample, error)

    def spared(self, files: list[Alignments]) -> list[int]:
        """The numbers of the files that have not failed. There must be some."""
        numbers = [number for number, file in enumerate(files) if sample_of(file) not in self.errors]
        if not numbers:
            self.report("none is left to write")
        return numbers

    def report(self, outcome: str) -> None:
        if self.sheet and self.errors:
            raise SamplesFailed(self.sheet, self.errors, outcome)


def read_entries(sheet: PathArg) -> list[Entry]:
    entries, owners = read_sheet(sheet, [_BAM]), dict[str, Entry]()
    for entry in entries:
        if (first := owners.setdefault(os.path.realpath(entry.files["bam"]), entry)) is not entry:
            cause = f"gives {entry.sample!r} the file of {first.sample!r}"
            raise InputError(entry.source, cause, "give each sample its own file")
    return entries


def inspect_entries(
    entries: list[Entry], reference: Reference | None, failures: Failures
) -> list[Alignments]:
    files = []
    for entry in entries:
        with failures.of(entry.sample):
            files.append(replace(inspect(entry.files["bam"], reference), sample=entry.sample))
    _require_one_build(files, failures)
    return [files[number] for number in failures.spared(files)]


def inspect_cohort(paths: Sequence[PathArg], reference: Reference | None) -> list[Alignments]:
    """Check that the files are sound, of different samples and of one build."""
    files, owners = [inspect(path, reference) for path in paths], dict[str, Path]()
    for file in files:
        claim_samples(owners, [sample_of(file)], file.path)
    _require_one_build(files, Failures(None))
    return files


def _require_one_build(files: list[Alignments], failures: Failures) -> None:
    """The files at fault are those that differ from most, wherever they are listed."""
    key_of = cache(contig_key)
    votes: dict[str, Counter[int]] = defaultdict(Counter)
    examples: dict[tuple[str, int], Alignments] = {}
    for file in files:
        for contig, length in file.lengths.items():
            votes[key_of(contig)][length] += 1
            examples.setdefault((key_of(contig), length), file)
    usual = {key: lengths.most_common(1)[0][0] for key, lengths in votes.items()}
    for file in files:
        with failures.of(sample_of(file)):
            for contig, length in file.lengths.items():
                key = key_of(contig)
                # hg19 and GRCh37 are one build with different mitochondria.
                if length != usual[key] and key != "MT" and (other := examples[key, usual[key]]) is not file:
                    cause = f"contig {contig} has {length} bases, but {usual[key]} in {other.path}"
                    raise InputError(file.path, cause, "give reads that were aligned to one reference")


def sample_of(file: Alignments) -> str:
    return file.sample or sample_of_file(file.path)
