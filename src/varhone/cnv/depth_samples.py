"""Naming the samples of depth files."""

import re
from collections.abc import Iterable
from pathlib import Path

from varhone.errors import InputError

_SUFFIXES = re.compile(
    r"(\.(bam|cram))?(\.mosdepth)?"
    r"(\.(regions?|per-base|base|window\d*|targetcoverage|coverage|counts|rpkm|depth)|[._]read_depths)?"
    r"(\.(bed|cnn|txt|tsv|csv))?(\.b?gz)?$",
    re.IGNORECASE,
)


def sample_of_file(path: Path) -> str:
    """The file's name without the suffixes that tools add. Other dots are part of the name."""
    return _SUFFIXES.sub("", path.name, count=1) or path.name


def is_deconts(path: Path) -> bool:
    """Whether it is named as DECoNT asks, in which case the name is the sample's whatever the rows say."""
    return path.name.removesuffix(".gz").endswith((".read_depths.txt", "_read_depths.txt"))


def claim_samples(owners: dict[str, Path], samples: Iterable[str], path: Path) -> None:
    """Note in `owners` that `path` holds these samples, which no other file may."""
    for sample in samples:
        if sample in owners:
            cause = f"holds sample {sample!r}, as does {owners[sample]}"
            raise InputError(path, cause, "give each sample once, under a name of its own")
        owners[sample] = path
