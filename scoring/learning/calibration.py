"""Blending margins into calibrated log-odds, and choosing a threshold, both on held-out rows."""

import numpy as np
from scipy.optimize import minimize

from scoring.learning.arrays import Array, sigmoid


def fit_blend(margins: Array, y: Array, weight: Array, prior: list[float], firmness: float) -> list[float]:
    """A weight for each column of margins, then an intercept, by logistic regression.

    The weights are not negative, and are drawn toward `prior` as firmly as few rows need.
    """
    centre = np.average(margins, axis=0, weights=weight * np.where(y, 1 / weight[y].sum(), 1 / weight[~y].sum()))
    design = np.column_stack([margins - centre, np.ones(len(y))])
    start = np.array([*prior, np.dot(prior, centre)])
    pull = np.array([firmness] * len(prior) + [0])

    def loss(blend: Array) -> tuple[float, Array]:
        z = design @ blend
        value = weight @ (np.logaddexp(0, z) - y * z) + pull @ (blend - start) ** 2 / 2
        return value, design.T @ (weight * (sigmoid(z) - y)) + pull * (blend - start)

    bounds = [(0.0, None)] * len(prior) + [(None, None)]
    *weights, intercept = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return [*map(float, weights), float(intercept - np.dot(weights, centre))]


def best_threshold(probability: Array, y: Array, weight: Array, coverage: float = 1) -> float:
    """The threshold with the best F1, where the rows hold the share `coverage` of all positives.

    Each label is averaged with its probability, which steadies a noisy curve.
    """
    order = np.argsort(-probability, kind="stable")
    ranked, weights = probability[order], weight[order]
    hits = np.cumsum(weights * (y[order] + ranked) / 2)
    f1 = 2 * hits / (np.cumsum(weights) + hits[-1] / coverage)
    following = np.append(ranked[1:], np.float64(0))
    best = int(np.argmax(np.where(ranked > following, f1, 0)))
    return float((ranked[best] + following[best]) / 2)
