"""The examples of all pairs as the data sets that the sieve and the network train on."""

import numpy as np

from varhone.somatic.layout import COUNT_FEATURES, Described, network_inputs
from varhone.somatic.matrix import STORED_CHANNELS, WIDTH
from varhone.somatic.pileup import ROWS
from varhone.training.examples import PairExamples
from varhone.training.loop import Dataset
from varhone.training.recipes import Recipe

_NOT_SOMATIC = 2


def evidence_weights(labels: np.ndarray) -> np.ndarray:
    """Weights that gave the most sensitivity at a fixed false call rate, in cross-validation.

    Real errors in two or three fragments are few distinct sites, which a network learns by heart; beside a
    flood of planted variants that faint, it then trusts every new one. Variants that also show in the
    normal need the opposite help.
    """
    in_tumor, in_normal = labels["alt_fragments"].T
    if_somatic = np.select([in_tumor <= 2, in_tumor == 3, in_normal > 0], [0.1, 0.3, 3], 1)
    return np.where(labels["somatic"], if_somatic, 2)


class Pool:
    """Rows are numbered across pairs. Matrices stay on disk."""

    def __init__(self, pairs: list[PairExamples]) -> None:
        sizes = [len(pair.labels) for pair in pairs]
        self.labels = np.concatenate([pair.labels for pair in pairs])
        self.pair_of = np.repeat(np.arange(len(pairs)), sizes)
        self._firsts = np.cumsum([0, *sizes])
        self.pairs = pairs

    def described(self, rows: np.ndarray) -> Described:
        labels, pairs = self.labels[rows], self.pair_of[rows]
        matrices = np.empty((len(rows), STORED_CHANNELS, ROWS, WIDTH), np.uint8)
        for index, (pair, row) in enumerate(
            zip(pairs.tolist(), (rows - self._firsts[pairs]).tolist(), strict=True)
        ):
            self.pairs[pair].read_matrix(row, matrices[index])
        return Described(matrices, labels["centre"], labels["coverage"], labels["statistics"])

    def for_sieve(self, held_back: np.ndarray) -> Dataset:
        def load(rows: np.ndarray) -> dict[str, np.ndarray]:
            labels = self.labels[rows]
            counts, somatic = labels["statistics"][:, :COUNT_FEATURES], labels["somatic"].astype(np.float32)
            return {"counts": counts.copy(), "somatic": somatic, "weight": labels["stands_for"].copy()}

        return Dataset(load, lambda _: np.flatnonzero(~held_back), np.flatnonzero(held_back))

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

        by_example = evidence_weights(self.labels) if recipe.weigh_by_evidence else 1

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
        targets |= {"somatic": somatic.astype(np.float32), "centre": self.labels["centre"].astype(np.float32)}
        return Dataset(
            lambda rows: (
                network_inputs(self.described(rows))
                | {name: column[rows] for name, column in targets.items()}
            ),
            lambda generator: np.r_[positives, generator.choice(negatives, drawn, replace=False)],
            np.flatnonzero(shown & held_back),
        )
