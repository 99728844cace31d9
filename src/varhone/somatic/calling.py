"""A job made ready, and the one piece of code that calls a part of it, wherever that runs."""

import logging
import math
import threading
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from varhone.errors import InputError
from varhone.execution.identity import Identity, differences
from varhone.execution.parts import Outcome
from varhone.execution.plan import Span
from varhone.execution.stored import from_text
from varhone.genome.vcf import quoted
from varhone.somatic.artefacts import Artefacts
from varhone.somatic.calls import Cascade
from varhone.somatic.ensemble.files import OtherCalls, require_short_reads
from varhone.somatic.imported.model import ImportedModel, NeuSomaticRules, is_imported
from varhone.somatic.inputs import open_pair, reopen_pair
from varhone.somatic.job import Job
from varhone.somatic.known import KnownSites
from varhone.somatic.library import Library
from varhone.somatic.odds import MUTATIONS_PER_MB, log_odds_at
from varhone.somatic.output import Header, tallies
from varhone.somatic.records import Filters, ensemble_lines, header_lines, record_line
from varhone.somatic.scoring import SomaticModel

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Learned:
    """From a fixed sampling of the reads, once for the whole job."""

    glance: Library
    library: Library
    artefacts: Artefacts


@dataclass(frozen=True)
class Brief:
    """What another process needs to call any part."""

    job: Job
    identity: Identity
    learned: Learned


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
        known = KnownSites(job.exclude, inputs.reference)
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
        self._filters = Filters(least, settings.min_normal_depth)
        floor = min(scorer.report_log_odds, least - prior)
        others = OtherCalls(job.calls, inputs.reference)
        if not learned:
            artefacts = Artefacts() if imported else inputs.artefacts(rules)
            learned = Learned(inputs.glance, inputs.library(rules), artefacts)
        self._cascade = Cascade(
            inputs.regions, known, rules, learned.library, learned.artefacts, scorer, floor, others, sifter
        )
        self.inputs, self._own, self._abandoned = inputs, threading.local(), threading.Event()
        self.brief = Brief(job.absolute(), job.identity([scorer.path, (sifter or scorer).path]), learned)

        meta = header_lines(self._filters, (inputs.tumor.sample, inputs.normal.sample))
        meta += [*ensemble_lines(others), f"##platform={inputs.glance.platform or 'unknown'}"]
        meta += [f"##libraryArtefacts={quoted(learned.artefacts.summary)}"] * (not imported)
        meta += [f"##assumedMutationsPerMb={rate:g}"] * scorer.is_calibrated
        self.header = Header(inputs.reference.lengths, meta, [caller.name for caller in others.callers])

    @classmethod
    def following(cls, brief: Brief) -> "Calling":
        calling = cls(brief.job, brief.learned)
        if changed := differences(brief.identity, calling.brief.identity):
            remedy = "plan it again, and give every machine the same files"
            raise InputError(changed, "not the same here and now as when the run was planned", remedy)
        return calling

    def announce(self, prefix: str = "") -> None:
        others, artefacts = self._cascade.others, self._cascade.artefacts
        if others:
            callers = ", ".join(caller.summary for caller in others.callers) or "no caller"
            _log.info("%sweighing %s", prefix, callers)
        if artefacts:
            _log.info("%sallowing for the tumour library's %s", prefix, artefacts.summary)

    def call(self, spans: Iterable[Span]) -> Outcome:
        if not hasattr(self._own, "walker"):
            self._own.walker = self.inputs.walker(self._cascade.rules)
        records, counts = [], Counter[str]()
        for window in (window for span in spans for window in self._own.walker.windows(span)):
            if self._abandoned.is_set():
                raise CancelledError
            for call in self._cascade(window):
                found = call._replace(log_odds=call.log_odds + self._prior)
                failed = self._filters.failed_by(found)
                counts.update(tallies(found, failed))
                records.append(record_line(found, failed))
        return Outcome(records, dict(counts))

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
