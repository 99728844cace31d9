"""The 93 constant channels of NeuSomatic's ensemble networks."""

import numpy as np

from varhone.genome.variants import Variant
from varhone.somatic.ensemble.dialects import GENERIC, PASSED, WEAK
from varhone.somatic.ensemble.opinions import Opinions
from varhone.somatic.ensemble.somaticseq import ABSENT, COLUMNS, STEPS, in_steps
from varhone.somatic.imported.read_features import read_features
from varhone.somatic.scanning.alleles import growth_of
from varhone.somatic.scanning.candidates import as_variants
from varhone.somatic.scanning.windows import Window

_FLAGS = {PASSED: 1.0, WEAK: 0.5}


def ensemble_channels(window: Window, candidates: np.ndarray, said: Opinions) -> np.ndarray:
    """A candidate's table row, with what it lacks computed. Zeros if it has no row and no caller calls it."""
    steps = np.zeros((len(candidates), len(COLUMNS)), np.uint16)
    opinions = said.on(window, candidates)
    for row, variant in enumerate(as_variants(candidates, window)):
        tabled = _table_row(variant, int(candidates["tract"][row]), said)
        if tabled is None and not (opinions["verdict"][row] >= WEAK).any():
            continue
        steps[row] = ABSENT if tabled is None else tabled
        if (absent := steps[row] == ABSENT).any():
            values = dict.fromkeys(COLUMNS, 0.0) | _caller_features(opinions[row], said)
            steps[row, absent] = in_steps(values | read_features(window, candidates[row]))[absent]
    return (steps / STEPS).astype(np.float32)


def _table_row(variant: Variant, tract: int, said: Opinions) -> np.ndarray | None:
    """Failing its own, that of an indel at the same place which is a longer or shorter form of it."""
    alike = said.spellings(variant, tract)
    if variant.is_indel:
        alike += [
            other
            for other in said.table_rows
            if other.position == variant.position
            and growth_of(other) * growth_of(variant) > 0
            and (other.alt.startswith(variant.alt) or variant.alt.startswith(other.alt))
        ]
    return next((said.table_rows[allele] for allele in alike if allele in said.table_rows), None)


def _caller_features(opinions: np.ndarray, said: Opinions) -> dict[str, float]:
    values = {}
    for caller, (verdict, scores) in zip(said.callers, opinions.tolist(), strict=True):
        if caller.dialect is not GENERIC:
            values[caller.dialect.verdict_column] = _FLAGS.get(verdict, 0.0)
            values |= zip(caller.dialect.score_columns, scores.tolist(), strict=False)
    return values
