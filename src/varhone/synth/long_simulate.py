"""One person's long reads from any reference: for platforms and depths that real data lack."""

import random
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from varhone.errors import require_choice, require_range
from varhone.files import PathArg, staged
from varhone.genome.bases import N, decode, encode
from varhone.genome.reference import Reference
from varhone.genome.regions import Interval, Regions, load_regions
from varhone.genome.variants import Variant
from varhone.reads.flags import REVERSE
from varhone.reads.records import SOFT_CLIP
from varhone.synth.bams.batches import MARGIN
from varhone.synth.bams.writing import Read, sorted_bam
from varhone.synth.editing.realigning import realign, scores_for
from varhone.synth.sequencer.molecules import UNPLACED, literal_alignment, sequence_molecule
from varhone.synth.sequencer.platforms import PLATFORMS, Hazards, Run, draw_quirks, draw_run, hazards_of
from varhone.synth.settings import Planting
from varhone.synth.sites.drawing import Sequence, repeats, slip
from varhone.synth.sites.planting import plan_sites

QUALITIES = ("real", "absent", "zero")
_GERMLINE = Planting(spacing=1200, indel_share=0.1, decoy_share=0)
_LONGEST_PIECE = 1_000_000
_SHORTEST_READ = 100
_ANCHOR = 5


class _Haplotype(NamedTuple):
    codes: np.ndarray
    places: np.ndarray
    """From the start of the piece of reference."""
    hazards: Hazards


def simulate_long_sample(
    reference: PathArg,
    output: PathArg,
    *,
    platform: str,
    depth: float = 60,
    seed: int = 0,
    regions: PathArg | None = None,
    error_scale: float = 1.0,
    qualities: str = "real",
    threads: int = 1,
) -> Path:
    """Write one person's indexed BAM; the seed also picks the germline variants and the run's quirks.

    `platform` is one of PLATFORMS and `qualities` one of QUALITIES. Reads stop at the edges of `regions`, at
    unknown bases and every million bases, so depth is even right up to them. `threads` compress the BAM.
    """
    require_choice("platform", platform, PLATFORMS)
    require_choice("qualities", qualities, QUALITIES)
    require_range("depth", depth, 0)
    require_range("error_scale", error_scale, 0, 10)
    genome, rng, generator = Reference(reference), random.Random(seed), np.random.default_rng(seed)
    run, number = draw_run(platform, error_scale, generator), 0
    with staged(Path(output)) as draft, sorted_bam(draft, genome.lengths, f"person{seed}", threads) as writer:
        for contig, start, stop in _pieces(load_regions(regions, genome), genome):
            sequence = Sequence(
                contig, start - MARGIN, genome.sequence(contig, start - MARGIN, stop + MARGIN)
            )
            codes, quirks = encode(sequence.text[MARGIN:-MARGIN]), draw_quirks(run, stop - start, generator)
            haplotypes = [
                _haplotype(run, codes, quirks, start, variants)
                for variants in _germline(sequence, start, stop, rng)
            ]
            for molecule in _lay_out(run, len(codes), depth, generator):
                read = Read(writer.header)
                if _fill_in(read, run, codes, haplotypes, molecule, qualities, generator):
                    number += 1
                    read.query_name, read.reference_name = f"read{number}", contig
                    read.reference_start += start
                    writer.add(read, ())
            writer.flush()
    return Path(output)


def _pieces(regions: Regions, genome: Reference) -> Iterator[Interval]:
    """The known sequence of the regions, in order."""
    for contig in genome.lengths:
        for first, last in regions.on(contig).tolist():
            for cut in range(first, last, _LONGEST_PIECE):
                is_known = genome.stretch(contig, cut, min(cut + _LONGEST_PIECE, last)).codes != N
                edges = cut + np.flatnonzero(np.diff(is_known, prepend=False, append=False))
                for start, stop in edges.reshape(-1, 2).tolist():
                    if stop - start >= _SHORTEST_READ:
                        yield contig, start, stop


def _germline(sequence: Sequence, start: int, stop: int, rng: random.Random) -> list[list[Variant]]:
    """Each haplotype's variants, sorted. The longer a repeat is, the likelier its length is to vary."""
    haplotypes: list[list[Variant]] = [[], []]

    def add(variant: Variant, side: int) -> None:
        for carrier in haplotypes if rng.random() < 0.35 else [haplotypes[side]]:
            carrier.append(variant)

    for site in plan_sites(sequence, start, stop, Regions([(sequence.contig, start, stop)]), _GERMLINE, rng):
        add(site.variant, (site.haplotype + site.rival) % 2)
    for first, last, unit in repeats(sequence, start + 1, stop - 1):
        copies = (last - first) // len(unit)
        for side in range(2):
            if rng.random() < min((copies / 26) ** 4 * len(unit), 0.5):
                change = min(1 + int(rng.expovariate(12 / copies)), copies // 2)
                add(slip(sequence, first, unit, rng.choice([-change, change])), side)
    return [sorted(variants) for variants in haplotypes]


def _haplotype(
    run: Run, reference: np.ndarray, quirks: np.ndarray, start: int, variants: list[Variant]
) -> _Haplotype:
    code_parts, place_parts, done = [], [], 0
    for _, position, ref, alt in variants:
        at, paired = position - start, min(len(ref), len(alt))
        if at >= done:
            code_parts += [reference[done:at], encode(alt)]
            place_parts += [np.arange(done, at + paired), np.full(len(alt) - paired, UNPLACED)]
            done = at + len(ref)
    codes = np.concatenate([*code_parts, reference[done:]])
    places = np.concatenate([*place_parts, np.arange(done, len(reference))], dtype=np.int32)
    return _Haplotype(codes, places, hazards_of(run, codes, quirks.take(np.maximum.accumulate(places), 1)))


def _lay_out(run: Run, length: int, depth: float, generator: np.random.Generator) -> list[list[float]]:
    """Each molecule's start and stop, as shares of the piece. Those that overhang it are cut."""
    typical, spread = run.reading.length, run.reading.length_spread
    mean = typical * np.exp(spread**2 / 2)
    sizes = generator.lognormal(np.log(typical), spread, generator.poisson(depth * length / mean))
    starts = np.sort(generator.uniform(0, length, len(sizes)))
    # A long molecule is likelier than a short one to lie across the piece's start.
    across = generator.lognormal(np.log(typical) + spread**2, spread, generator.poisson(depth))
    stops = np.r_[across * generator.random(len(across)), starts + sizes].clip(max=length)
    molecules = np.column_stack([np.r_[np.zeros(len(across)), starts], stops])
    return (molecules[molecules[:, 1] - molecules[:, 0] >= _SHORTEST_READ] / length).tolist()


def _fill_in(
    read: Read,
    run: Run,
    reference: np.ndarray,
    haplotypes: list[_Haplotype],
    molecule: list[float],
    qualities: str,
    generator: np.random.Generator,
) -> bool:
    """Sequence and align one molecule; False if too little of it matches."""
    side, strand = generator.integers(2, size=2).tolist()
    codes, places, (odds, favourites, tracts) = haplotypes[side]
    part = slice(*(int(share * len(codes)) for share in molecule))
    bases, places, scores = sequence_molecule(
        codes[part],
        places[part],
        odds[strand, part],
        favourites[strand, part],
        tracts[part],
        run.reading,
        generator,
    )
    first, last, columns = literal_alignment(bases, places, reference)
    if not len(columns):
        return False
    under = reference[places[first] : places[last] + 1]
    cigar = realign(columns, bases[first : last + 1], under, scores_for(columns), _ANCHOR, 0)
    before, after = _junk(run, generator), _junk(run, generator)
    clips = [(SOFT_CLIP, len(before) + first)], [(SOFT_CLIP, len(after) + len(bases) - 1 - last)]
    head, tail = ([step for step in clip if step[1]] for clip in clips)
    read.flag, read.reference_start = REVERSE * strand, int(places[first])
    read.mapping_quality = 60 if generator.random() < 0.98 else int(generator.integers(60))
    read.query_sequence = decode(np.concatenate([before, bases, after]))
    read.cigartuples = [*head, *zip(*cigar.T.tolist(), strict=True), *tail]
    if qualities != "absent":
        poor = int(run.reading.poor_quality)
        stored = run.stored_qualities.take(np.pad(scores, (len(before), len(after)), constant_values=poor))
        read.query_qualities = array("B", stored.tobytes() if qualities == "real" else bytes(len(stored)))
    return True


def _junk(run: Run, generator: np.random.Generator) -> np.ndarray:
    """What is clipped from one end: mostly an adapter, and sometimes much more."""
    size = 0
    if generator.random() < run.reading.clip_share:
        size = int(generator.lognormal(3, 0.4) if generator.random() < 0.9 else generator.lognormal(5.5, 1))
    return 1 << generator.integers(4, size=size, dtype=np.uint8)
