"""A job made ready, and the one piece of code that calls a part of it, wherever that runs."""

import logging
import math
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from varhone.errors import InputError
from varhone.execution.identity import differences
from varhone.execution.parts import Outcome
from varhone.execution.plan import Span
from varhone.execution.stored import from_text
from varhone.genome.variants import Variant
from varhone.genome.vcf import quoted
from varhone.reads.alignments import require_contigs
from varhone.somatic.brief import Brief, Learned
from varhone.somatic.calls import Call, Cascade
from varhone.somatic.checks.observer import Observer
from varhone.somatic.checks.snps import find_snps
from varhone.somatic.ensemble.files import OtherCalls, require_short_reads
from varhone.somatic.imported.model import ImportedModel, NeuSomaticRules, is_imported
from varhone.somatic.inputs import open_pair, reopen_pair
from varhone.somatic.job import Job
from varhone.somatic.known import KnownSites
from varhone.somatic.learning.artefacts import Artefacts
from varhone.somatic.odds import MUTATIONS_PER_MB, log_odds_at
from varhone.somatic.output import Header, tallies
from varhone.somatic.records import Filters, ensemble_lines, header_lines, record_line
from varhone.somatic.scanning.windows import PairWalker, Window
from varhone.somatic.scoring import SomaticModel
from varhone.somatic.sites.answers import uncovered, with_answers
from varhone.somatic.sites.forced import ForcedAlleles, require_own_model
from varhone.somatic.sites.germline import germline_calls, with_germline

_log = logging.getLogger(__name__)


class Calling:
    """Thread-safe. Without `learned`, it checks the inputs and learns from them."""

    def __init__(self, job: Job, learned: Learned | None = None, runs_here: bool = True) -> None:
        settings, with_calls = job.settings, bool(job.calls)
        device = settings.device if runs_here else "cpu"  # the machine that plans needs no GPU
        imported = None
        if job.model and is_imported(job.model):
            imported = ImportedModel(job.model, with_calls, device=device)
        rules = NeuSomaticRules.following(settings.rules) if imported else settings.rules
        pair = job.tumor, job.normal, job.reference, job.regions
        inputs = reopen_pair(*pair, learned.glance) if learned else open_pair(*pair, rules.ignored_flags)
        known, panel = (KnownSites(vcf, inputs.reference) for vcf in (job.exclude, job.panel))
        self._forced = ForcedAlleles(job.force_call, inputs.reference)
        require_contigs(inputs.tumor, inputs.reference, self._forced.contigs)
        if imported and job.force_call:
            require_own_model(imported)
        long_reads = inputs.read_type.is_long
        require_short_reads(job.calls, inputs.read_type)
        scorer = imported or SomaticModel(job.model, long_reads, with_calls, device=device)
        sifter = None
        if settings.sieve and isinstance(scorer, SomaticModel):
            sifter = scorer
        elif settings.sieve:
            sifter = SomaticModel(None, long_reads, device=device)
        if settings.mutation_rate and not scorer.is_calibrated:
            remedy = "train it again, or state no rate"
            raise InputError(scorer.path, "is not calibrated to any mutation rate", remedy)
        rate = settings.mutation_rate or MUTATIONS_PER_MB
        self._prior = prior = math.log(rate / MUTATIONS_PER_MB)
        least = scorer.pass_log_odds + prior if settings.min_qual is None else log_odds_at(settings.min_qual)
        self.filters = Filters(least, settings.min_normal_depth)
        floor = min(scorer.report_log_odds, least - prior)
        others = OtherCalls(job.calls, inputs.reference)
        learned = learned or Learned(inputs.glance, *inputs.learn(rules, with_artefacts=not imported))
        found = learned.artefacts or Artefacts()
        self.cascade = Cascade(
            inputs.regions, known, panel, rules, learned.library, found, scorer, floor, others, sifter
        )
        self.inputs, self._own, self._abandoned = inputs, threading.local(), threading.Event()
        self.brief = Brief(job.absolute(), job.identity([scorer.path, (sifter or scorer).path]), learned)

        samples = inputs.tumor.sample, inputs.normal.sample
        meta = header_lines(self.filters, samples)
        meta += [*ensemble_lines(others), f"##platform={inputs.glance.platform or 'unknown'}"]
        meta += [f"##libraryArtefacts={quoted(found.summary)}"] * (not imported)
        meta += [f"##assumedMutationsPerMb={rate:g}"] * scorer.is_calibrated
        self.header = Header(
            inputs.reference.lengths, meta, [caller.name for caller in others.callers], list(samples),
            inputs.regions.size if job.regions else None, rules.ignored_flags,
        )  # fmt: skip

    @classmethod
    def following(cls, brief: Brief) -> "Calling":
        calling = cls(brief.job, brief.learned)
        if changed := differences(brief.identity, calling.brief.identity):
            remedy = "plan it again, and give every machine the same files"
            raise InputError(changed, "not the same here and now as when the run was planned", remedy)
        return calling

    def announce(self, prefix: str = "") -> None:
        others, artefacts = self.cascade.others, self.cascade.artefacts
        if others:
            callers = ", ".join(caller.summary for caller in others.callers) or "no caller"
            _log.info("%sweighing %s", prefix, callers)
        if artefacts:
            _log.info("%sallowing for the tumour library's %s", prefix, artefacts.summary)

    def balanced_parts(self, count: int | Callable[[int], int]) -> list[list[Span]]:
        return replace(self.inputs, regions=self._forced.added_to(self.inputs.regions)).balanced_parts(count)

    @property
    def walker(self) -> PairWalker:
        """This thread's."""
        if not hasattr(self._own, "walker"):
            self._own.walker = self.inputs.walker(self.cascade.rules)
        return self._own.walker

    def call(self, spans: Iterable[Span]) -> Outcome:
        settings, records = self.brief.job.settings, []
        depths = settings.callable_depth, settings.min_normal_depth
        observer = Observer(self.inputs.regions, self.cascade.rules, depths)
        for span in spans:
            calls = [
                call
                for window in observer.windows(self.walker, span)
                for call in self._noted(window, observer)
            ]
            calls += uncovered(self._forced.within(*span), calls)
            for call in sorted(calls, key=lambda call: call.variant):
                failed = self.filters.failed_by(call)
                observer.counts.update(tallies(call, failed))
                records.append(record_line(call, failed))
        return Outcome(records, dict(observer.counts), observer.tracks)

    def calls_in(self, window: Window, forced: list[Variant]) -> list[Call]:
        """What is forced changes no other record."""

        def passes(call: Call) -> bool:
            return not self.filters.failed_by(self._at_stated_rate(call))

        calls = with_answers(self.cascade, window, forced, passes) if forced else self.cascade(window)
        return list(map(self._at_stated_rate, calls))

    def _at_stated_rate(self, call: Call) -> Call:
        return call._replace(log_odds=call.log_odds + self._prior)

    def _noted(self, window: Window, observer: Observer) -> list[Call]:
        if self._abandoned.is_set():
            raise CancelledError
        calls = self.calls_in(window, self._forced.within(window.contig, window.start, window.stop))
        snps = find_snps(window)
        passing = [call for call in calls if not self.filters.failed_by(call)]
        observer.note(window, snps, passing)
        if self.brief.job.settings.germline_sites:
            return with_germline(calls, passing, germline_calls(window, snps, self.inputs.regions))
        return calls

    def abandon(self) -> None:
        self._abandoned.set()


_opening = threading.Lock()


def call_elsewhere(brief: str, spans: list[Span]) -> Outcome:
    """An executor's task. Its process opens a job once, for all its threads and parts."""
    with _opening:
        calling = _opened(brief)
    return calling.call(spans)


@lru_cache(2)
def _opened(brief: str) -> Calling:
    return Calling.following(from_text(Brief, brief, Path("the job")))
