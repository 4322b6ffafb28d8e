"""A logistic model with one smooth curve for each input. Blended with trees, it steadies them on small tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scoring.learning.arrays import Array, Json
from scoring.learning.logistic import fit_logistic
from scoring.learning.trees import Rows

_SEGMENTS = 5
# Of each class, the fit takes as many rows as have this many inputs, which bounds its matrix at about 250 MB.
_CELLS_OF_EACH = 5_000_000


@dataclass(frozen=True)
class Additive:
    """For each column, the curve's `knots` and `values`, and its value for a `blank`. Terms average zero."""

    curves: Sequence[Json]
    intercept: float

    @classmethod
    def fit(cls, rows: Rows, is_rate: Sequence[bool]) -> Additive:
        """The model fitted to these rows.

        A column marked in `is_rate` already holds a category's log-odds, so it gets a straight line.
        """
        most, all_knots = _CELLS_OF_EACH / len(is_rate), []
        rows = rows.thinned(most, most)
        for column, straight in zip(rows.x.T, is_rate, strict=True):
            is_blank = np.isnan(column)
            values = column[~is_blank] if not is_blank.all() else np.zeros(1)
            knots = np.unique(
                np.quantile(values.astype(np.float64), np.linspace(0, 1, 2 if straight else _SEGMENTS + 1))
            )
            all_knots.append((knots, float(np.median(values))))
        # Filled and centred in place, since with hundreds of inputs it is the largest thing in memory.
        design, start = np.empty((len(rows), sum(len(knots) for knots, _ in all_knots)), np.float32), 0
        for column, (knots, median) in zip(rows.x.T, all_knots, strict=True):
            is_blank, end = np.isnan(column), start + len(knots)
            filled = np.where(is_blank, median, column)
            design[:, start : end - 1] = ((filled[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1)
            design[:, end - 1], start = is_blank, end
        means = design.mean(axis=0)
        design -= means
        coefficients, intercept = fit_logistic(rows.with_x(design), 0.3)

        curves, start = [], 0
        for knots, median in all_knots:
            own = slice(start, start + len(knots))
            weights = coefficients[own]
            heights = np.append(0, np.cumsum(weights[:-1])) - means[own] @ weights
            blank = np.interp(median, knots, heights) + weights[-1]
            curves.append({"knots": knots.tolist(), "values": heights.tolist(), "blank": float(blank)})
            start += len(knots)
        return cls(curves, intercept)

    def term(self, column: Array, position: int) -> Array:
        """What the input at `position` adds to the log-odds, for each value in `column`."""
        curve = self.curves[position]
        knots, values = np.array(curve["knots"]), np.array(curve["values"])
        slopes = np.append(np.diff(values) / np.diff(knots), 0)
        # With so few knots, counting those passed takes a third of the time of `np.interp`'s search.
        within = np.clip(column, knots[0], knots[-1], dtype=np.float64)
        segment = (within >= knots[1:, None]).sum(axis=0, dtype=np.uint8).astype(np.intp)
        within -= knots.take(segment, mode="wrap")
        within *= slopes.take(segment, mode="wrap")
        within += values.take(segment, mode="wrap")
        within[np.isnan(within)] = curve["blank"]
        return np.asarray(within)
