"""What a depth figure may mean. Kept apart so that the command line can name these without loading numba."""

from typing import Literal

Measure = Literal["reads", "mean"]
MEASURES = {"reads": "read counts", "mean": "mean depths"}
MIN_MAPQ = 20
