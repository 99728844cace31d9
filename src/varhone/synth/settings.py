"""What a user may change about planted variants."""

from dataclasses import dataclass

from varhone.errors import require_range


@dataclass(frozen=True)
class Planting:
    spacing: int = 300
    """Mean distance between planted sites."""
    min_fraction: float = 0.04
    max_fraction: float = 0.6
    """Somatic allele fractions are log-uniform between these."""
    contamination: float = 0.0
    """The share of tumour in the normal."""
    indel_share: float = 0.45
    decoy_share: float = 0.25
    """Sites planted in both samples, as germline variants or shared noise, so that editing is no clue."""

    def __post_init__(self) -> None:
        require_range("spacing", self.spacing, 20)
        require_range("max_fraction", self.max_fraction, 0.001, 1)
        require_range("min_fraction", self.min_fraction, 0.001, self.max_fraction)
        for name in ("contamination", "indel_share", "decoy_share"):
            require_range(name, getattr(self, name), 0, 1)


DEFAULT_PLANTING = Planting()
NOTHING_PLANTED = Planting(spacing=1 << 40)
