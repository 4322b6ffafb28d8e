"""XGBoost on one thread, saved as JSON."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from scoring.learning.arrays import Array, Json
from scoring.learning.forest import Forest
from scoring.learning.shapley import Shapley

_FIXED = {"objective": "binary:logistic", "nthread": 1, "max_bin": 128, "seed": 0}


@dataclass(frozen=True)
class Rows:
    """Inputs with their labels and weights."""

    x: Array
    y: Array
    weight: Array

    def __getitem__(self, chosen: Array) -> "Rows":
        return Rows(self.x[chosen], self.y[chosen], self.weight[chosen])

    def __len__(self) -> int:
        return len(self.y)

    def with_x(self, x: Array) -> "Rows":
        return Rows(x, self.y, self.weight)


def _train(rows: Rows, parameters: Mapping[str, Any], rounds: int, held_out: Rows | None = None) -> Any:
    """XGBoost's booster. With rows held out, it stops once their loss no longer falls."""
    # Imported here, since scoring does not need it.
    import xgboost

    def matrix(own: Rows) -> xgboost.DMatrix:
        return xgboost.DMatrix(own.x, own.y, weight=own.weight, nthread=1)

    stopping: dict[str, Any] = {}
    if held_out is not None:
        stopping = {"evals": [(matrix(held_out), "held_out")], "early_stopping_rounds": 30, "verbose_eval": False}
    return xgboost.train({**_FIXED, **parameters}, matrix(rows), rounds, **stopping)


class Trees:
    """Boosted trees, held as XGBoost's saved JSON."""

    def __init__(self, saved: Json) -> None:
        self.saved = saved

    @classmethod
    def fit(cls, rows: Rows, parameters: Mapping[str, Any], rounds: int) -> "Trees":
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
    booster = _train(train, {**parameters, "eval_metric": "logloss"}, most, held_out)
    return booster.best_iteration + 1, booster.best_score


def gain_ranking(rows: Rows, parameters: Mapping[str, Any], rounds: int) -> list[int]:
    """The columns that a quick fit used, most useful first."""
    gains = _train(rows, parameters, rounds).get_score(importance_type="total_gain")
    return [int(name[1:]) for name in sorted(gains, key=lambda name: -float(np.sum(gains[name])))]
