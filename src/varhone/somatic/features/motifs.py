"""The bases at a candidate and the strands that show it: what a lab's model knows its own artefacts by.

The bundled models never see these, since their little real sequence would be learned by heart.
"""

import numpy as np

from varhone.genome.bases import A, C, G, T
from varhone.somatic.scanning.candidates import DEL, INS, alt_length
from varhone.somatic.scanning.windows import Window
from varhone.somatic.weighing.evidence import BACKWARD, FORWARD, FRAGMENTS, TOP_STRAND
from varhone.somatic.weighing.support import ALT

_SIDE = 5
_BASES = 2 * _SIDE + 2
CODES = _BASES + 4
"""The reference around the site, the first new base, two leans in percent, and whether it adds or removes."""
VIEW = 4 * _BASES + 4


def motif_codes(window: Window, candidates: np.ndarray, tumor: np.ndarray) -> np.ndarray:
    stretch, alt = window.stretch, tumor[:, ALT]
    around = stretch.codes[candidates["position"][:, None] - stretch.origin + np.arange(-_SIDE, _SIDE + 1)]
    new = np.where(alt_length(candidates), window.tumor.scan.pool.take(candidates["pool_at"], mode="clip"), 0)
    leans = np.array([alt[:, FORWARD] - alt[:, BACKWARD], 2 * alt[:, TOP_STRAND] - alt[:, FRAGMENTS]])
    percents = np.rint(100 * leans / (alt[:, FRAGMENTS] + 2))
    kinds = [candidates["kind"] == INS, candidates["kind"] == DEL]
    return np.column_stack([around, new, *percents, *kinds]).astype(np.int8)


def motif_views(codes: np.ndarray) -> np.ndarray:
    """Each candidate as the forward strand has it and as the reverse one does, so that both teach alike."""
    bases = codes[:, :_BASES, None] == np.array([A, C, G, T])
    mirrored = np.concatenate([bases[:, -2::-1], bases[:, -1:]], axis=1)[:, :, ::-1]
    leans, kinds = codes[:, _BASES : _BASES + 2] / 100, codes[:, _BASES + 2 :]
    views = [
        np.hstack([letters.reshape(-1, 4 * _BASES), sign * leans, kinds], dtype=np.float32)
        for letters, sign in ((bases, 1), (mirrored, -1))
    ]
    return np.stack(views, axis=1)
