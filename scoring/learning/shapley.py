"""Exact Shapley values of XGBoost's saved trees (Lundberg et al., 2020).

They are XGBoost's own, and spare a night the import of it and of scikit-learn, which takes longer than they do.
A leaf's share for each split on its path depends only on which of those splits a row passes, so it is tabulated.
"""

from dataclasses import dataclass

import numpy as np

from scoring.learning.arrays import Array, Json

_CELLS_AT_ONCE = 2**19
_LARGEST = np.finfo(np.float32).max


@dataclass(frozen=True)
class Shapley:
    """For each leaf, and each step of its path, the column and the values that lead there."""

    column: Array
    low: Array
    high: Array
    passes_blank: Array
    # For each leaf, each pattern of steps passed as bits, and each step.
    shares: Array

    @classmethod
    def from_xgboost(cls, saved: Json) -> Shapley:
        values, paths = [], []
        for tree in saved["learner"]["gradient_booster"]["model"]["trees"]:
            for leaf, path in _paths(tree):
                values.append(tree["split_conditions"][leaf])
                paths.append(path)
        depth = max(1, *map(len, paths))
        # A step that everyone passes changes nothing.
        filler = (0, -np.inf, np.inf, True, 1)
        steps = np.array([[*path, *[filler] * (depth - len(path))] for path in paths], dtype=np.float32)
        column, low, high, passes_blank, cover = np.moveaxis(steps, 2, 0)
        return cls(column.astype(np.intp), low, high, passes_blank > 0, _shares(np.array(values, np.float32), cover))

    def values(self, x: Array) -> Array:
        """What each column adds to each row's log-odds."""
        by_column, (leaves, patterns, depth) = np.minimum(x.T, _LARGEST, dtype=np.float32, order="C"), self.shares.shape
        total, size = np.zeros(x.shape), max(1, _CELLS_AT_ONCE // max(1, len(x) * depth))
        for first in range(0, leaves, size):
            own = slice(first, first + size)
            seen = by_column[self.column[own]]
            passes = (seen >= self.low[own, :, None]) & (seen < self.high[own, :, None])
            passes |= np.isnan(seen) & self.passes_blank[own, :, None]
            pattern = sum(passes[:, step].view(np.uint8) << step for step in range(depth))
            places = (np.arange(len(seen))[:, None] * patterns + pattern).T
            shares = self.shares[own].reshape(-1, depth).take(places, axis=0).reshape(len(x), len(seen) * depth)
            used, position = np.unique(self.column[own].ravel(), return_inverse=True)
            total[:, used] += shares @ np.eye(len(used), dtype=np.float32)[position]
        return total


Step = tuple[int, float, float, bool, float]


def _paths(tree: Json) -> list[tuple[int, list[Step]]]:
    """Each leaf with its steps: a column, its range, whether a blank passes, and the share of training rows that do.

    Splits on one column make one step.
    """
    found: list[tuple[int, list[Step]]] = []
    waiting: list[tuple[int, dict[int, Step]]] = [(0, {})]
    while waiting:
        node, steps = waiting.pop()
        if tree["left_children"][node] < 0:
            found.append((node, list(steps.values())))
            continue
        column, threshold = tree["split_indices"][node], tree["split_conditions"][node]
        _, low, high, passes_blank, cover = steps.get(column, (column, -np.inf, np.inf, True, 1))
        for child, span, has_blanks in (
            (tree["left_children"][node], (low, min(high, threshold)), tree["default_left"][node]),
            (tree["right_children"][node], (max(low, threshold), high), not tree["default_left"][node]),
        ):
            share = tree["sum_hessian"][child] / tree["sum_hessian"][node]
            waiting.append((child, steps | {column: (column, *span, passes_blank and bool(has_blanks), cover * share)}))
    return found


def _shares(values: Array, cover: Array) -> Array:
    """Shapley's sum over subsets is the integral of a polynomial, which Gauss's rule gives exactly."""
    depth = cover.shape[1]
    passes = (np.arange(2**depth)[:, None] >> np.arange(depth) & 1).astype(np.float32)
    cover, total = np.maximum(cover, 1e-20)[:, None], np.float32(0)
    for point, weight in zip(*np.polynomial.legendre.leggauss(depth // 2 + 1), strict=True):
        factors = cover + (passes - cover) * np.float32((point + 1) / 2)
        total = total + np.float32(weight / 2) * factors.prod(axis=2, keepdims=True) / factors
    return np.asarray(values[:, None, None] * (passes - cover) * total)
