"""Whose calls a file holds, when it does not say."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

_ENDINGS = re.compile(
    r"([._](gz|bgz|txt|tsv|csv|bed|vcf|out|cns|calls?|bintest|segments|cnvs?|bam|cram|m?pileup|p\.value"
    r"|cnvnator|cnvkit|exomedepth|freec))+$",
    re.IGNORECASE,
)


def stem(path: Path) -> str:
    return _ENDINGS.sub("", path.name) or path.name


def samples_in_name(path: Path, samples: Sequence[str]) -> list[str]:
    """The samples that stand as whole words in a file's name, but for those within a longer one."""
    if stem(path) in samples:
        return [stem(path)]
    name = _composed(path.name)
    # A number that follows makes another sample's name: S1_2 is not S1.
    found = [
        sample
        for sample in samples
        if (word := _composed(sample)) in name
        and re.search(rf"(?<![^\W_]){re.escape(word)}(?![^\W_]|[\W_]\d+(\W|_|$))", name)
    ]
    leading = [sample for sample in found if _composed(sample) == _composed(stem(path))]
    return leading or [a for a in found if not any(a != b and a in b for b in found)]


def _composed(text: str) -> str:
    """macOS stores an accent in a file name apart from its letter."""
    return unicodedata.normalize("NFC", text)
