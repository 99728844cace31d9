"""Contig names that differ only in style, and when they surely name the same contig."""

import logging
import re
from collections import Counter
from collections.abc import Mapping
from functools import cached_property, lru_cache
from pathlib import Path

from varhone.errors import InputError
from varhone.files import PathArg

MOST_CONTIGS = 1_000_000
_GRCH37_CHROMOSOME_1, _HG19_MITOCHONDRION = 249_250_621, 16_571
_log = logging.getLogger(__name__)


@lru_cache(1 << 12)
def contig_key(name: str) -> str:
    """The same for `chr1` and `1`, `chrx` and `X`, `chrM` and `MT`. CoNIFER even writes `chrchr1`."""
    bare = re.sub("^(CHR)+", "", name.upper())
    return "MT" if bare == "M" else bare


def require_few_contigs(count: int, source: PathArg) -> None:
    if count > MOST_CONTIGS:
        raise InputError(source, f"has over {MOST_CONTIGS:,} contigs", "use an assembly with fewer")


class Contigs:
    """One file's contigs, to be found by what other files call them."""

    def __init__(self, path: Path, lengths: dict[str, int]) -> None:
        self.path, self.lengths = path, lengths
        self._has_logged = False

    @cached_property
    def _by_key(self) -> dict[str, str]:
        """Without the keys that several contigs share."""
        keys = list(map(contig_key, self.lengths))
        counts = Counter(keys)
        return {key: name for key, name in zip(keys, self.lengths, strict=True) if counts[key] == 1}

    @cached_property
    def _may_have_another_mitochondrion(self) -> bool:
        """hg19 and GRCh37 are one build but for that, so there its name alone proves nothing."""
        first, own = (self.lengths.get(self._by_key.get(key, "")) for key in ("1", "MT"))
        return first == _GRCH37_CHROMOSOME_1 or own == _HG19_MITOCHONDRION

    def name_for(self, contig: str, source: PathArg, length: int | None = None) -> str | None:
        """Our name for a contig of `source`; None unless certain. The first other spelling is logged."""
        if contig in self.lengths:
            return contig
        name = self._by_key.get(contig_key(contig))
        if name is None or length not in (None, self.lengths[name]):
            return None
        if length is None and contig_key(name) == "MT" and self._may_have_another_mitochondrion:
            return None
        if not self._has_logged:
            self._has_logged = True
            _log.info("%s: its %s is the %s of %s, and so on", source, contig, name, self.path)
        return name

    def names_for(self, lengths: Mapping[str, int | None], source: PathArg) -> dict[str, str]:
        """Our names for those of all the contigs of `source` that we surely have. Refuses another build."""
        counts, names = Counter(map(contig_key, lengths)), {}
        for contig, length in lengths.items():
            key = contig_key(contig)
            if contig not in self.lengths and (counts[key] > 1 or key not in self._by_key):
                continue
            namesake = contig if contig in self.lengths else self._by_key[key]
            if length not in (None, self.lengths[namesake]) and (namesake == contig or key != "MT"):
                raise self.unknown_contig(source, contig, length)
            if name := self.name_for(contig, source, length):
                names[contig] = name
        return names

    def require(self, contig: str, source: PathArg, length: int | None = None) -> str:
        """As `name_for`, for a contig that cannot be done without."""
        if (name := self.name_for(contig, source, length)) is None:
            raise self.unknown_contig(source, contig, length)
        return name

    def unknown_contig(self, source: PathArg, contig: str, length: int | None = None) -> InputError:
        key, remedy = contig_key(contig), "use files made for the same reference"
        alike = [contig] if contig in self.lengths else [c for c in self.lengths if contig_key(c) == key]
        if not alike:
            cause = f"contig {contig[:60]!r} is not in {self.path} (which has {self.examples})"
        elif len(alike) == 1 and length not in (None, self.lengths[alike[0]]):
            ours = self.lengths[alike[0]] if alike == [contig] else f"{alike[0]} has {self.lengths[alike[0]]}"
            cause = f"contig {contig} has {length} bases, but {ours} in {self.path}"
        else:
            cause = f"contig {contig!r} may or may not be the {' or the '.join(alike[:3])} of {self.path}"
            remedy = "if it is, name it so; if not, leave it out"
        return InputError(source, cause, remedy)

    @property
    def examples(self) -> str:
        return ", ".join([*list(self.lengths)[:3], *["..."] * (len(self.lengths) > 3)])
