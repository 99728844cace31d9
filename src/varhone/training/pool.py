"""The examples of all pairs as the data sets that the sieve and the network train on."""

from functools import cached_property

import numpy as np

from varhone.somatic import scoring
from varhone.somatic.features.layout import Described, network_inputs
from varhone.training.examples import PairExamples, row_type
from varhone.training.loop import Dataset
from varhone.training.recipes import Recipe

_NOT_SOMATIC = 2
_ROWS_AT_ONCE = 10_000
_TYPICAL_ROWS = 200_000


def evidence_weights(labels: np.ndarray, long_reads: bool) -> np.ndarray:
    """Weights that gave the most sensitivity at a fixed false call rate, in cross-validation.

    Real errors in two or three fragments are few distinct sites, which a network learns by heart; beside a
    flood of planted variants that faint, it then trusts every new one. Variants that also show in the
    normal need the opposite help, except in long reads, where that is mostly noise.
    """
    in_tumor, in_normal = labels["alt_fragments"].T
    if_somatic = np.select(
        [in_tumor <= 2, in_tumor == 3, in_normal > 0], [0.25, 0.6, 1 if long_reads else 5], 1
    )
    return np.where(labels["somatic"], if_somatic, 2)


class Pool:
    """Rows are numbered across pairs. Only labels are held in memory; the rest is mapped from disk."""

    def __init__(self, pairs: list[PairExamples]) -> None:
        sizes = [len(pair.labels) for pair in pairs]
        self.labels = np.concatenate([pair.labels for pair in pairs])
        self.pair_of = np.repeat(np.arange(len(pairs)), sizes)
        self.pairs, self.layout = pairs, pairs[0].layout
        self._stored_at = np.concatenate([pair.first_row + np.arange(len(pair.labels)) for pair in pairs])

    @cached_property
    def _store(self) -> np.ndarray:
        return np.memmap(self.pairs[0].store, row_type(self.layout), "r", shape=self._stored_at.max() + 1)

    def described(self, rows: np.ndarray) -> Described:
        stored = self._store.take(self._stored_at[rows])
        return Described(*(stored[field] for field in Described._fields))

    def _counts(self, rows: np.ndarray) -> np.ndarray:
        return self._store["statistics"][:, : self.layout.counts][self._stored_at[rows]]

    def typical_statistics(self, among: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(among)
        return self._store["statistics"][self._stored_at[rows[:: len(rows) // _TYPICAL_ROWS + 1]]]

    def sieve_log_odds(self, graph: bytes, rows: np.ndarray) -> np.ndarray:
        sieve = scoring.Sieve(graph)
        return np.concatenate([sieve.log_odds(self._counts(piece)) for piece in _in_pieces(rows)])

    def network_log_odds(self, graph: bytes, rows: np.ndarray) -> np.ndarray:
        network, kinds = scoring.Network(graph, self.layout), self.labels["kind"]
        return np.concatenate(
            [network.log_odds(self.described(piece), kinds[piece]) for piece in _in_pieces(rows)]
        )

    def for_sieve(self, held_back: np.ndarray) -> Dataset:
        def load(rows: np.ndarray) -> dict[str, np.ndarray]:
            somatic, weight = self.labels["somatic"][rows].astype(np.float32), self.labels["stands_for"][rows]
            return {"counts": self._counts(rows), "somatic": somatic, "weight": weight}

        return Dataset(
            load, lambda _: np.flatnonzero(~held_back), _watched(np.ones_like(held_back), held_back)
        )

    def for_network(self, held_back: np.ndarray, sieved_in: np.ndarray, recipe: Recipe) -> Dataset:
        somatic = self.labels["somatic"]
        # Some of what the sieve drops is shown too, so that the network is not lost where the sieve errs.
        shown = sieved_in | somatic | (np.arange(len(somatic)) % 5 == 0)
        positives, negatives = (
            np.flatnonzero(shown & ~held_back & (somatic == side)) for side in (True, False)
        )
        drawn = len(negatives)
        if recipe.negatives_per_positive:
            drawn = min(drawn, int(recipe.negatives_per_positive * len(positives)))
        types = np.where(somatic, self.labels["kind"], _NOT_SOMATIC).astype(np.int64)
        lengths = (np.minimum(self.labels["length"], 3) * somatic).astype(np.int64)

        by_example = evidence_weights(self.labels, self.layout.long_reads) if recipe.weigh_by_evidence else 1

        def weights(classes: np.ndarray) -> np.ndarray:
            by_class = np.ones(4)
            if recipe.balance_classes:
                share = np.bincount(classes[np.r_[positives, negatives[:drawn]]], minlength=4) / (
                    len(positives) + drawn
                )
                by_class = (1 - share) / ((1 - share) @ share)
            return (by_class[classes] * by_example).astype(np.float32)

        targets = {
            "type": types,
            "length": lengths,
            "weight": weights(types),
            "length_weight": weights(lengths),
        }
        targets["somatic"] = somatic.astype(np.float32)

        def load(rows: np.ndarray) -> dict[str, np.ndarray]:
            described = self.described(rows)
            batch = network_inputs(described, self.layout) | {"centre": described.centre.astype(np.float32)}
            return batch | {name: column[rows] for name, column in targets.items()}

        return Dataset(
            load,
            lambda generator: np.r_[positives, generator.choice(negatives, drawn, replace=False)],
            _watched(shown, held_back),
        )


def _watched(shown: np.ndarray, held_back: np.ndarray) -> np.ndarray:
    """The rows whose loss picks the best epoch: some training rows, when nothing is held back."""
    return np.flatnonzero(shown & held_back) if held_back.any() else np.flatnonzero(shown)[::20]


def _in_pieces(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1)
