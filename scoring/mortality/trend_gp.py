"""A Gaussian process over time, for many series at once.

Its kernel is a sum of constant drift, slowly moving drift, permanent shocks and observation noise. That kernel has a
state-space form, so a Kalman filter gives the exact posterior in time linear in series and years, and on the way a
forecast from every past year that has seen nothing later. The sizes of the parts are averaged over a grid, weighted by
each series' own likelihood and by what the other series have shown.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from scoring.learning.arrays import Array

# Standard deviations, in log rate a year: of permanent shocks, observation noise and the moving drift.
_GRID = np.array(
    list(
        product((0.003, 0.007, 0.014, 0.028, 0.056, 0.11), (0.003, 0.01, 0.025, 0.06, 0.15, 0.4), (0.001, 0.006, 0.015))
    )
)
_TYPICAL, _SPREAD = np.log([0.018, 0.014, 0.006]), np.array([0.9, 1.3, 1.2])
_PRIOR = np.exp(-0.5 * (((np.log(_GRID) - _TYPICAL) / _SPREAD) ** 2).sum(axis=1))
_PERSISTENCE = 0.85
# The weak prior counts as much as this many series.
_PRIOR_SERIES = 3
_TAIL_DEGREES = 5


@dataclass(frozen=True)
class Posterior:
    """Each series' state in each year, given the years up to that one.

    Arrays are series by years. The state is the level and the two drifts.
    """

    state: Array
    covariance: Array
    # The variances of permanent shocks, noise and moving drift.
    sizes: Array

    def forecast(self, origin: int, ahead: Array) -> tuple[Array, Array]:
        """The mean and variance of an observation so many years after an origin, as series by years."""
        carried = np.append(0, np.cumsum(_PERSISTENCE ** np.arange(ahead.max() + 1)))
        loading = np.stack([np.ones(len(ahead)), ahead, carried[ahead]])
        # The drift's later changes each move the level for the years that remain.
        wander = np.append(0, np.cumsum(carried**2))[ahead] * (1 - _PERSISTENCE**2)
        to_come = self.sizes[:, origin] @ np.stack([ahead, np.ones(len(ahead)), wander])
        variance = np.einsum("ih,sij,jh->sh", loading, self.covariance[:, origin], loading) + to_come
        return self.state[:, origin] @ loading, variance


def posterior(values: Array, known_variance: Array, drift_size: float, pools: Array, jumps: Array) -> Posterior:
    """The posterior of each series of `values` in each year, from a Kalman filter.

    `drift_size` is the prior deviation of the constant drift. Series with the same number in `pools` share a prior.
    `jumps` is, for each year, the further variance of the change in level, which a shock gives.
    """
    count, years = values.shape
    shocks, noise, moving = _GRID.T**2
    shape = (count, len(_GRID))
    level, constant, drift, log_likelihood = np.zeros((4, *shape))
    # The covariance of (level, constant drift, moving drift), entry by entry. The level starts unknown.
    ll, lc, ld, cc, cd, dd = (np.full(shape, 1.0) * start for start in (1e3, 0, 0, drift_size**2, 0, moving))
    has_started = np.zeros((count, 1), dtype=bool)
    result = Posterior(np.zeros((count, years, 3)), np.zeros((count, years, 3, 3)), np.zeros((count, years, 3)))
    for year in range(years):
        level, drift = level + constant + drift, _PERSISTENCE * drift
        ll, lc, ld = (
            ll + cc + dd + 2 * (lc + ld + cd) + shocks + jumps[year],
            lc + cc + cd,
            _PERSISTENCE * (ld + cd + dd),
        )
        cd, dd = _PERSISTENCE * cd, _PERSISTENCE**2 * dd + (1 - _PERSISTENCE**2) * moving

        is_seen = ~np.isnan(values[:, [year]])
        error = np.where(is_seen, values[:, [year]] - level, 0)
        variance = ll + noise + known_variance[:, [year]]
        # Heavy tails, so that one census break does not decide the sizes.
        surprise = np.log(variance) + (_TAIL_DEGREES + 1) * np.log1p(error**2 / variance / (_TAIL_DEGREES - 1))
        log_likelihood -= 0.5 * surprise * (is_seen & has_started)
        has_started |= is_seen
        gl, gc, gd = (is_seen * entry / variance for entry in (ll, lc, ld))
        level, constant, drift = level + gl * error, constant + gc * error, drift + gd * error
        ll, lc, ld, cc, cd, dd = ll - gl * ll, lc - gl * lc, ld - gl * ld, cc - gc * lc, cd - gc * ld, dd - gd * ld

        weight = _weights(log_likelihood, pools)
        state = np.stack([level, constant, drift], axis=1)
        result.state[:, year] = np.einsum("sig,sg->si", state, weight)
        apart = state - result.state[:, year, :, None]
        within = np.stack([(entry * weight).sum(axis=1) for entry in (ll, lc, ld, lc, cc, cd, ld, cd, dd)], axis=1)
        result.covariance[:, year] = within.reshape(-1, 3, 3) + np.einsum(
            "sig,sjg->sij", apart * weight[:, None], apart
        )
        result.sizes[:, year] = weight @ _GRID**2
    return result


def _weights(log_likelihood: Array, pools: Array) -> Array:
    """For each series, the posterior weight of each point of the grid."""
    likelihood = np.exp(log_likelihood - log_likelihood.max(axis=1, keepdims=True))
    weight = likelihood * _PRIOR
    for _ in range(3):
        weight /= weight.sum(axis=1, keepdims=True)
        shown = np.zeros((pools.max() + 1, len(_GRID)))
        np.add.at(shown, pools, weight)
        # A series' own evidence is in its likelihood, so it is left out of its prior.
        weight = likelihood * ((shown[pools] - weight).clip(min=0) + _PRIOR_SERIES * _PRIOR / _PRIOR.sum())
    return np.asarray(weight / weight.sum(axis=1, keepdims=True))
