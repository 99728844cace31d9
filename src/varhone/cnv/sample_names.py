"""Which of the depth's samples another file means, by a name in it or by its own name."""

import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from varhone.files import PathArg

_ENDINGS = re.compile(
    r"([._](gz|bgz|txt|tsv|csv|bed|vcf|out|cns|calls?|bintest|segments|cnvs?|bam|cram|m?pileup|p\.value"
    r"|cnvnator|cnvkit|exomedepth|freec))+$",
    re.IGNORECASE,
)
_ALIGNMENTS = re.compile(r"(?<=.)\.(bam|cram)$")
_log = logging.getLogger(__name__)


def match_names(names: Collection[str], samples: Collection[str], path: PathArg) -> dict[str, str]:
    """The sample that each of the `names` in one file stands for, where no other name or sample could.

    A name may differ in how its accents and spaces are stored, by `.bam`, or as R rewrites a column's title.
    """
    known, alike = set(samples), defaultdict(list)
    matches = {name: name for name in names if name in known}
    if len(matches) == len(names):
        return matches
    for sample in samples:
        alike[_as_r_has_it(sample)].append(sample)
    rivals, guessed = Counter(map(_as_r_has_it, set(map(_bare, names)))), {}
    for name in (name for name in names if name not in known):
        in_r = _as_r_has_it(name)
        fitting = [sample for sample in alike[in_r] if _bare(sample) == _bare(name)]
        if not fitting and rivals[in_r] == 1:
            fitting = [sample for sample in alike[in_r] if in_r in (_bare(sample), _bare(name))]
        if len(fitting) == 1:
            guessed[name] = fitting[0]
    for name, sample in list(guessed.items())[:1]:
        _log.info(
            "%s: its sample %r is taken to be %r%s", path, name, sample, ", and so on" * (len(guessed) > 1)
        )
    return matches | guessed


def _bare(name: str) -> str:
    """ExomeDepth and CODEX name a sample after its file."""
    return _ALIGNMENTS.sub("", _composed(name))


def _as_r_has_it(name: str) -> str:
    """R's `make.names`."""
    bare = _bare(name)
    return "X" * (not re.match(r"[^\W\d_]|\.(?!\d)", bare)) + re.sub(r"[^\w.]", ".", bare)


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
    """macOS stores an accent in a file name apart from its letter, and pasted spaces may be no-break ones."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")
