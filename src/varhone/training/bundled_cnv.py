"""The recipe for the bundled CNV model: python -m varhone.training.bundled_cnv DATA WORK

DATA holds the public cohorts named below, each a folder with counts.tsv.gz.
Examples and epochs in WORK are reused.
"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import torch

from varhone.cnv.depth_files import load_depth
from varhone.cnv.evidence import LAYOUT
from varhone.evaluate.cnv_truth import read_unknown
from varhone.files import staged
from varhone.genome.regions import Regions
from varhone.models.file import CNV_MODEL
from varhone.models.inference import as_columns
from varhone.training.bundling import data_and_work
from varhone.training.cnv import fit_polisher
from varhone.training.cnv_examples import Split, planted_round

# Cohort: rounds of planting. Small ones give few calls a round.
ROUNDS = {
    "trios18_exome": 360,
    "codex2_90": 300,
    "convading51_panel": 300,
    "exomedepth4_chr1": 120,
    "cnvkit4_sex": 80,
    "kg16_chr1_slice": 1000,
    "kg861_chr1_slice": 600,
}
_ROUNDS_A_FILE = 20


def _examples(data: Path, work: Path, name: str, first: int) -> Path:
    path = work / f"{LAYOUT}-{name}-{first}.npz"
    if not path.exists():
        cohort = load_depth([data / name / "counts.tsv.gz"])
        polymorphic = Regions(chain.from_iterable(map(read_unknown, sorted(data.glob("*/unknown.bed")))))
        make = partial(planted_round, LAYOUT, cohort, "GRCh37", Split(cohort), polymorphic)
        numbers = range(first, min(first + _ROUNDS_A_FILE, ROUNDS[name]))
        examples = [example for number in numbers for example in make([list(ROUNDS).index(name), number])]
        with staged(path) as draft:
            np.savez(draft, allow_pickle=False, **as_columns(examples))
    return path


if __name__ == "__main__":
    data, work = data_and_work(__doc__)
    jobs = [(name, first) for name, rounds in ROUNDS.items() for first in range(0, rounds, _ROUNDS_A_FILE)]
    with ProcessPoolExecutor() as pool:
        files = [np.load(path) for path in pool.map(partial(_examples, data, work), *zip(*jobs, strict=True))]
    columns = {name: np.concatenate([file[name] for file in files]) for name in files[0]}
    torch.set_num_threads(1)
    fit_polisher(columns, "contextual", None, work, 0, torch.device("cpu")).save(CNV_MODEL)
