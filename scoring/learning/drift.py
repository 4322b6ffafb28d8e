"""How far tonight's inputs and scores are from those that a model was trained on."""

from collections.abc import Sequence

import numpy as np

from scoring.learning.arrays import Array, Json

_BINS = 10
_FEWEST_SIZES = 30
# Chi-squared with ten degrees of freedom passes this once in ten thousand draws.
_RARE_CHI_SQUARED = 35.6


def reference(columns: Array) -> list[Json]:
    """For each column, the edges of its bins and the count in each, with blanks last."""
    edges = []
    for column in columns.T:
        values = column[~np.isnan(column)]
        steps = np.quantile(values, np.arange(1, _BINS) / _BINS, method="lower") if len(values) else []
        edges.append([float(step) for step in np.unique(steps)])
    return [
        {"edges": own, "counts": counts.tolist()} for own, counts in zip(edges, histograms(columns, edges), strict=True)
    ]


def summary(column: Array) -> dict[str, float]:
    """The share of a column's commonest value, and the median size of the values that are not zero."""
    values = column[~np.isnan(column)]
    if not len(values):
        return {}
    found = {"mode_share": float(np.unique(values, return_counts=True)[1].max() / len(values))}
    sizes = np.abs(values[values != 0])
    return found | ({"typical_size": float(np.median(sizes))} if len(sizes) >= _FEWEST_SIZES else {})


def histograms(columns: Array, edges: Sequence[Sequence[float]]) -> Array:
    """For each column, the count of values in each of its bins, with blanks last."""
    counts = np.zeros((len(edges), _BINS + 1), dtype=np.int64)
    # Blanks sort last.
    in_order = np.sort(np.asfortranarray(columns), axis=0)
    for position, own in enumerate(edges):
        at_most = in_order[:, position].searchsorted([*own, np.inf], side="right")
        counts[position, : len(at_most)] = np.diff(at_most, prepend=0)
        counts[position, _BINS] = len(columns) - at_most[-1]
    return counts


def blank_share(counts: Sequence[int]) -> float:
    return counts[-1] / max(sum(counts), 1)


def stability_index(then: Sequence[int], now: Sequence[int]) -> float:
    """The population stability index: under 0.1 is steady, and over 0.25 a real shift."""
    before, after = (np.maximum(np.divide(counts, max(sum(counts), 1)), 1e-3) for counts in (then, now))
    return float((after - before) @ np.log(after / before))


def chance_index(then: Sequence[int], now: Sequence[int]) -> float:
    """A stability index that two samples of these sizes would hardly ever reach by chance."""
    return _RARE_CHI_SQUARED * (1 / max(sum(then), 1) + 1 / max(sum(now), 1))
