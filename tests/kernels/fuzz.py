"""Awkward and corrupt input through every parser and kernel: python -m tests.kernels.fuzz FOLDER SEED ROUNDS.

A round depends only on the folder and its seed, which is printed first. A crash, a hang, an access out of
bounds, the use of 2 GB, or any exception but InputError ends the run.
"""

from tests.kernels.checked_numba import catches

# isort: split
import faulthandler
import json
import logging
import os
import random
import resource
import sys
from collections import Counter
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np

import varhone
from tests.kernels.awkward import QUIRKS, make_contig, make_pair, random_bases
from tests.kernels.bam_bytes import OPERATIONS, Record, bam_bytes, record_bytes
from tests.kernels.fuzz_files import Files
from tests.kernels.scenes import inputs_of, walker, write_pair
from varhone.errors import InputError
from varhone.execution.plan import Span
from varhone.reads.alignments import inspect
from varhone.reads.depth import DepthCounter
from varhone.somatic.rules import CandidateRules, ReadType

PATIENCE = 300
"""Seconds for a round, which takes a few unless it compiles."""
EVERYTHING = CandidateRules(snv_min_reads=1, snv_min_quality=0, long_indel_min_fraction=0)


def lawless_read(rng, contig):
    """Any operations in any order. Clips copy the reference nearby, so that their tips are found."""
    start = at = rng.choice([0, len(contig) - 1, rng.randrange(len(contig))])
    cigar, bases = [], ""
    for operation in rng.choices(OPERATIONS + "MMMMMSSID", k=rng.randint(1, 6)):
        length = rng.choice([0, 1, 2, 12, 13, 30, 200, 301, 600])
        source = max(at + rng.choice([-400, -210, -30, -1, 1, 30, 199, 380]) * (operation == "S"), 0)
        if operation in "MIS=X":
            bases += (contig[source : source + length].upper() + random_bases(rng, length))[:length]
        cigar.append((operation, length))
        at += length * (operation in "MDN=X")
    return Record(0, start, cigar, bases, flag=rng.choice([0, 0x41, 0x91]))


def mutated(rng, records):
    """Changes fall mostly on lengths and CIGARs, and on the tags at the end."""
    pieces = [bytearray(record_bytes(record)) for record in records]
    for piece in rng.choices(pieces, k=rng.choice([1, 1, 3])):
        at = rng.choice([rng.randrange(24), rng.randrange(36, 70), rng.randrange(999), -rng.randint(1, 30)])
        at %= len(piece)
        piece[at] = rng.choice([0, 0xFF, rng.randrange(256), piece[at] ^ 1 << rng.randrange(8)])
    return b"".join(pieces)


def push(paths, contigs):
    """The number of candidates described."""
    described, pair = 0, walker(*paths)
    for name, bases in contigs.items():
        for window in pair.windows(Span(name, 0, len(bases))):
            for read_type in (ReadType.SHORT, ReadType.ACCURATE):
                ids, evidence, inputs = inputs_of(window, paths, read_type, EVERYTHING)
                assert (evidence >= 0).all() and ((inputs.centre >= 0) & (inputs.centre < 32)).all()
                described += len(ids)
    with suppress(InputError):  # so few reads, so noisy, may pass for another platform's
        output = paths[0].with_name("calls.vcf")
        varhone.call_somatic(*paths[1:], paths[0], output, rules=EVERYTHING, min_qual=0, threads=1)
    counter = DepthCounter(inspect(paths[1], None), 0)
    for name, bases in contigs.items():
        starts = np.arange(0, len(bases), 50)
        assert (counter.count(name, 0, len(bases), starts, starts + 70) >= 0).all()
    return described


def fuzz_records(folder, seed):
    rng = random.Random(seed)
    contigs, tumor, normal = make_pair(seed, QUIRKS, 300, (40, 20))
    paths = write_pair(folder, contigs, tumor, normal)
    yield {"awkward": push(paths, contigs)}
    for _ in range(12):
        paths[1].write_bytes(bam_bytes(contigs, mutated(rng, tumor), 997))
        try:
            yield {"mutated": push(paths, contigs)}
        except InputError:
            yield {"mutated refused": 1}
    for _ in range(6):
        contigs = {
            "only": rng.choice(["A", "ACG", "CA" * 400, random_bases(rng, 900), make_contig(rng, 900)])
        }
        samples = ([lawless_read(rng, contigs["only"]) for _ in range(count)] for count in (25, seed % 5))
        samples = (sorted(reads, key=lambda read: read.start) for reads in samples)
        yield {"lawless": push(write_pair(folder, contigs, *samples), contigs)}


def fuzz_files(files, seed):
    for kind in files.kinds:
        rng = random.Random(f"{kind}{seed}")
        for _ in range(3):
            yield {f"{kind} {files.damage(rng, kind)}": 1}


def main(folder, first_seed, rounds):
    assert catches(3) and catches(-1)
    faulthandler.enable()
    sys.unraisablehook = lambda _: os.abort()
    logging.disable()
    resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)
    outcomes, files = Counter(), Files(folder / "files")
    for seed in range(first_seed, first_seed + rounds):
        print("seed", seed, file=sys.stderr, flush=True)
        faulthandler.dump_traceback_later(PATIENCE, exit=True)
        for outcome in chain(fuzz_records(folder, seed), fuzz_files(files, seed)):
            outcomes.update(outcome)
    print(json.dumps(outcomes, sort_keys=True))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
