"""Training pairs from a lab's own unlabelled reads, split and spiked several ways."""

import logging
import random
from pathlib import Path

from varhone.errors import InputError
from varhone.files import PathArg
from varhone.somatic.inputs import open_pair, open_single
from varhone.somatic.learning.sampling import sample_regions
from varhone.somatic.rules import DEFAULT_RULES
from varhone.synth.pair import PairFolder
from varhone.synth.settings import NOTHING_PLANTED, Planting
from varhone.synth.spike import spike
from varhone.training.examples import LabelledPair
from varhone.training.keys import work_key

_READ_BASES = 150_000_000
"""Of each sample, whatever its size: this is what keeps a whole genome to minutes."""
_BYTES_OF_PAIRS = 600 << 20
_FEWEST_PAIRS, _MOST_PAIRS = 6, 36
_log = logging.getLogger(__name__)


def lab_pairs(
    normal: PathArg,
    tumor: PathArg | None,
    reference: PathArg,
    regions: PathArg | None,
    work: Path,
    seed: int,
    threads: int,
) -> list[LabelledPair]:
    """Every third pair has nothing planted. Smaller samples are split more often."""
    inputs = (
        open_pair(tumor, normal, reference, regions) if tumor else open_single(normal, reference, regions)
    )
    chosen = sample_regions(
        inputs.tumor, inputs.reference, DEFAULT_RULES.min_mapq, DEFAULT_RULES.ignored_flags,
        _READ_BASES // (2 if tumor else 1), within=inputs.regions if regions else None,
    )  # fmt: skip
    if not chosen.size:
        raise InputError(inputs.tumor.path, "has no place with 10 reads", "give a deeper sample")
    # The pairs link to the reference, so its place counts too.
    run = work_key(seed, Path(reference).resolve(), files=(normal, tumor, reference, regions))

    long_reads = inputs.read_type.is_long
    # A tumour's faint alleles may be somatic, so only a lone normal's are shown as artefacts.
    hidden = 0 if tumor or long_reads else 0.7
    pairs: list[LabelledPair] = []
    while len(pairs) < _FEWEST_PAIRS or (len(pairs) < _MOST_PAIRS and _bytes_of(pairs) < _BYTES_OF_PAIRS):
        number = len(pairs)
        folder = work / f"{work_key(run, number)}.pair"
        rng = random.Random(f"{seed} {number}")
        lowest = rng.choice([0.1, 0.2] if long_reads else [0.02, 0.05, 0.1])
        planting = Planting(min_fraction=lowest, contamination=rng.choice([0, 0, 0.05, 0.1]))
        if not folder.exists():
            _log.info("making pair %d from %d bases of the genome", number + 1, chosen.size)
            spike(
                normal, reference, folder, regions=chosen, pooled_with=tumor, hide_noise=hidden,
                planting=NOTHING_PLANTED if number % 3 == 2 else planting, tumor_share=rng.uniform(0.5, 0.7),
                seed=rng.getrandbits(32), threads=threads,
            )  # fmt: skip
        pairs.append(LabelledPair(*PairFolder(folder).files))
    return pairs


def _bytes_of(pairs: list[LabelledPair]) -> int:
    return sum(pair.tumor.stat().st_size + pair.normal.stat().st_size for pair in pairs)
