"""The whole somatic job: checked inputs in, one VCF out."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from varhone.errors import InputError, require_range
from varhone.execution.workers import Progress, thread_count
from varhone.files import PathArg, check_output
from varhone.genome.vcf import check_vcf_name, quoted, write_vcf
from varhone.somatic.artefacts import Artefacts
from varhone.somatic.calls import Cascade
from varhone.somatic.ensemble.files import OtherCalls, as_paths, require_short_reads
from varhone.somatic.imported.model import ImportedModel, NeuSomaticRules, is_imported
from varhone.somatic.inputs import open_pair
from varhone.somatic.known import KnownSites
from varhone.somatic.odds import MUTATIONS_PER_MB, log_odds_at
from varhone.somatic.records import SAMPLES, Filters, ensemble_lines, header_lines, record_line
from varhone.somatic.rules import DEFAULT_RULES, MIN_NORMAL_DEPTH, CandidateRules
from varhone.somatic.scoring import SomaticModel

_log = logging.getLogger(__name__)
_FEW_UNSEEN = 10


@dataclass(frozen=True)
class CallSummary:
    output: Path
    passed: int
    filtered: int


def call_somatic(
    tumor: PathArg,
    normal: PathArg,
    reference: PathArg,
    output: PathArg,
    *,
    regions: PathArg | None = None,
    model: PathArg | None = None,
    calls: Sequence[PathArg] = (),
    sieve: bool = True,
    exclude: PathArg | None = None,
    rules: CandidateRules = DEFAULT_RULES,
    min_qual: float | None = None,
    min_normal_depth: int = MIN_NORMAL_DEPTH,
    mutation_rate: float | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> CallSummary:
    """Call somatic SNVs, MNVs and indels, and write them to `output` (.vcf, or .vcf.gz with its index).

    `exclude` is a VCF of known alleles to leave out. QUAL assumes `mutation_rate` variants per Mb (1).
    Without `min_qual` the model's own threshold decides what passes, the same calls at any rate.
    `calls` are other callers' VCFs, or SomaticSeq tables, to weigh beside the reads.
    Without the `sieve`, the network scores every candidate.
    Raises InputError for bad input, and then leaves no output.
    """
    output, threads = Path(output), thread_count(threads)
    calls = as_paths(calls)
    require_range("min_normal_depth", min_normal_depth, 0)
    require_range("min_qual", min_qual or 0, 0)
    require_range(
        "mutation_rate", MUTATIONS_PER_MB if mutation_rate is None else mutation_rate, 0.001, 100_000
    )
    check_vcf_name(output)
    check_output(output, [tumor, normal, reference, regions, model, exclude, *calls])
    imported = ImportedModel(model, bool(calls)) if model and is_imported(model) else None
    rules = NeuSomaticRules.following(rules) if imported else rules
    inputs = open_pair(tumor, normal, reference, regions, rules.ignored_flags)
    known = KnownSites(exclude, inputs.reference)
    long_reads = inputs.read_type.is_long
    require_short_reads(calls, inputs.read_type)
    scorer = imported or SomaticModel(model, long_reads, bool(calls))
    sifter = None
    if sieve:
        sifter = scorer if isinstance(scorer, SomaticModel) else SomaticModel(None, long_reads)
    if mutation_rate and not scorer.is_calibrated:
        raise InputError(
            scorer.path, "is not calibrated to any mutation rate", "train it again, or state no rate"
        )
    rate = mutation_rate or MUTATIONS_PER_MB
    prior = math.log(rate / MUTATIONS_PER_MB)
    filters = Filters(
        scorer.pass_log_odds + prior if min_qual is None else log_odds_at(min_qual), min_normal_depth
    )
    floor = min(scorer.report_log_odds, filters.min_log_odds - prior)
    others = OtherCalls(calls, inputs.reference)
    if others:
        _log.info("weighing %s", ", ".join(caller.summary for caller in others.callers) or "no caller")
    artefacts = Artefacts() if imported else inputs.artefacts(rules)
    if artefacts:
        _log.info("allowing for the tumour library's %s", artefacts.summary)
    work = Cascade(
        inputs.regions, known, rules, inputs.library(rules), artefacts, scorer, floor, others, sifter
    )
    outcomes: Counter[bool] = Counter()
    theirs: Counter[tuple[str, bool]] = Counter()

    def records() -> Iterator[str]:
        for in_window in inputs.map_windows(work, rules, threads, progress):
            for found in (call._replace(log_odds=call.log_odds + prior) for call in in_window):
                failed = filters.failed_by(found)
                outcomes[not failed] += 1
                theirs.update((name, found.tumor.alt > 0) for name in found.callers)
                yield record_line(found, failed)

    meta = header_lines(filters, (inputs.tumor.sample, inputs.normal.sample))
    meta += [*ensemble_lines(others), f"##platform={inputs.glance.platform or 'unknown'}"]
    meta += [f"##libraryArtefacts={quoted(artefacts.summary)}"] * (not imported)
    meta += [f"##assumedMutationsPerMb={rate:g}"] * scorer.is_calibrated
    write_vcf(output, inputs.reference, meta, SAMPLES, records())
    for name in (caller.name for caller in others.callers):
        if theirs[name, False] > max(theirs[name, True], _FEW_UNSEEN):
            _log.warning("warning: no tumour read shows most calls of %s: are they of this pair?", name)
    return CallSummary(output, outcomes[True], outcomes[False])
