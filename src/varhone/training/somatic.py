"""Training a somatic model: what it learns from, and what it starts from."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from varhone.errors import InputError, require_choice, require_range
from varhone.execution.workers import Progress, thread_count
from varhone.files import PathArg, as_paths, check_output, input_file
from varhone.genome.regions import Regions
from varhone.models.file import ENSEMBLE_MODEL, Model, load_model, load_model_for
from varhone.somatic.ensemble.head import GRAPH
from varhone.somatic.features.layout import LAYOUTS, LONG_LAYOUT, SHORT_LAYOUT
from varhone.somatic.imported.model import is_imported
from varhone.somatic.scoring import TASK, SomaticModel
from varhone.synth.pair import PairFolder
from varhone.training.ensemble import HeadTrainer
from varhone.training.ensemble_examples import CalledPair, calls_in
from varhone.training.examples import BLOCK, FOLDS, LabelledPair, blocks_of, fold_of, pair_examples
from varhone.training.folds import Trainer
from varhone.training.lab import lab_pairs
from varhone.training.loop import choose_device, work_folder
from varhone.training.pool import Pool
from varhone.training.recipes import RECIPES, TUNING_RECIPE
from varhone.training.somatic_networks import ARCHITECTURES


def train_somatic(
    pairs: Sequence[PathArg],
    output: PathArg,
    *,
    normal: PathArg | None = None,
    tumor: PathArg | None = None,
    truth: PathArg | None = None,
    reference: PathArg | None = None,
    regions: PathArg | None = None,
    calls: Sequence[PathArg] = (),
    base_model: PathArg | None = None,
    from_scratch: bool = False,
    architecture: str = "compact",
    recipe: str = "default",
    epochs: int | None = None,
    false_per_mb: float = 1.0,
    cross_validate: bool = False,
    work_dir: PathArg | None = None,
    device: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Model:
    """Tune the bundled model, or `base_model`, and write one model file.

    It learns from `pairs`, which are pair folders and may be none, and from a lab's own reads: a `normal`
    alone is split and spiked; with a `tumor` the two are pooled first; with a `truth` too they are taken as
    they are. `from_scratch` starts from random weights, as the paper's architecture and recipe always do.

    Other callers' files, given as `calls` for the pair with the `truth` or lying in a pair folder's calls/,
    make it an ensemble model too.

    A fifth of the regions is held back. `cross_validate` holds back each fifth in turn, so that the threshold
    and the scores rest on all the regions, and then trains on all. Examples and checkpoints go to `work_dir`,
    and the same call resumes from them. It defaults to OUTPUT.work, which is removed on success.
    """
    require_choice("architecture", architecture, ARCHITECTURES)
    require_choice("recipe", recipe, RECIPES)
    tunes = not from_scratch and (architecture, recipe) == ("compact", "default")
    plan = TUNING_RECIPE if tunes else RECIPES[recipe]
    plan = plan if epochs is None else replace(plan, epochs=epochs)
    require_range("epochs", plan.epochs, 1)
    require_range("false_per_mb", false_per_mb, 0, 1e6)
    require_range("seed", seed, 0, 1e18)
    if base_model and not tunes:
        raise InputError(
            base_model, "cannot be tuned with these options", "leave out the base model, or them"
        )
    _check_sources(pairs, normal, tumor, truth, reference, regions)
    output, threads, where = Path(output), thread_count(threads), choose_device(device)
    labelled = [LabelledPair(*PairFolder(Path(pair)).files) for pair in pairs]
    calls_by_pair = _calls_by_pair(pairs, as_paths(calls), truth)
    sources = [file for files in (*labelled, *calls_by_pair) for file in files]
    check_output(output, [normal, tumor, truth, reference, regions, base_model, *sources])
    if base_model:
        _require_tunable(base_model)
    torch.set_num_threads(threads)

    with work_folder(output, work_dir) as work:
        if normal and reference and tumor and truth:
            files = input_file(tumor), input_file(normal), input_file(reference), input_file(truth)
            labelled.append(LabelledPair(*files, input_file(regions) if regions else None))
        elif normal and reference:
            labelled += lab_pairs(normal, tumor, reference, regions, work, seed, threads)
        called = [CalledPair.open(*each) for each in zip(labelled, calls_by_pair, strict=False) if each[1]]
        examples = []
        for pair in labelled:
            examples.append(pair_examples(pair, work, threads))
            if examples[-1].layout != examples[0].layout:
                cause = f"and {labelled[0].tumor} are not both of short reads or both of long ones"
                raise InputError(pair.tumor, cause, "train a model for each")
            if progress:
                progress(len(examples), len(labelled))
        pool = Pool(examples)
        _require_both_classes(
            pool, FOLDS if cross_validate else 1, truth or normal or ", ".join(map(str, pairs))
        )
        base = SomaticModel(base_model, pool.layout.long_reads) if tunes else None
        trainer = Trainer(pool, architecture, plan, base, work, seed, where)
        model = trainer.model(cross_validate, false_per_mb)
        if called:
            model = _with_head(model, trainer, called, FOLDS if cross_validate else 1, threads)
        model.save(output)
    return model


def _calls_by_pair(
    pairs: Sequence[PathArg], calls: list[PathArg], truth: PathArg | None
) -> list[Sequence[PathArg]]:
    """For each pair folder, and then for the pair with the `truth`."""
    if truth or not calls:
        return [*map(calls_in, pairs), calls]
    if len(pairs) != 1:
        remedy = "give a tumour, its normal and its truth, or put the files in each pair folder's calls/"
        raise InputError(calls[0], "belongs to no one labelled pair", remedy)
    return [calls]


def _with_head(model: Model, trainer: Trainer, pairs: list[CalledPair], folds: int, threads: int) -> Model:
    """The head learns from held-back blocks alone, which the network scores as it will new reads."""
    scorers = []
    with TemporaryDirectory() as scratch:
        for fold in range(folds):
            trainer.without_fold(model, fold).save(Path(scratch, "model"))
            scorers.append(SomaticModel(Path(scratch, "model"), long_reads=False))
    votes = []
    for pair in pairs:
        blocks = list(blocks_of(pair.inputs.regions))
        held_back = [Regions(each for each in blocks if fold_of(*each[:2]) == fold) for fold in range(folds)]
        votes.append(pair.votes(list(zip(scorers, held_back, strict=True)), threads))
    start = None
    if trainer.base:
        start = trainer.base.file if GRAPH in trainer.base.file.graphs else load_model(ENSEMBLE_MODEL)
    return HeadTrainer(model, votes, start, trainer.seed).model()


def _check_sources(
    pairs: Sequence[PathArg],
    normal: PathArg | None,
    tumor: PathArg | None,
    truth: PathArg | None,
    reference: PathArg | None,
    regions: PathArg | None,
) -> None:
    if truth and not tumor:
        raise InputError(truth, "is the truth of no tumour", "give the tumour and its normal too")
    if normal and not reference:
        raise InputError(normal, "comes without a reference", "give the FASTA that it was aligned to")
    if not normal and (stray := tumor or reference or regions):
        raise InputError(
            stray, "is only used with a normal sample", "give the normal too, or only pair folders"
        )
    if not (normal or pairs):
        raise InputError("training", "has nothing to learn from", "give a normal sample, or pair folders")


def _require_both_classes(pool: Pool, folds: int, source: PathArg) -> None:
    for fold in range(folds):
        if len(np.unique(2 * (pool.labels["fold"] == fold) + pool.labels["somatic"])) < 4:
            cause = "the training and the validation regions each need both true and false candidates"
            raise InputError(
                source, cause, f"give reads with variants over {2 * FOLDS * BLOCK} bases or more"
            )


def _require_tunable(path: PathArg) -> None:
    if is_imported(path):
        raise InputError(path, "is imported, so it calls but cannot be tuned", "leave it out")
    base = load_model_for(TASK, LAYOUTS, path)
    if base.layout not in (SHORT_LAYOUT.name, LONG_LAYOUT.name) or base.card.get("architecture") != "compact":
        cause = "is not a compact model of a current layout, so it calls but cannot be tuned"
        raise InputError(path, cause, "leave it out to tune the bundled model")
