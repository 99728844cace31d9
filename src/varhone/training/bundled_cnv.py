"""The recipe for the bundled CNV model: python -m varhone.training.bundled_cnv DATA WORK

DATA holds the public cohorts named below, each a folder with counts.tsv.gz.
Examples and epochs in WORK are reused while neither the data nor the source changes.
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
from varhone.models.file import CNV_MODEL, Model
from varhone.models.inference import as_columns
from varhone.training.bundling import data_and_work, data_key
from varhone.training.cnv import Columns, fit_polisher, with_caller
from varhone.training.cnv_examples import Split, planted_round
from varhone.training.cnv_segments import segment_round, with_own_cnvs
from varhone.training.recipes import CNV_CALLER_RECIPE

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
CALLER_ROUNDS = {
    "trios18_exome": 160,
    "codex2_90": 360,
    "convading51_panel": 120,
    "exomedepth4_chr1": 60,
    "cnvkit4_sex": 30,
    "kg16_chr1_slice": 700,
}
_BUILD, _CPU = "GRCh37", torch.device("cpu")


def _examples(data: Path, work: Path, key: str, for_caller: bool, name: str) -> Path:
    path = work / f"{key}-{name}-{'segments' if for_caller else 'calls'}.npz"
    if not path.exists():
        cohort = load_depth([data / name / "counts.tsv.gz"])
        unknown = Regions(chain.from_iterable(map(read_unknown, sorted(data.glob("*/unknown.bed")))))
        if for_caller:
            make = partial(
                segment_round, cohort, _BUILD, Split(cohort), with_own_cnvs(cohort, _BUILD, unknown)
            )
        else:
            make = partial(planted_round, LAYOUT, cohort, _BUILD, Split(cohort), unknown)
        numbers = range((CALLER_ROUNDS if for_caller else ROUNDS)[name])
        examples = [example for number in numbers for example in make([list(ROUNDS).index(name), number])]
        with staged(path) as draft:
            np.savez(draft, allow_pickle=False, **as_columns(examples))
    return path


def _columns(data: Path, work: Path, for_caller: bool) -> Columns:
    with ProcessPoolExecutor() as pool:
        make = partial(_examples, data, work, data_key(data), for_caller)
        paths = pool.map(make, CALLER_ROUNDS if for_caller else ROUNDS)
        files = [np.load(path) for path in paths]
    return {name: np.concatenate([file[name] for file in files]) for name in files[0]}


def train(data: Path, work: Path) -> Model:
    polisher = fit_polisher(_columns(data, work, for_caller=False), "contextual", None, work, 0, _CPU)
    columns = _columns(data, work, for_caller=True)
    return with_caller(polisher, columns, polisher.graphs["network"], CNV_CALLER_RECIPE, work, 0, _CPU)


if __name__ == "__main__":
    torch.set_num_threads(1)
    train(*data_and_work(__doc__)).save(CNV_MODEL)
