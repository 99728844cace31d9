"""Results as pandas data frames."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from varhone.errors import needing_extra

if TYPE_CHECKING:
    from pandas import DataFrame


def data_frame(rows: Iterable[Sequence[object]], columns: Sequence[str]) -> "DataFrame":
    """None becomes NaN, so that a measure with no value in any row is still a column of numbers."""
    with needing_extra("pandas", "to_pandas"):
        from pandas import DataFrame

    cells = [[math.nan if value is None else value for value in row] for row in rows]
    return DataFrame(cells, columns=list(columns))
