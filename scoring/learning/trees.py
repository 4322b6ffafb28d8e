"""XGBoost on one thread, saved as JSON."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xgboost

from scoring.learning.arrays import Array, Json
from scoring.learning.forest import Forest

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


def _matrix(rows: Rows) -> xgboost.DMatrix:
    return xgboost.DMatrix(rows.x, rows.y, weight=rows.weight, nthread=1)


class Trees:
    """Boosted trees, held as XGBoost's saved JSON."""

    def __init__(self, saved: Json) -> None:
        self.saved = saved

    @classmethod
    def fit(cls, rows: Rows, parameters: Mapping[str, Any], rounds: int) -> "Trees":
        booster = xgboost.train({**_FIXED, **parameters}, _matrix(rows), rounds)
        return cls(json.loads(booster.save_raw("json")))

    @cached_property
    def _booster(self) -> xgboost.Booster:
        booster = xgboost.Booster(model_file=bytearray(json.dumps(self.saved).encode()))
        booster.set_param({"nthread": 1})
        return booster

    @cached_property
    def _forest(self) -> Forest:
        return Forest.from_xgboost(self.saved)

    def margin(self, x: Array) -> Array:
        """The log-odds of each row."""
        return self._forest.margin(x)

    def contributions(self, x: Array) -> Array:
        """Exact Shapley values in log-odds, one column for each of x, without the constant."""
        return np.asarray(
            self._booster.predict(xgboost.DMatrix(x, nthread=1), pred_contribs=True)[:, :-1], dtype=np.float64
        )


def best_rounds(train: Rows, held_out: Rows, parameters: Mapping[str, Any], most: int) -> tuple[int, float]:
    """The number of rounds at which the held-out log loss is least, and that loss."""
    booster = xgboost.train(
        {**_FIXED, **parameters, "eval_metric": "logloss"},
        _matrix(train),
        most,
        evals=[(_matrix(held_out), "held_out")],
        early_stopping_rounds=30,
        verbose_eval=False,
    )
    return booster.best_iteration + 1, booster.best_score


def gain_ranking(rows: Rows, parameters: Mapping[str, Any], rounds: int) -> list[int]:
    """The columns that a quick fit used, most useful first."""
    gains = xgboost.train({**_FIXED, **parameters}, _matrix(rows), rounds).get_score(importance_type="total_gain")
    return [int(name[1:]) for name in sorted(gains, key=lambda name: -float(np.sum(gains[name])))]
