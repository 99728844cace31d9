"""One place in a tumour and its normal, as the kernels see it and as their twins do."""

import random
from typing import NamedTuple

import numpy as np
import pysam

from tests.kernels.bam_bytes import LETTERS, write_bam, write_fasta
from tests.kernels.twins.reads import Contig, Read, usable_segments
from tests.kernels.twins.scan import Allele
from varhone.execution.plan import Span
from varhone.genome.reference import Reference
from varhone.reads.alignments import inspect
from varhone.reads.flags import UNTRUSTED
from varhone.somatic.features.layout import describe, pair_evidence, propose
from varhone.somatic.learning.library import learn_library
from varhone.somatic.respelling.haplotypes import REACH
from varhone.somatic.rules import DEFAULT_RULES
from varhone.somatic.scanning.candidates import DEL, INS, find_candidates
from varhone.somatic.scanning.tally import Tally
from varhone.somatic.scanning.windows import HALO, PairWalker, Window

MIN_MAPQ = 10


class Scene(NamedTuple):
    window: Window
    contig: Contig
    tumor: list[Read]
    normal: list[Read]

    @property
    def samples(self):
        return (self.window.tumor, self.tumor), (self.window.normal, self.normal)


def write_pair(folder, contigs, tumor, normal):
    """The paths of the reference, the tumour and the normal."""
    bams = write_bam(folder / "tumor.bam", contigs, tumor), write_bam(folder / "normal.bam", contigs, normal)
    return write_fasta(folder / "reference.fa", contigs), *bams


def walker(fasta, tumor, normal, ignored_flags=UNTRUSTED):
    reference = Reference(fasta)
    return PairWalker(inspect(tumor, reference), inspect(normal, reference), fasta, MIN_MAPQ, ignored_flags)


def load_scene(paths, name, start=0, stop=None, ignored_flags=UNTRUSTED):
    fasta, *bams = paths
    with pysam.FastaFile(str(fasta)) as file:
        contig = Contig(file.fetch(name))
    stop = stop or len(contig)
    (window,) = walker(*paths, ignored_flags).windows(Span(name, start, stop))
    samples = (usable_segments(bam, fasta, name, start - HALO, stop + HALO, ignored_flags) for bam in bams)
    return Scene(window, contig, *([Read(segment, contig) for segment in sample] for sample in samples))


def scene_of(folder, bases, records):
    """One contig, with the same reads in both samples."""
    records = sorted(records, key=lambda record: record.start)
    return load_scene(write_pair(folder, {"only": bases}, records, records), "only")


def well_mapped(reads):
    return [read for read in reads if read.mapq >= MIN_MAPQ]


def letters(codes):
    return "".join(LETTERS[code] for code in codes)


def candidates_of(window, rules=DEFAULT_RULES, at_most=None):
    found = find_candidates(window, Tally(window.tumor.scan), rules, window.start, window.stop)
    if at_most is None or len(found) <= at_most:
        return found
    return found[sorted(random.Random(0).sample(range(len(found)), at_most))]


def inputs_of(window, paths, read_type, rules=DEFAULT_RULES):
    """The window's own candidates, evidence and network inputs, as if its reads were of this type."""
    reference = Reference(paths[0])
    library = learn_library(inspect(paths[1], reference), reference, MIN_MAPQ, UNTRUSTED)
    window = window._replace(read_type=read_type)
    proposal = propose(window, rules, library, REACH, lambda found: np.ones(len(found.counts), bool))
    positions = proposal.candidates["position"]
    proposal = proposal.only((window.start <= positions) & (positions < window.stop))
    evidence = pair_evidence(proposal.window, proposal.candidates, proposal.window.tumor.scan.pool)
    return proposal.candidates["id"], evidence, describe(proposal, evidence)


def allele_of(candidate, pool):
    position, length, at = (int(candidate[field]) for field in ("position", "length", "pool_at"))
    if candidate["kind"] == DEL:
        return Allele(position, deleted=length)
    bases = letters(pool[at : at + length])
    return Allele(position, inserted=bases) if candidate["kind"] == INS else Allele(position, bases)
