"""Named ways to train. Importing this needs no torch."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Recipe:
    optimizer: Literal["adam", "adamw", "sgd"]
    """Adam's rate is constant, AdamW's rises and then follows a cosine, SGD's drops every 400 epochs."""
    learning_rate: float
    batch: int
    epochs: int
    patience: int | None
    """Epochs without a better validation loss before stopping at the best; with None, the last is kept."""
    weight_decay: float = 0.0
    negatives_per_positive: float | None = None
    """Drawn afresh each epoch; None takes all."""
    balance_classes: bool = False
    weigh_by_evidence: bool = False
    """See `pool.evidence_weights`."""


RECIPES = {
    "default": Recipe(
        "adamw", 4e-3, batch=512, epochs=8, patience=None, weight_decay=0.3, weigh_by_evidence=True
    ),
    "neusomatic": Recipe(
        "sgd", 0.01, batch=1000, epochs=1000, patience=50, negatives_per_positive=2, balance_classes=True
    ),
}
TUNING_RECIPE = Recipe("adamw", 1e-2, batch=256, epochs=8, patience=None, weight_decay=0.01)
SIEVE_RECIPE = Recipe("adamw", 1e-2, batch=512, epochs=10, patience=None, weight_decay=0.3)
CNV_CALLER_RECIPE = Recipe("adamw", 3e-3, batch=512, epochs=8, patience=None, weight_decay=0.1)
CNV_CALLER_TUNING_RECIPE = Recipe("adamw", 3e-4, batch=256, epochs=4, patience=4, weight_decay=0.1)
CNV_RECIPES = {
    "contextual": Recipe("adamw", 4e-3, batch=256, epochs=20, patience=10, weight_decay=0.1),
    "decont": Recipe("adam", 1e-3, batch=128, epochs=30, patience=5, balance_classes=True),
}
