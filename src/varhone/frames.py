"""Results as pandas data frames."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from varhone.errors import needing_extra

if TYPE_CHECKING:
    from pandas import DataFrame


def data_frame(rows: Iterable[Sequence[object]], columns: Sequence[str]) -> "DataFrame":
    with needing_extra("pandas", "to_pandas"):
        from pandas import DataFrame

    return DataFrame(list(rows), columns=list(columns))
