"""The artefacts of a tumour's library, as a hypothesis to set against each candidate's being somatic."""

from dataclasses import dataclass

import numpy as np

from varhone.genome.reference import Reference, Stretch
from varhone.reads.alignments import Alignments
from varhone.somatic.learning.census import Census
from varhone.somatic.learning.contexts import classify
from varhone.somatic.learning.damage import Damage, find_damage
from varhone.somatic.learning.library import TUMOR_BASES
from varhone.somatic.learning.orientations import Orientations
from varhone.somatic.learning.sampling import sample_pieces
from varhone.somatic.learning.slippage import Slippage, find_slippage
from varhone.somatic.scanning.candidates import SUBSTITUTION

DAMAGE, SLIPPAGE = "Damage", "Slippage"


@dataclass(frozen=True)
class Artefacts:
    damage: tuple[Damage, ...] = ()
    slippage: Slippage | None = None

    def __bool__(self) -> bool:
        return bool(self.damage or self.slippage)

    @property
    def summary(self) -> str:
        findings = [f"one-strand damage: {', '.join(map(str, self.damage))}"] if self.damage else []
        findings += [f"slippage beyond the normal's: {self.slippage}"] if self.slippage else []
        return "; ".join(findings) or "none found"

    def log_odds(
        self, candidates: np.ndarray, pool: np.ndarray, stretch: Stretch, tumor_evidence: np.ndarray
    ) -> np.ndarray:
        """ln P(data, somatic) / P(data, artefact) for each CANDIDATE; infinite where no artefact applies."""
        log_odds = np.full(len(candidates), np.inf)
        if not self:
            return log_odds
        classes, beyond = classify(candidates, pool, stretch)
        is_substitution = candidates["kind"] == SUBSTITUTION
        snvs = is_substitution & (candidates["length"] == 1)
        indels = ~is_substitution & (beyond == 0) & (candidates["replaced"] == 0)
        for damage in self.damage:
            log_odds[snvs] = np.minimum(log_odds[snvs], damage.log_odds(classes[snvs], tumor_evidence[snvs]))
        if self.slippage:
            log_odds[indels] = self.slippage.log_odds(classes[indels], tumor_evidence[indels])
        return log_odds


def filter_name(is_indel: bool) -> str:
    """The artefact that a finite `Artefacts.log_odds` speaks of."""
    return SLIPPAGE if is_indel else DAMAGE


def learn_artefacts(
    tumor: Alignments, normal: Census, reference: Reference, min_mapq: int, ignored_flags: int
) -> Artefacts:
    """For short reads, from a sampling of the tumour."""
    ours, orientations = Census(min_mapq), Orientations(min_mapq)
    for piece in sample_pieces(tumor, reference, min_mapq, ignored_flags, TUMOR_BASES):
        ours.add(piece)
        orientations.add(piece)
    return Artefacts(find_damage(orientations), find_slippage(ours, normal))
