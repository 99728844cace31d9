"""Fitting the ensemble head to a finished model, whose network and thresholds stay as they are."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from varhone.models.file import Model
from varhone.somatic.ensemble import head
from varhone.somatic.ensemble.dialects import (
    DIALECTS,
    GENERIC,
    GERMLINE,
    NAMED,
    NOT_RUN,
    PASSED,
    REJECTED,
    Dialect,
)
from varhone.somatic.odds import log_odds_at
from varhone.training.ensemble_examples import Votes
from varhone.training.ensemble_network import Gain, circumstances
from varhone.training.examples import BLOCK, FOLDS
from varhone.training.loop import export, weights_in

_RANDOM_LINEUPS = 24
_DROPPED, _RECAST = 0.4, 0.25
_SHARED_PULL, _OWN_PULL = 0.25, 1.0
"""Of the weights towards where they started, in nats for a squared unit."""
_CAUTION, _MARGIN = 1000.0, 0.1
"""Each line-up is to have this share fewer near-passing negatives, missed SNVs and missed indels than we have
alone. Falling short costs `_CAUTION` nats for a squared unit of the log ratio."""
_TAIL, _EDGE = 1.5, 0.3
"""In log odds, how softly those negatives and misses are counted. Few negatives come near passing."""
_FITTED_SCORES, _MOST_ROWS = (-14, 6), 20_000
"""Around the threshold. Nothing that the head could add would decide any other candidate."""
_NEAR_MISSES = (2, 4)


class _Lineup(NamedTuple):
    """The candidates of all pairs, had only some of the callers run."""

    votes: np.ndarray
    proposed: np.ndarray


class HeadTrainer:
    def __init__(self, model: Model, pairs: Sequence[Votes], start: Model | None, seed: int) -> None:
        """`start` has a head to set out from, and to stay near where the pairs say little."""
        self._model, self._pairs, self._start, self._seed = model, pairs, start, seed
        self._threshold = log_odds_at(model.thresholds["pass_qual"])
        self._labels, self._context, self._is_ours = (
            np.concatenate([pair.rows[field] for pair in pairs]) for field in ("label", "context", "is_ours")
        )
        self._given = [each for each in DIALECTS if any(each in pair.dialects for pair in pairs)]
        self._known = [*self._given, *(head.known_callers(start) if start else [])]
        self._known = [dialect for dialect in NAMED if dialect in self._known]
        self._margins = self._context[:, 1] - self._threshold

    def model(self) -> Model:
        """Its card has the scores of five heads, each on places that it was not fitted on."""
        low, high = _FITTED_SCORES
        close = np.flatnonzero((low < self._margins) & (self._margins < high) & self._labels["may_pass"])
        close = close[np.argsort(abs(self._margins[close]), kind="stable")[:_MOST_ROWS]]
        named = {"no caller": [], "all callers": self._given, **{each.name: [each] for each in self._given}}
        random = np.random.default_rng(self._seed)
        lineups = [self._lineup(close, kept) for kept in named.values()]
        for _ in range(_RANDOM_LINEUPS):
            kept = [each for each in self._given if random.random() >= _DROPPED] or self._given
            lineups.append(self._lineup(close, kept, [d for d in kept if random.random() < _RECAST], random))

        folds = self._labels["position"] // (BLOCK * FOLDS) % FOLDS
        heads = [self._fit(lineups, close, folds[close] != fold) for fold in range(FOLDS)]
        everything = np.arange(len(folds))
        scores = {
            name: self._scores(heads, folds, self._lineup(everything, kept)) for name, kept in named.items()
        }
        as_generic = self._lineup(everything, self._given, self._given)
        scores["all callers, as generic ones"] = self._scores(heads, folds, as_generic)
        snvs, indels = np.sum([pair.truths for pair in self._pairs], axis=0).tolist()
        card = {"bases": sum(pair.bases for pair in self._pairs), "snvs": snvs, "indels": indels}
        example = {"votes": as_generic.votes[:2], "context": self._context[:2]}
        graph = export(self._fit(lineups, close, np.ones(len(close), bool)), example)
        knows = {head.knows_key(dialect): float(dialect in self._known) for dialect in NAMED}
        return replace(
            self._model,
            graphs=self._model.graphs | {head.GRAPH: graph},
            thresholds=self._model.thresholds | knows,
            card=self._model.card | {"ensemble": card | {"validation": scores}},
        )

    def _lineup(
        self,
        rows: np.ndarray,
        kept: Sequence[Dialect],
        recast: Iterable[Dialect] = (),
        random: np.random.Generator | None = None,
    ) -> _Lineup:
        """A recast caller is generic. At `random` it has its score for QUAL, and passes germline too."""
        votes, proposed = (
            np.zeros((len(rows), len(DIALECTS), len(head.VERDICTS) + 1), np.float32),
            self._is_ours[rows],
        )
        habits = {each.name: random.random(2) < 0.5 if random else (False, False) for each in recast}
        first = 0
        for pair in self._pairs:
            own = (first <= rows) & (rows < first + len(pair.rows))
            opinions, dialects = pair.rows["opinions"][rows[own] - first], list(pair.dialects)
            for number, (said, dialect) in enumerate(zip(opinions.T, pair.dialects, strict=True)):
                if dialect not in kept:
                    said["verdict"] = NOT_RUN
                elif dialect.name in habits:
                    has_qual, passes_germline = habits[dialect.name]
                    dialects[number] = GENERIC
                    said["scores"] *= has_qual
                    said["verdict"][(said["verdict"] == GERMLINE) & passes_germline] = PASSED
            votes[own] = head.votes(opinions, dialects, self._known)
            proposed[own] |= (opinions["verdict"] >= REJECTED).any(1)
            first += len(pair.rows)
        return _Lineup(votes, proposed)

    def _fit(self, lineups: list[_Lineup], rows: np.ndarray, fitted: np.ndarray) -> Gain:
        """Logistic regression over all line-ups, of which the first has no caller."""
        network = Gain()
        if self._start:
            network.load_state_dict(weights_in(self._start.graphs[head.GRAPH]))
        shared, own = network.shared.detach().clone(), network.own.detach().clone()
        votes = torch.from_numpy(np.stack([lineup.votes[fitted] for lineup in lineups]))
        proposed = torch.from_numpy(np.stack([lineup.proposed[fitted] for lineup in lineups])).float()
        context, somatic, margins = (
            torch.from_numpy(column[rows[fitted]]).float()
            for column in (self._context, self._labels["somatic"], self._margins)
        )
        true_by_kind = torch.stack([context[:, 0] == 0, context[:, 0] > 0], 1) * somatic[:, None]
        # Planted variants are denser than real ones, and of chosen fractions. What that alone explains goes
        # to weights that are thrown away, so that the head holds only what the callers add.
        fragments, in_normal = context[:, 2:3], context[:, 3:]
        planting = torch.hstack([circumstances(context), fragments < 3, fragments == 3, in_normal > 0])
        thrown_away = torch.zeros(planting.shape[1], requires_grad=True)
        optimizer = torch.optim.LBFGS(
            [*network.parameters(), thrown_away], max_iter=80, line_search_fn="strong_wolfe"
        )

        def loss() -> Tensor:
            optimizer.zero_grad()
            scores = margins + network(votes, context)
            misfits = functional.binary_cross_entropy_with_logits(
                scores + planting @ thrown_away, somatic.expand_as(scores), proposed, reduction="none"
            ).sum(1)
            near_passing = ((scores / _TAIL).sigmoid() * proposed) @ (1 - somatic[:, None])
            missed = (1 - (scores / _EDGE).sigmoid() * proposed) @ true_by_kind
            errors = (torch.hstack([near_passing, missed]) + 0.1).log()
            excess = (errors[1:] - errors[0] + _MARGIN).relu()
            total = (misfits[0] + misfits[1:].mean()) / 2 + _CAUTION * excess.square().sum(1).mean()
            total += _SHARED_PULL * (network.shared - shared).square().sum()
            total += _OWN_PULL * (network.own - own).square().sum() + 0.01 * thrown_away.square().sum()
            total.backward()
            return total

        optimizer.step(loss)
        return network.eval()

    def _scores(self, heads: list[Gain], folds: np.ndarray, lineup: _Lineup) -> dict[str, Any]:
        margins = np.where(lineup.proposed & self._labels["may_pass"], self._margins, -np.inf)
        for fold, network in enumerate(heads):
            inputs = (torch.from_numpy(each[folds == fold]) for each in (lineup.votes, self._context))
            margins[folds == fold] += network(*inputs).detach().numpy()
        somatic, is_indel = self._labels["somatic"], self._context[:, 0] > 0
        scores: dict[str, Any] = {}
        for number, name in enumerate(("snv", "indel")):
            passed = (margins >= 0) & (is_indel == number)
            truths = sum(int(pair.truths[number]) for pair in self._pairs)
            scores[name] = {
                "missed": truths - int((passed & somatic).sum()),
                "false": int((passed & ~somatic).sum()),
            }
        return scores | {
            f"negatives_within_{far}": int((margins[~somatic] >= -far).sum()) for far in _NEAR_MISSES
        }
