"""Reads and contigs as strings and lists."""

import re
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import pysam

BASES = frozenset("ACGT")


class Contig:
    """Indexed like a string that is N wherever the base is unknown, and beyond both ends."""

    def __init__(self, bases):
        self.bases = re.sub("[^ACGT]", "N", bases.upper())

    def __len__(self):
        return len(self.bases)

    def __getitem__(self, at):
        if isinstance(at, slice):
            inside = self.bases[max(at.start, 0) : max(at.stop, 0)]
            return ("N" * (min(at.stop, 0) - at.start) + inside).ljust(at.stop - at.start, "N")
        return self.bases[at] if 0 <= at < len(self.bases) else "N"


class Element(NamedTuple):
    operation: str
    length: int
    offset: int
    position: int


def elements_of(segment):
    """The alignment in its plainest spelling: no padding, nothing empty, M for = and X, and runs joined."""
    spelt = [
        ("MIDNSHPMM"[code], length) for code, length in segment.cigartuples or [] if length and code != 6
    ]
    elements, offset, position = [], 0, segment.reference_start
    for operation, run in groupby(spelt, lambda pair: pair[0]):
        length = sum(length for _, length in run)
        elements.append(Element(operation, length, offset, position))
        offset += length * (operation in "MIS")
        position += length * (operation in "MDN")
    return elements


class Read:
    def __init__(self, segment, contig):
        self.segment, self.contig = segment, contig
        self.start, self.end, self.mapq = segment.reference_start, segment.reference_end, segment.mapq
        self.elements = elements_of(segment)
        self.left_clip, self.right_clip = (self.elements[end].operation in "SH" for end in (0, -1))
        self.qualities = [min(quality, 93) for quality in segment.query_qualities or [25] * len(self.bases)]

    @cached_property
    def over(self):
        """For each position of the span: the operation, and the offset of the base there or else the next."""
        return {
            position + step: (operation, offset + step * (operation == "M"))
            for operation, length, offset, position in self.elements
            if operation in "MDN"
            for step in range(length)
        }

    @cached_property
    def bases(self):
        bases = list(self.segment.query_sequence)
        for position, (operation, offset) in self.over.items() if "=" in bases else ():
            if operation == "M" and bases[offset] == "=":
                bases[offset] = self.contig[position]
        return "".join(bases)


def usable_segments(path, fasta, contig, start, stop, ignored_flags):
    with pysam.AlignmentFile(str(path), reference_filename=str(fasta)) as file:
        return [
            segment
            for segment in file.fetch(contig, max(start, 0), stop)
            if not segment.flag & ignored_flags
            and segment.query_sequence
            and any(element.operation in "MDN" for element in elements_of(segment))
        ]


def integer_tag(segment, name, default):
    value = segment.get_tag(name) if segment.has_tag(name) else None
    return value if isinstance(value, int) else default
