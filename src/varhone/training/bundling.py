"""What the recipes of the bundled models share."""

import argparse
import logging
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from varhone.synth.pair import PairFolder
from varhone.training.examples import LabelledPair, PairExamples, pair_examples

Maker = Callable[[Path], object]
"""Writes a pair folder."""


def data_and_work(description: str | None) -> tuple[Path, Path]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    arguments.work.mkdir(parents=True, exist_ok=True)
    return arguments.data, arguments.work


def examples_of(makers: Mapping[str, Maker], work: Path) -> dict[str, PairExamples]:
    """Each pair is made in WORK/pairs, and its examples in WORK/cache, unless they are there."""
    for folder in ("pairs", "cache"):
        (work / folder).mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor() as pool:
        jobs = {name: pool.submit(_examples, make, work, name) for name, make in makers.items()}
        return {name: job.result() for name, job in jobs.items()}


def _examples(make: Maker, work: Path, name: str) -> PairExamples:
    pair = PairFolder(work / "pairs" / name)
    if not pair.path.exists():
        make(pair.path)
    return pair_examples(LabelledPair(*pair.files), work / "cache", 1)
