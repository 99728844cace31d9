"""What a part notes for the summary while it calls. All of it adds up alike however the job is cut."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from varhone.execution.parts import Track
from varhone.execution.plan import Span
from varhone.genome.bases import decode
from varhone.genome.regions import Regions
from varhone.reads.counting import ReadCounter
from varhone.somatic.calls import Call
from varhone.somatic.checks.coverage import measure_coverage
from varhone.somatic.checks.snps import Snps
from varhone.somatic.rules import CandidateRules
from varhone.somatic.scanning.windows import PairWalker, Window
from varhone.somatic.summary import ROLES

CALLABLE, SNPS = "callable", "snps"
THOUSANDTHS = 1000
"""Counts are whole numbers, whose sum does not depend on their order."""
_COMPLEMENT = str.maketrans("ACGT", "TGCA")


class Observer:
    def __init__(self, regions: Regions, rules: CandidateRules, callable_depths: tuple[int, int]) -> None:
        self._regions, self._rules, self._depths = regions, rules, callable_depths
        self.counts = Counter[str]()
        self.tracks: list[Track] = []

    def windows(self, walker: PairWalker, span: Span) -> Iterator[Window]:
        """A read is counted in the span that holds the first base of the regions under it."""
        spans = self._regions.on(span.contig)
        earliest = min(spans[spans[:, 0] < span.start, 1].max(initial=0), span.start)
        choice = self._within(*span), int(earliest), self._rules.ignored_flags, self._rules.min_mapq
        counters = [ReadCounter(*choice) for _ in ROLES]
        yield from walker.covered_windows(span, counters)
        for role, counter in zip(ROLES, counters, strict=True):
            self.counts.update({f"{role} {fate}": count for fate, count in counter.counts.items() if count})

    def note(self, window: Window, snps: Snps, passing: list[Call]) -> None:
        self.tracks.append(Track(SNPS, window.contig, snps.rows().ravel().tolist()))
        edges = self._note_depth(window)
        self.tracks.append(Track(CALLABLE, window.contig, edges.tolist()))
        starts = [call.variant.position for call in passing]
        self.counts["callable mutations"] += int((edges.searchsorted(starts, "right") % 2).sum())
        for call in passing:
            kind = "indels" if call.variant.is_indel else "mnvs" if len(call.variant.ref) > 1 else "snvs"
            self.counts[kind] += 1
            if kind == "snvs":
                self._note_snv(window, call)

    def _note_depth(self, window: Window) -> np.ndarray:
        """Returns the callable intervals' edges."""
        regions = self._within(window.contig, window.start, window.stop)
        tumor, normal, covered, edges = measure_coverage(window, regions, self._depths)
        self.counts.update({"tumor bases": tumor, "normal bases": normal, "covered bases": covered})
        return edges

    def _note_snv(self, window: Window, call: Call) -> None:
        at, alt = call.variant.position - window.stretch.origin, call.variant.alt
        context = decode(window.stretch.codes[at - 1 : at + 2])
        if context[1] in "AG":
            context, alt = context[::-1].translate(_COMPLEMENT), alt.translate(_COMPLEMENT)
        self.counts[f"{context[0]}[{context[1]}>{alt}]{context[2]}"] += 1
        self.counts["normal alt at snvs"] += call.normal.alt
        self.counts["normal depth at snvs"] += call.normal.depth
        expected = THOUSANDTHS * call.normal.depth * call.tumor.alt // call.tumor.depth
        self.counts["normal alt if tumor"] += expected

    def _within(self, contig: str, start: int, stop: int) -> np.ndarray:
        spans = self._regions.on(contig)
        return spans[(spans[:, 1] > start) & (spans[:, 0] < stop)].clip(start, stop)
