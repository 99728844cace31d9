"""Checks that NUMBA_BOUNDSCHECK alone would miss. Importing this, before any kernel, turns them on."""

import numba
import numpy as np
from numba.np import arrayobj

from varhone.compiled import helper
from varhone.reads import records


def _unwrapped(context, builder, index_type, index, size):
    """Leave a negative index negative: the kernels' loads do not count from the end."""
    return context.cast(builder, index, index_type, numba.intp)


def _within(accessor, field):
    """An offset beyond a read still lies in the buffer, so only the read's own length can expose it."""

    def checked(data, read, index):
        if not 0 <= index < read[field]:
            raise IndexError("outside the read")
        return accessor(data, read, index)

    return helper(checked)


arrayobj.fix_integer_index = _unwrapped
records.base_at = _within(records.base_at, "length")
records.quality_at = _within(records.quality_at, "length")
records.cigar_step = _within(records.cigar_step, "operations")


def catches(index):
    try:
        numba.njit(lambda values, at: values[at])(np.zeros(3), index)
    except IndexError:
        return True
    return False
