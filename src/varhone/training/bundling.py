"""What the recipes of the bundled models share."""

import argparse
import logging
import shutil
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from varhone.synth.pair import PairFolder
from varhone.training.examples import LabelledPair, PairExamples, pair_examples
from varhone.training.keys import work_key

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


def data_key(data: Path) -> str:
    return work_key(data.resolve(), files=sorted(filter(Path.is_file, data.glob("*/*"))))


def examples_of(makers: Mapping[str, Maker], data: Path, work: Path) -> dict[str, PairExamples]:
    """Each pair is made in WORK/pairs, and its examples in WORK/cache, unless this recipe left them there."""
    for folder in ("pairs", "cache"):
        (work / folder).mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor() as pool:
        examples = pool.map(partial(_examples, work, data_key(data)), makers, makers.values())
        return dict(zip(makers, examples, strict=True))


def _examples(work: Path, key: str, name: str, make: Maker) -> PairExamples:
    pair = PairFolder(work / "pairs" / name)
    mark = pair.path / f"{key}.made"
    if not mark.exists():
        shutil.rmtree(pair.path, ignore_errors=True)
        make(pair.path)
        mark.touch()
    return pair_examples(LabelledPair(*pair.files), work / "cache", 1)
