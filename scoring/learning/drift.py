"""How far tonight's inputs and scores are from those that a model was trained on."""

from collections.abc import Sequence

import numpy as np

from scoring.learning.arrays import Array, Json

_BINS = 10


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
