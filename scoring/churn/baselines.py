"""What a churn model from dated tables is measured against: recency, RFM, and itself without each table."""

from collections.abc import Mapping, Sequence

import numpy as np

from scoring.base.table import Table
from scoring.churn.automatic.log_features import rfm_names
from scoring.churn.fitting import HISTORY_TREES, Examples
from scoring.learning.arrays import Array, in_parallel, sigmoid
from scoring.learning.figures import roc_auc, spread
from scoring.learning.logistic import fit_logistic
from scoring.learning.trees import Rows, Trees

_ROUNDS, _RESAMPLES = 150, 200


def simple_rules(
    train: Examples, names: Sequence[str], origins: Mapping[str, str], horizon: int
) -> dict[str, list[int]]:
    """The inputs' positions for recency alone and for RFM, from the table where RFM does best."""
    tables = {
        table: [names.index(name) for name in own if name in names]
        for table in dict.fromkeys(origins.values())
        if (own := rfm_names(origins, table, horizon)) and own[0] in names
    }
    if not tables:
        return {}
    best = max(tables, key=lambda table: roc_auc(on_logarithms(train.rows, tables[table], train.rows.x), train.rows.y))
    return {f"recency ({best})": tables[best][:1], f"RFM, logistic ({best})": tables[best]}


def on_logarithms(train: Rows, positions: Sequence[int], x: Array) -> Array:
    """The probabilities for `x` from a logistic regression on these inputs, of which the first is recency."""

    def logarithms(values: Array) -> Array:
        own = values[:, positions].astype(np.float64)
        own[:, 0] = np.nan_to_num(own[:, 0], nan=np.nanmax(train.x[:, positions[0]]) + 1)
        return np.asarray(np.log(np.nan_to_num(own).clip(min=0) + 0.1))

    coefficients, intercept = fit_logistic(train.with_x(logarithms(train.x)), 1)
    return sigmoid(logarithms(x) @ coefficients + intercept)


def table_gains(
    train: Examples, test: Examples, names: Sequence[str], origins: Mapping[str, str], threads: int
) -> Table:
    """A table of the ROC AUC that is lost without each table's features."""
    tables = np.array([origins.get(name, "") for name in names])
    left_out = [None, *(each for each in dict.fromkeys(origins.values()) if 0 < (tables == each).sum() < len(names))]

    if len(left_out) < 2:
        return Table([], [])

    def margins(table: str | None) -> Array:
        kept = tables != table
        return Trees.fit(train.rows.with_x(train.rows.x[:, kept]), HISTORY_TREES[4], _ROUNDS).margin(
            test.rows.x[:, kept]
        )

    whole, *without = in_parallel(margins, left_out, threads)
    y, random = test.rows.y, np.random.default_rng(0)
    customers = np.unique(test.hashes, return_inverse=True)[1]
    draws = [random.poisson(size=customers.max() + 1)[customers] for _ in range(_RESAMPLES)]
    areas = [np.array([roc_auc(each, y, weight) for weight in (None, *draws)]) for each in (whole, *without)]
    rows = [
        {
            "table": table,
            "features": int((tables == table).sum()),
            "roc_auc_without": round(float(own[0]), 3),
            "adds": spread((areas[0] - own)[0], (areas[0] - own)[1:].tolist()),
        }
        for table, own in zip(left_out[1:], areas[1:], strict=True)
    ]
    note = f"From one quick model on the same split, whose ROC AUC with every table is {areas[0][0]:.3f}."
    return Table.of(rows, "What each table adds", note)
