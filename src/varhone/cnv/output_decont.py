"""Verdicts as DECoNT's six-column table, for scripts that already read it."""

import math
from collections.abc import Iterator, Sequence

from varhone.cnv.callers.layouts import FREEC, written_start
from varhone.cnv.calls import Verdict
from varhone.tables import escaped

_PLACE = ("Sample Name", "Chromosome", "CNV Start Index", "CNV End Index")


def decont_table(verdicts: Sequence[Verdict]) -> Iterator[Sequence[object]]:
    numeric = _is_about_copies(verdicts)
    # The tool titles every caller of types XHMM.
    yield *_PLACE, f"{FREEC if numeric else 'XHMM'} Prediction", "DECoNT Polished Prediction"
    for original, call, _, copies, *_ in verdicts:
        place = escaped(original.sample), escaped(original.contig), written_start(original), original.end
        if numeric:
            yield *place, original.copy_number, f"[{original.copy_number if copies is None else copies:.0f}.]"
        else:
            yield *place, original.kind, call


def _is_about_copies(verdicts: Sequence[Verdict]) -> bool:
    """Whether the model gave copy numbers only, or gave them for Control-FREEC's calls."""
    assessed = [verdict for verdict in verdicts if verdict.probability is not None]
    if any(math.isnan(verdict.probability or 0) for verdict in assessed):
        return True
    originals = [verdict.original for verdict in verdicts]
    is_freec = {(call.caller, call.copy_number is not None) for call in originals} == {(FREEC, True)}
    return is_freec and all(verdict.copy_number is not None for verdict in assessed)
