"""Seeded references and reads that are valid, but as awkward as SAM allows."""

import random
from itertools import groupby

from tests.kernels.bam_bytes import Record, tag

QUIRKS = ("equals_signs", "empty_elements", "split_elements")
"""Other spellings of the same alignment, asked for by name so that a failure says which one is at fault."""


def random_bases(rng, length):
    return "".join(rng.choices("ACGT", k=length))


def make_contig(rng, length):
    """Unique sequence, tandem repeats, lower case and unknown bases."""
    bases = rng.choice(["", "AAAAAA", "N"])
    while len(bases) < length:
        repeat = random_bases(rng, rng.choice([1, 1, 2, 3, 7])) * rng.randint(3, 12)
        unknown = rng.choice(["", "", "", "", "N", "R", "n" * 9])
        bases += random_bases(rng, rng.randint(10, 90)) + repeat + random_bases(rng, 20).lower() + unknown
    return bases[:length]


def _plant(rng, contig):
    """By position: the base shown there, the bases inserted after it, and how many are then deleted."""
    places = {0, 1, len(contig) - 2, len(contig) - 1, *rng.sample(range(len(contig)), len(contig) // 30)}
    planted = {}
    for at in sorted(places):
        size = rng.choice([1, 1, 1, 2, 3, 6, 14, 40])
        copied = contig[max(at + 1 - size, 0) : at + 1]
        inserted = rng.choice([copied, random_bases(rng, size)])
        snv = (rng.choice("ACGT"), "", 0)
        planted[at] = rng.choice([snv, snv, (contig[at], inserted, 0), (contig[at], "", size)])
    return planted


def _steps(rng, contig, start, length, carried):
    """One (operation, base) for each column of an alignment, with errors."""
    steps, at = [], start
    while len(steps) < length:
        base, inserted, deleted = carried.get(at, (contig[at : at + 1] or "A", "", 0))
        if rng.random() < 0.015:
            base = rng.choice("ACGTACGTNRY")
        if rng.random() < 0.004:
            inserted, deleted = "".join(rng.choices("ACGTACGTN", k=rng.randint(0, 3))), rng.randint(0, 3)
        gaps = [[("I", letter) for letter in inserted], [("D", "")] * deleted]
        gaps.append([("N", "")] * rng.randint(1, 40) * (rng.random() < 0.002))
        rng.shuffle(gaps)
        steps += [("M", base), *gaps[0], *gaps[1], *gaps[2]]
        at += 1 + deleted + sum(operation == "N" for gap in gaps for operation, _ in gap)
    return steps


def _awkward_end(rng, steps):
    """The steps with another beginning, and how many reference bases that gives up."""
    choice = rng.random()
    gaps = [index for index, (operation, _) in enumerate(steps[:-20]) if operation in "ID"]
    if choice < 0.15 and gaps:
        cut = next((index for index in range(gaps[0], len(steps)) if steps[index][0] == "M"), 0)
        clipped = [("S", base) for _, base in steps[:cut] if base]
        return clipped + steps[cut:], sum(operation in "MDN" for operation, _ in steps[:cut])
    if choice < 0.25:
        return [("S", base) for base in random_bases(rng, rng.randint(1, 30))] + steps, 0
    if choice < 0.30:
        return [("I", base) for base in random_bases(rng, rng.randint(1, 5))] + steps, 0
    if choice < 0.34 and steps[0][0] == "M":
        return [("D", ""), *steps[1:]], 0
    return steps, 0


def _spell(rng, steps, contig, start, quirks):
    """The CIGAR and the stored bases."""
    explicit, use_equals = rng.random() < 0.2, "equals_signs" in quirks and rng.random() < 0.5
    operations, bases = [], ""
    for operation, base in steps:
        same = operation == "M" and base == contig[start : start + 1]
        operations.append(("=" if same else "X") if explicit and operation == "M" else operation)
        bases += "=" if same and use_equals else base
        start += operation in "MDN"
    cigar = []
    for operation, run in groupby(operations):
        length = len(list(run))
        if "empty_elements" in quirks and rng.random() < 0.2:
            cigar.append((rng.choice("MIDNP=X" if cigar else "MS"), 0))
        if "split_elements" in quirks and length > 1 and operation != "S" and rng.random() < 0.5:
            cigar += [(operation, 1), *[("P", 2)] * (operation in "ID" and rng.random() < 0.5)]
            length -= 1
        cigar += [*[("P", 1)] * (operation == "I" and len(cigar) > 0 and rng.random() < 0.1)]
        cigar.append((operation, length))
    return [("H", 7)] * (rng.random() < 0.05) + cigar + [("H", 3)] * (rng.random() < 0.05), bases


def random_tags(rng):
    """Tags of every type, around NM, AS and XS of any type or none."""
    decoy = "NMC\7"
    tags = [tag("ZA", "A", "x"), tag("ZZ", "Z", decoy), tag("ZE", "Z", ""), tag("ZH", "H", "1AE3")]
    tags += [tag("ZF", "f", 1.5), tag("ZB", "BC", decoy.encode()), tag("ZN", "Bi", [])]
    tags += [tag(f"Y{kind}", f"B{kind}", [1, 2, 3]) for kind in "csSIf"]
    tags = rng.sample(tags, rng.randint(0, 4))
    extremes = [("c", -128), ("C", 255), ("s", -300), ("S", 65535), ("i", -(2**31)), ("I", 2**32 - 1)]
    for name in rng.sample(["NM", "AS", "XS"], rng.randint(0, 3)):
        usual = [(kind, rng.randrange(100)) for kind in "cCsSiI" * 3]
        tags.append(tag(name, *rng.choice([*usual, *extremes, ("A", "+"), ("f", 3.0), ("Z", "12")])))
    rng.shuffle(tags)
    return b"".join(tags)


def _read(rng, number, contig, start, carried, quirks, name, flag):
    steps = _steps(rng, contig, start, rng.choice([1, 17, 60, 100, 100, 101, 151, 151]), carried)
    steps, given_up = _awkward_end(rng, steps)
    if steps[-1][0] != "N":
        steps = _awkward_end(rng, steps[::-1])[0][::-1]
    cigar, bases = _spell(rng, steps, contig, start + given_up, quirks)
    qualities = bytes(
        rng.choices([0, 2, 12, 13, 19, 20, 30, 37, 41, 120], [1] * 6 + [9, 9, 9, 1], k=len(bases))
    )
    if rng.random() < 0.02:
        bases = qualities = ""
    if rng.random() < 0.1:
        flag |= rng.choice([0x4, 0x100, 0x200, 0x400, 0x800])
    return Record(
        number, start + given_up, cigar * (rng.random() > 0.01), bases,
        qualities if rng.random() > 0.05 else None, name, flag | rng.choice([0, 0x10]),
        rng.choice([0, 9, 10, 37, 60, 60, 60, 60, 60, 255]), random_tags(rng),
    )  # fmt: skip


def make_reads(rng, contigs, planted, fragments_per_kb, quirks):
    """Sorted reads, pairs of which overlap and may disagree, then an unplaced one."""
    records = []
    for number, (name, contig) in enumerate(contigs.items()):
        for fragment in range(len(contig) * fragments_per_kb // 1000 * (name in planted)):
            start = max(rng.randrange(-40, len(contig)), 0)
            carried = {at: edit for at, edit in planted[name].items() if rng.random() < 0.3}
            label = "*" if rng.random() < 0.04 else f"{name}:{fragment}"
            for flag in rng.choice([[0], [0, 0], [0x41], [0x41, 0x81], [0x43, 0x83], [0x83, 0x43]]):
                records.append(_read(rng, number, contig.upper(), start, carried, quirks, label, flag))
                start = min(start + rng.randrange(60), len(contig) - 1)
                carried = carried if rng.random() < 0.8 else {}
    records = [
        record._replace(cigar_in_tag=len(record.cigar) > 2 and bool(record.bases) and rng.random() < 0.1)
        for record in sorted(records, key=lambda record: record[:2])
    ]
    return [*records, Record(-1, -1, [], "ACGT", flag=0x4)]


def make_pair(seed, quirks=(), length=1500, fragments_per_kb=(200, 40)):
    """Contigs, a tumour's reads, and those of a normal that is thin enough to have holes."""
    rng = random.Random(seed)
    sizes = {"short": 60, "main": length, "bare": 100, "last": 200}
    contigs = {name: make_contig(rng, size) for name, size in sizes.items()}
    planted = {name: _plant(rng, contigs[name].upper()) for name in ("short", "main", "last")}
    return contigs, *(make_reads(rng, contigs, planted, count, quirks) for count in fragments_per_kb)
