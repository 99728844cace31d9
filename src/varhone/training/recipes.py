"""Named ways to train. Importing this needs no torch."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Recipe:
    optimizer: Literal["adamw", "sgd"]
    """AdamW warms up, then decays along a cosine; SGD has momentum 0.9 and drops tenfold every 400 epochs."""
    learning_rate: float
    batch: int
    epochs: int
    patience: int
    """Epochs without a better validation loss before stopping."""
    negatives_per_positive: float | None = None
    """Drawn afresh each epoch; None takes all."""
    balance_classes: bool = False
    weigh_by_evidence: bool = False
    """See `pool.evidence_weights`."""


RECIPES = {
    "default": Recipe("adamw", 4e-3, batch=512, epochs=8, patience=5, weigh_by_evidence=True),
    "neusomatic": Recipe(
        "sgd", 0.01, batch=1000, epochs=1000, patience=50, negatives_per_positive=2, balance_classes=True
    ),
}
SIEVE_RECIPE = Recipe("adamw", 1e-2, batch=512, epochs=10, patience=5)
