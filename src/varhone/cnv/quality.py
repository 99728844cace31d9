"""What could not be seen: each sample's quality, and the targets where a change would be missed."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from varhone.cnv.cohort import Targets
from varhone.cnv.discovery import BOTH_MISSED, GAIN_MISSED, NO_DEPTH, SEEN, STEPS_A_DOUBLING, Survey
from varhone.cnv.expectation import Expectation, as_ratio
from varhone.cnv.genes import Genes
from varhone.cnv.output import write_rows
from varhone.cnv.ploidy import SEX_NAMES
from varhone.files import staged
from varhone.tables import escaped

_NOISY = 3.0
"""Times the references' variance."""
_GLANCED_TARGETS = 1000
_FEWEST_FOR_ANEUPLOIDY = 100
_LEAST_MOSAIC = 0.2
"""In copies."""
_MISSED = {GAIN_MISSED: "DUP", BOTH_MISSED: "DEL,DUP", NO_DEPTH: "NO_DEPTH"}
_log = logging.getLogger(__name__)


class SampleQuality(NamedTuple):
    """docs/cnv-calling.md defines each."""

    sample: str
    status: str
    """ok, noisy or failed."""
    sex: str | None
    calls: int
    reference_samples: int
    noise: float | None = None
    waviness: float | None = None
    fit: float | None = None
    aneuploidy: str | None = None
    losses_missed: float | None = 1.0
    gains_missed: float | None = 1.0
    """Polishing looks for neither aneuploidies nor blind spots."""


def sample_quality(
    expectation: Expectation, seen: Survey, sample: int, name: str, calls: int
) -> SampleQuality:
    """Also warns of what is wrong."""
    sight, copies = seen.sight[sample], expectation.copies[expectation.sexes[sample]]
    usable = (sight != NO_DEPTH) & (copies > 0)
    rows = expectation.baseline[usable[expectation.baseline]]
    if not len(rows):
        _log.warning("warning: %s has too little depth, or nothing to compare with; no CNV can be seen", name)
        return SampleQuality(name, "failed", None, 0, len(expectation.references_of(sample)))
    departures, rows = seen.departures[sample] / STEPS_A_DOUBLING, rows[:: len(rows) // 20_000 + 1]
    quality = _measured(expectation, sample, name, calls, rows, departures[rows])
    aneuploidy = ",".join(_aneuploidies(expectation.targets, departures, usable, copies))
    if quality.status == "noisy":
        _log.warning("warning: %s is far noisier than its references, so more of its CNVs are missed", name)
    if aneuploidy:
        _log.warning("warning: %s has an unusual number of copies of a chromosome (%s)", name, aneuploidy)
    losses, gains = (float((sight[copies > 0] >= worst).mean()) for worst in (BOTH_MISSED, GAIN_MISSED))
    return quality._replace(aneuploidy=aneuploidy or None, losses_missed=losses, gains_missed=gains)


def glanced_quality(
    expectation: Expectation, names: Sequence[str], samples: Sequence[int], calls: Mapping[str, int]
) -> Iterator[SampleQuality]:
    """For polishing, which makes no survey: from a sampling of the targets."""
    rows = expectation.baseline[:: len(expectation.baseline) // _GLANCED_TARGETS + 1]
    logged = np.ascontiguousarray(expectation.logged(rows, np.arange(len(expectation.sexes))[:, None]))
    for sample in samples:
        name, usable = names[sample], np.zeros(0, bool)
        if expectation.works(sample):
            departures, variances = expectation.along(sample, rows, logged)
            usable = variances < np.inf
        if usable.any():
            yield _measured(expectation, sample, name, calls[name], rows[usable], departures[usable])
        else:
            references = len(expectation.references_of(sample))
            yield SampleQuality(
                name, "failed", None, calls[name], references, None, None, None, None, None, None
            )


def _measured(
    expectation: Expectation, sample: int, name: str, calls: int, rows: np.ndarray, departures: np.ndarray
) -> SampleQuality:
    references, noise = expectation.references_of(sample), _spread(departures)
    usual = expectation.noise[list(filter(expectation.works, references))].sum(1)
    is_noisy = len(usual) and expectation.noise[sample].sum() > _NOISY * np.median(usual)
    sex = SEX_NAMES[expectation.sexes[sample]] if (expectation.copies != 2).any() else None
    fit = max(1 - (noise / max(_spread(expectation.logged(rows, np.array(sample))), 1e-6)) ** 2, 0.0)
    return SampleQuality(
        name, "noisy" if is_noisy else "ok", sex, calls, len(references), noise,
        float(expectation.waviness[sample, 4]), fit, None, None, None,
    )  # fmt: skip


def _spread(values: np.ndarray) -> float:
    """A standard deviation that CNVs hardly move."""
    distances = abs(values - np.median(values))
    return float(np.sqrt(np.mean(np.minimum(distances, 5 * np.median(distances)) ** 2)))


def _aneuploidies(
    targets: Targets, departures: np.ndarray, usable: np.ndarray, copies: np.ndarray
) -> Iterator[str]:
    """Contigs whose every third is off the same way, with their copies. A mosaic's are not whole."""
    for contig in targets.contigs:
        rows = np.flatnonzero(usable[(span := targets.on(contig)).start : span.stop]) + span.start
        if len(rows) >= _FEWEST_FOR_ANEUPLOIDY:
            normal = np.median(copies[rows]).round()
            thirds = np.array_split(departures[rows[copies[rows] == normal]], 3)
            changes = normal * (as_ratio(np.array([np.median(third) for third in thirds])) - 1)
            if changes.min() > _LEAST_MOSAIC or changes.max() < -_LEAST_MOSAIC:
                yield f"{contig}:{normal + np.median(changes):.1f}"


def write_quality(output: Path, samples: Sequence[SampleQuality]) -> None:
    rows = ([escaped(value) if isinstance(value, str) else value for value in row] for row in samples)
    write_rows(output, [SampleQuality._fields, *rows])


def write_blind_spots(
    output: Path, sight: np.ndarray, targets: Targets, samples: Sequence[str], genes: Genes | None
) -> None:
    """A row for each target and sample, in the targets' order."""
    labels = [[f"\t{escaped(sample)}\t{_MISSED.get(kind)}" for kind in range(4)] for sample in samples]
    by_sight = np.array(labels, object)
    with staged(output) as draft, draft.open("w", encoding="utf-8") as file:
        for contig in targets.contigs:
            for row in targets.on(contig):
                if len(blind := np.flatnonzero(sight[:, row] != SEEN)):
                    start, end = int(targets.starts[row]), int(targets.ends[row])
                    head = f"{contig}\t{start}\t{end}"
                    tail = f"\t{escaped(genes.under(contig, start, end)[1] or 'NA')}\n" if genes else "\n"
                    file.write(head + (tail + head).join(by_sight[blind, sight[blind, row]]) + tail)
