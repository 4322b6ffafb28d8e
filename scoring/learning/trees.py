"""XGBoost on one thread, saved as JSON."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
lazy import xgboost

from scoring.learning.arrays import Array, Json
from scoring.learning.forest import Forest
from scoring.learning.shapley import Shapley

_FIXED = {"objective": "binary:logistic", "nthread": 1, "max_bin": 128, "seed": 0}
_ROUNDS_BETWEEN_LOOKS, _PATIENCE = 2, 12


@dataclass(frozen=True)
class Rows:
    """Inputs with their labels and weights."""

    x: Array
    y: Array
    weight: Array

    def __getitem__(self, chosen: Array) -> Rows:
        return Rows(self.x[chosen], self.y[chosen], self.weight[chosen])

    def __len__(self) -> int:
        return len(self.y)

    def with_x(self, x: Array) -> Rows:
        return Rows(x, self.y, self.weight)

    def thinned(self, most_positives: float, most_negatives: float) -> Rows:
        """A random sample with about so many of each class at most, weighted up to stand for the rest."""
        most, count = np.where(self.y, most_positives, most_negatives), np.where(self.y, self.y.sum(), (~self.y).sum())
        share = np.minimum(1, most / count)
        is_kept = np.random.default_rng(0).random(len(self)) < share
        return self if is_kept.all() else Rows(self.x[is_kept], self.y[is_kept], (self.weight / share)[is_kept])


def _matrix(rows: Rows) -> Any:
    return xgboost.DMatrix(rows.x, rows.y, weight=rows.weight, nthread=1)


def _boosted(rows: Rows, parameters: Mapping[str, Any], rounds: int, *watched: Any) -> Iterator[Any]:
    """XGBoost's booster after each round. Its own `train` spends as long in Python as a small tree takes."""
    matrix = _matrix(rows)
    booster = xgboost.Booster({**_FIXED, **parameters}, [matrix, *watched])
    for number in range(rounds):
        booster.update(matrix, number)
        yield booster


def _train(rows: Rows, parameters: Mapping[str, Any], rounds: int) -> Any:
    *_, booster = _boosted(rows, parameters, rounds)
    return booster


class Trees:
    """Boosted trees, held as XGBoost's saved JSON."""

    def __init__(self, saved: Json) -> None:
        self.saved = saved

    @classmethod
    def fit(cls, rows: Rows, parameters: Mapping[str, Any], rounds: int) -> Trees:
        return cls(json.loads(_train(rows, parameters, rounds).save_raw("json")))

    @cached_property
    def _shapley(self) -> Shapley:
        return Shapley.from_xgboost(self.saved)

    @cached_property
    def _forest(self) -> Forest:
        return Forest.from_xgboost(self.saved)

    def margin(self, x: Array) -> Array:
        """The log-odds of each row."""
        return self._forest.margin(x)

    def contributions(self, x: Array) -> Array:
        """Exact Shapley values in log-odds, one column for each of x, without the constant."""
        return self._shapley.values(x)


def best_rounds(train: Rows, held_out: Rows, parameters: Mapping[str, Any], most: int) -> tuple[int, float]:
    """The number of rounds at which the held-out log loss is least, and that loss."""
    matrix, best = _matrix(held_out), (math.inf, 0)
    for rounds, booster in enumerate(_boosted(train, parameters, most, matrix), 1):
        if rounds % _ROUNDS_BETWEEN_LOOKS == 0:
            margin = booster.predict(matrix, output_margin=True, validate_features=False)
            loss = np.average(np.logaddexp(0, np.where(held_out.y, -margin, margin)), weights=held_out.weight)
            best = min(best, (float(loss), rounds))
            if rounds >= best[1] + _PATIENCE:
                break
    return best[1], best[0]


def gain_ranking(rows: Rows, parameters: Mapping[str, Any], rounds: int) -> list[int]:
    """The columns that a quick fit used, most useful first."""
    gains = _train(rows, parameters, rounds).get_score(importance_type="total_gain")
    return [int(name[1:]) for name in sorted(gains, key=lambda name: -float(np.sum(gains[name])))]
