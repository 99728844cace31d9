"""What the other callers say about one window: the alleles that they propose, and their opinions of ours."""

from collections import defaultdict

import numpy as np

from varhone.genome.variants import Variant, split_substitution
from varhone.somatic.ensemble.dialects import NOT_RUN, PASSED, REJECTED, SCORES, SILENT
from varhone.somatic.ensemble.files import OtherCalls
from varhone.somatic.respelling.haplotypes import REACH
from varhone.somatic.scanning.alleles import RESPELLING_SLACK, growth_of, is_complex
from varhone.somatic.scanning.candidates import as_variants
from varhone.somatic.scanning.windows import Window

OPINION = np.dtype([("verdict", np.uint8), ("scores", np.float32, SCORES)])
_LONGEST_RESPELT = 100


class Opinions:
    def __init__(self, others: OtherCalls, window: Window) -> None:
        self.callers = others.callers
        span = window.contig, window.start - 3 * REACH, window.stop + 3 * REACH
        alleles, self._statements = others.statements.between(*span)
        tabled, rows = others.table.between(*span)
        self.table_rows = dict(zip(tabled, rows["steps"], strict=True))
        self._rows: dict[Variant, list[int]] = defaultdict(list)
        for row, allele in enumerate(alleles):
            self._rows[allele].append(row)
        self._indels: dict[int, list[Variant]] = defaultdict(list)
        for allele in sorted({*alleles, *tabled}):
            if allele.is_indel and len(allele.ref) <= _LONGEST_RESPELT:
                self._indels[growth_of(allele)].append(allele)
        # Some callers list every germline variant too: those are opinions, but propose nothing.
        proposed = {alleles[row] for row in np.flatnonzero(self._statements["verdict"] >= REJECTED)}
        self.proposed = sorted(
            allele
            for allele in proposed.union(tabled)
            if window.start - REACH <= allele.position < window.stop + REACH
        )

    def spellings(self, variant: Variant, tract: int) -> list[Variant]:
        """The variant, then the indels that change the length as it does, where either is complex."""
        first, last = variant.position - RESPELLING_SLACK, variant.stop + tract + RESPELLING_SLACK
        return [variant] + [
            other
            for other in self._indels.get(growth_of(variant), [])
            if first <= other.stop and other.position <= last and (is_complex(variant) or is_complex(other))
        ]

    def on(self, window: Window, candidates: np.ndarray) -> np.ndarray:
        """An OPINION by candidate and caller. That of an MNV is the worst of its bases'."""
        opinions = np.zeros((len(candidates), len(self.callers)), OPINION)
        if not self.callers:
            return opinions
        for row, variant in enumerate(as_variants(candidates, window)):
            if variant.is_indel:
                parts = [self.spellings(variant, int(candidates["tract"][row]))]
            else:
                parts = [[snv] for snv in split_substitution(variant)]
            by_part = [self._best(spellings, variant.is_indel) for spellings in parts]
            opinions[row] = [min(by_caller) for by_caller in zip(*by_part, strict=True)]
        return opinions

    def _best(self, spellings: list[Variant], is_indel: bool) -> list[tuple[int, list[float]]]:
        best = [(SILENT if is_indel in caller.kinds else NOT_RUN, [0.0] * SCORES) for caller in self.callers]
        for row in (row for spelling in spellings for row in self._rows.get(spelling, [])):
            caller, verdict, scores = self._statements[row].item()
            best[caller] = max(best[caller], (verdict, scores.tolist()))
        return best

    def agreeing(self, opinions: np.ndarray) -> tuple[str, ...]:
        """The callers that passed one candidate."""
        return tuple(
            caller.name for number, caller in enumerate(self.callers) if opinions[number]["verdict"] == PASSED
        )
