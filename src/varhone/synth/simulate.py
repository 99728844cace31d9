"""A random reference and paired reads from it: for the demo, the tests and depths that real data lack."""

import random
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pysam

from varhone.files import PathArg, staged
from varhone.genome.reference import Reference, Stretch
from varhone.genome.regions import Interval, Regions
from varhone.reads.flags import PAIRED, PROPER_PAIR, REVERSE, SECOND_MATE
from varhone.reads.records import MATCH
from varhone.synth.bams.batches import MARGIN, Batch, new_batch
from varhone.synth.bams.writing import sorted_bam
from varhone.synth.editing.editor import Editor
from varhone.synth.editing.short_reads import edits_and_scores
from varhone.synth.settings import Planting
from varhone.synth.sites.drawing import Sequence, slippery_repeats
from varhone.synth.sites.index import SiteIndex, carried_by
from varhone.synth.sites.planting import Site, plan_sites, plan_slips
from varhone.synth.traits import Traits

_GERMLINE = Planting(spacing=1000, indel_share=0.15, decoy_share=0, min_fraction=0.5, max_fraction=0.5)
_MATE_REVERSE, _FIRST_MATE = 0x20, 0x40
_BATCH = 5000


def simulate_reference(output: PathArg, lengths: dict[str, int], seed: int = 0) -> Path:
    """Write an indexed FASTA of random sequence with a short tandem repeat every few hundred bases."""
    rng = random.Random(seed)
    with staged(Path(output)) as draft:
        with draft.open("w") as fasta:
            for contig, length in lengths.items():
                text = ""
                while len(text) < length:
                    unit = "".join(rng.choices("ACGT", [3, 1, 1, 3], k=rng.choice([1, 1, 1, 2, 2, 3, 4])))
                    text += "".join(rng.choices("ACGT", [3, 2, 2, 3], k=rng.randint(50, 900)))
                    text += unit * (4 + int(rng.expovariate(0.2)))
                fasta.write(f">{contig}\n")
                fasta.writelines(f"{text[at : min(at + 60, length)]}\n" for at in range(0, length, 60))
        pysam.faidx(str(draft.absolute()))
    return Path(output)


def simulate_sample(
    reference: PathArg,
    output: PathArg,
    *,
    depth: float = 60,
    read_length: int = 150,
    fragment_length: int = 380,
    hidden_error_rate: float = 1e-4,
    slippage: float = 1.0,
    amplicons: bool = False,
    seed: int = 0,
) -> Path:
    """Write one person's indexed BAM; the seed also picks the person's germline variants.

    Bases are misread as often as their qualities say. `hidden_error_rate` adds errors that qualities do not
    show, as PCR makes; `slippage` scales how often a fragment gains or loses a unit of a repeat. With
    `amplicons`, fragments are tiles of one length with fixed ends.
    """
    genome, rng = Reference(reference), random.Random(seed)
    editor = Editor([Traits(is_long=False, gap_rate=0, tags=("NM", "AS"))], seed)
    with staged(Path(output)) as draft, sorted_bam(draft, genome.lengths, f"person{seed}", 1) as writer:
        for number, (contig, length) in enumerate(genome.lengths.items()):
            stretch = genome.stretch(contig, -MARGIN - read_length, length + MARGIN + read_length)
            sites = SiteIndex(
                [(contig, 0, length)], lambda span: _germline_and_slips(genome, span, slippage, rng)
            )
            generator = np.random.default_rng([seed, number])
            layout = _lay_out(length, depth, read_length, fragment_length, amplicons, generator)
            for batch in _reads(contig, number, layout, stretch, read_length, hidden_error_rate, generator):
                writer.add_batch(editor.edit(batch, carried_by(batch.table, sites).as_changes(), stretch))
            writer.flush()
    return Path(output)


def _germline_and_slips(genome: Reference, span: Interval, slippage: float, rng: random.Random) -> list[Site]:
    sequence, (contig, start, stop) = Sequence.around(genome, *span), span
    tracts = Regions(
        (contig, first - 2, last + 2) for first, last, _ in slippery_repeats(sequence, start, stop)
    )
    sites = plan_sites(sequence, start, stop, Regions([span]).without(tracts), _GERMLINE, rng)
    for site in sites:
        site.fractions = (1.0, 1.0) if rng.random() < 0.35 else (0.5, 0.5)
    return sorted(sites + plan_slips(sequence, start, stop, slippage, rng), key=lambda site: site.variant)


def _lay_out(
    length: int,
    depth: float,
    read_length: int,
    fragment_length: int,
    amplicons: bool,
    generator: np.random.Generator,
) -> np.ndarray:
    """One row a read, in order of start: start, fragment number, flag, mate's start, signed fragment size."""
    count = int(length * depth / (2 * read_length)) if length >= read_length else 0
    sizes = (
        generator.normal(fragment_length, fragment_length / 4, count).clip(read_length, length).astype(int)
    )
    lefts = generator.integers(-sizes // 2, length - sizes // 2).clip(0, length - sizes)
    if amplicons:
        sizes[:] = min(max(fragment_length, read_length), length)
        lefts = (lefts - lefts % (sizes * 5 // 6)).clip(0, length - sizes)
    rights, numbers = lefts + sizes - read_length, np.arange(count)
    first = generator.choice([_FIRST_MATE, SECOND_MATE], count)
    paired = PAIRED | PROPER_PAIR
    forward = np.column_stack([lefts, numbers, paired | _MATE_REVERSE | first, rights, sizes])
    backward = np.column_stack(
        [rights, numbers, paired | REVERSE | _FIRST_MATE + SECOND_MATE - first, lefts, -sizes]
    )
    rows = np.vstack([forward, backward])
    return rows[np.argsort(rows[:, 0], kind="stable")]


def _reads(
    contig: str,
    number: int,
    layout: np.ndarray,
    stretch: Stretch,
    read_length: int,
    hidden_error_rate: float,
    generator: np.random.Generator,
) -> Iterator[Batch]:
    for first in range(0, len(layout), _BATCH):
        rows = layout[first : first + _BATCH]
        shape = len(rows), read_length
        # Poor bases grow commoner along a read, and cluster in poor reads.
        poor = generator.lognormal(-3.8, 1, (len(rows), 1)) * np.linspace(0.4, 2, read_length)
        good = generator.normal(36, 3, shape).clip(25, 41)
        qualities = np.where(generator.random(shape) < poor, generator.integers(6, 26, shape), good).astype(
            np.uint8
        )
        qualities = np.where(rows[:, [2]] & REVERSE, qualities[:, ::-1], qualities)
        bases = stretch.codes[rows[:, [0]] - stretch.origin + np.arange(read_length)]
        wrong = generator.random(shape) < (10 ** (qualities / -10) + hidden_error_rate) * 4 / 3
        bases[wrong] = 1 << generator.integers(0, 4, wrong.sum())
        starts, fragments, flags, mate_starts, sizes = rows.T
        names = [f"{number}:{fragment}" for fragment in fragments.tolist()]
        batch = new_batch(contig, names, starts, np.array([(MATCH, read_length)]), bases, qualities)
        table = batch.table
        table["flag"], table["mapq"] = flags, 60
        table["mate_contig"], table["mate_start"], table["template_length"] = number, mate_starts, sizes
        table["tags"][:, :2] = edits_and_scores(batch.data, table, stretch)
        yield batch
