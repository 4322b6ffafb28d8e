"""The actuary's usual models, fitted to each region and sex alone: Lee-Carter (1992) and Cairns-Blake-Dowd (2006).

Each explains the rates by a few yearly indices, which then walk at random with a drift.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logit

from scoring.learning.arrays import Array
from scoring.mortality import single_ages
from scoring.mortality.age_gp import Terms
from scoring.mortality.forecast import Forecast
from scoring.mortality.panel import Panel
from scoring.mortality.projection import Projection


@dataclass(frozen=True)
class Indexed:
    """Log rates per 1,000 as a function of the indices, which are indices by years."""

    indices: Array
    log_rate: Callable[[Array], Array]
    # How each age's log rate moves with each index.
    loadings: Array


def lee_carter(log_rate: Array, ages: Array) -> Indexed:
    level = log_rate.mean(axis=1, keepdims=True)
    left, sizes, right = np.linalg.svd(log_rate - level, full_matrices=False)
    return Indexed(sizes[0] * right[:1], lambda indices: level + left[:, :1] @ indices, left[:, :1])


def cairns_blake_dowd(log_rate: Array, ages: Array) -> Indexed:
    """The logit of the chance of dying is a straight line in age, with a level and a slope for each year."""
    line = np.column_stack([np.ones(len(ages)), ages - ages.mean()])
    indices = np.linalg.lstsq(line, logit(-np.expm1(-np.exp(log_rate) / 1000)))[0]
    return Indexed(indices, lambda later: np.log(1000 * np.logaddexp(0, line @ later)), line)


def project(model: Callable[[Array, Array], Indexed], panel: Panel, last_year: int) -> Projection:
    log_rate = pd.DataFrame(panel.log_rate.T).interpolate(limit_direction="both").to_numpy().T
    start, end = panel.spans.T
    ages, ahead = np.where(np.isinf(end), start + 5, (start + end) / 2), np.arange(1, last_year - panel.years[-1] + 1)
    # The walk's own steps, and the doubt about its drift.
    walk = np.minimum(ahead[:, None], ahead) + np.outer(ahead, ahead) / (len(panel.years) - 1)
    mean, variance = np.zeros((2, len(panel), len(ahead)))
    moves, noise = np.zeros((len(panel), 2)), np.zeros(len(panel))
    for rows in panel.population_rows:
        fitted = model(log_rate[rows], ages[rows])
        steps = np.diff(fitted.indices)
        mean[rows] = fitted.log_rate(fitted.indices[:, -1:] + np.outer(steps.mean(axis=1), ahead))
        sizes, directions = np.linalg.eigh(np.atleast_2d(np.cov(steps)))
        moves[rows, : len(sizes)] = fitted.loadings @ directions * np.sqrt(sizes.clip(min=0))
        # What the indices leave unexplained, beyond the chance in a count of deaths that every interval adds.
        residual = (log_rate[rows] - fitted.log_rate(fitted.indices)) ** 2 - panel.chance_variance[rows]
        noise[rows] = residual.mean(axis=1).clip(min=1e-8)
        variance[rows] = np.outer((moves[rows] ** 2).sum(axis=1), walk.diagonal()) + noise[rows, None]

    def joint(rows: Array, _: Array) -> Terms:
        return np.array([moves[rows] @ moves[rows].T, np.diag(noise[rows])]), np.array([walk, np.eye(len(ahead))])

    return Projection(Forecast(panel, panel.years[-1] + 1, mean, variance), single_ages.populations(panel), joint)
