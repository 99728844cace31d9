"""The recipe for the bundled ensemble model: python -m varhone.training.bundled_ensemble DATA WORK

DATA holds ensemble_pair, a pair folder with calls/ whose contigs are named after their read sets. The bundled
short-read model has trained on those sets, so each is scored by the cross-validation model that has not:
WORK is where `bundled_somatic` left them. Nothing is written there.
"""

import torch

from varhone.genome.regions import Regions
from varhone.models.file import ENSEMBLE_MODEL, SHORT_READ_MODEL, load_model
from varhone.somatic.scoring import SomaticModel
from varhone.synth.pair import PairFolder
from varhone.training.bundled_somatic import SETS_BY_FOLD
from varhone.training.bundling import data_and_work
from varhone.training.ensemble import HeadTrainer
from varhone.training.ensemble_examples import CalledPair, calls_in
from varhone.training.examples import LabelledPair

if __name__ == "__main__":
    data, work = data_and_work(__doc__)
    torch.set_num_threads(1)
    folder, base = PairFolder(data / "ensemble_pair"), load_model(SHORT_READ_MODEL)
    pair = CalledPair.open(LabelledPair(*folder.files), calls_in(folder.path))
    scorers = [
        (SomaticModel(work / f"without-fold-{fold}.model", long_reads=False), Regions(intervals))
        for fold, sets in enumerate(SETS_BY_FOLD)
        if (intervals := [interval for interval in pair.inputs.regions if interval[0] in sets])
    ]
    if any(scorer.file.card != base.card for scorer, _ in scorers):
        raise SystemExit(f"the models in {work} are not those of {SHORT_READ_MODEL}")
    HeadTrainer(base, [pair.votes(scorers, threads=1)], start=None, seed=0).model().save(ENSEMBLE_MODEL)
