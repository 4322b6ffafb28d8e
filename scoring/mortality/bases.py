"""The first layer of the default method: four GPs over time for each series, and one over ages where there are some."""

from dataclasses import dataclass

import numpy as np

from scoring.learning.arrays import Array
from scoring.mortality import similarity
from scoring.mortality.age_base import AgeBase
from scoring.mortality.panel import Panel
from scoring.mortality.shocks import Shocks
from scoring.mortality.trend_gp import Posterior, posterior

TIME_BASES = ("region alone", "national path", "similar regions", "national path without jumps")
AGE_BASE = "ages, sexes and cohorts"
# Prior deviations of the constant drift: of a whole series or path, and of a region's distance from a path.
# They are small, so that most of a trend is moving drift, which fades.
_DRIFT, _RELATIVE_DRIFT = 0.002, 0.002
_JUMP_DEVIATIONS = 1.5
# The age GP gains from neighbouring ages. With this many age groups it starts with half of the weight.
_EVEN_AGE_GROUPS = 10


@dataclass(frozen=True)
class _Base:
    """A path that series share, plus each one's distance from it."""

    own: Posterior
    path: Posterior | None = None
    path_of: Array | None = None

    def forecast(self, origin: int, ahead: Array) -> tuple[Array, Array]:
        mean, variance = self.own.forecast(origin, ahead)
        if self.path is None:
            return mean, variance
        path_mean, path_variance = self.path.forecast(origin, ahead)
        return mean + path_mean[self.path_of], variance + path_variance[self.path_of]


def _path(sums: Array, weights: Array) -> Array:
    """A path of log rates: the running total of each year's weighted mean change.

    A year in which no series is observed continues the path unchanged.
    """
    return np.column_stack([np.zeros(len(sums)), np.cumsum(sums / np.maximum(weights, 1e-12), axis=1)])


def _without_jumps(path: Array) -> Array:
    """The path with each change clipped to the usual range of the changes before it."""
    changes = np.diff(path, axis=1)
    clipped = changes.copy()
    for year in range(3, changes.shape[1]):
        usual = np.median(changes[:, :year], axis=1)
        reach = _JUMP_DEVIATIONS * np.maximum(
            1.48 * np.median(np.abs(changes[:, :year] - usual[:, None]), axis=1), 0.005
        )
        clipped[:, year] = changes[:, year].clip(usual - reach, usual + reach)
    return np.column_stack([path[:, 0], np.cumsum(clipped, axis=1)])


def _shared_bases(panel: Panel, jumps: Array) -> list[_Base]:
    """The three bases in which regions of one sex and age group share a path."""
    log_rate, chance, group = panel.log_rate, panel.chance_variance, panel.group
    (changes, weights), is_seen = panel.weighted_changes, ~np.isnan(log_rate)

    def by_group(values: Array) -> Array:
        sums = np.zeros((group.max() + 1, values.shape[1]))
        np.add.at(sums, group, values)
        return sums

    peers = np.column_stack([np.arange(len(panel)), similarity.nearest(panel)[0]])

    def by_peers(values: Array) -> Array:
        return np.asarray(np.vstack([values, np.zeros(values.shape[1])])[peers].sum(axis=1))

    def path_gp(path: Array, has_data: Array, pools: Array) -> Posterior:
        return posterior(np.where(has_data > 0, path, np.nan), np.zeros(path.shape), _DRIFT, pools, jumps)

    national, similar = (_path(summed(changes * weights), summed(weights)) for summed in (by_group, by_peers))
    groups_seen, one_pool = by_group(is_seen), np.zeros(len(national), dtype=int)
    # A region's distance from a path is as steady in a shock as in any year.
    no_jumps = np.zeros(len(jumps))
    from_national = posterior(log_rate - national[group], chance, _RELATIVE_DRIFT, group, no_jumps)
    steady = _without_jumps(national)
    steady_gp = path_gp(steady, groups_seen, one_pool)
    # A jump stays in the level; it is only kept from setting the trend.
    steady_gp.state[:, :, 0] += national - steady
    return [
        _Base(from_national, path_gp(national, groups_seen, one_pool), group),
        _Base(
            posterior(log_rate - similar, chance, _RELATIVE_DRIFT, group, no_jumps),
            path_gp(similar, by_peers(is_seen), group),
            np.arange(len(panel)),
        ),
        _Base(from_national, steady_gp, group),
    ]


class Bases:
    """The first layer, conditioned on a panel."""

    def __init__(self, panel: Panel, shocks: Shocks, ages: AgeBase | None) -> None:
        self.panel, self.shocks, self._ages = panel, shocks, ages
        self._has_peers = np.bincount(panel.group)[panel.group] > 1
        self._alone = _Base(posterior(panel.log_rate, panel.chance_variance, _DRIFT, panel.group, shocks.jumps))
        self._shared = _shared_bases(panel, shocks.jumps) if self._has_peers.any() else [self._alone] * 3
        self.names = (*TIME_BASES, AGE_BASE) if ages else TIME_BASES
        groups = len(np.unique(panel.spans, axis=0)) if ages else 0
        share = groups / (groups + _EVEN_AGE_GROUPS)
        self.prior = np.array([*[(1 - share) / 4] * 4, share])[: len(self.names)]

    def forecast(self, origin: int, ahead: Array) -> tuple[Array, Array]:
        """The means, as bases by series by years, and the variance of an observation about their prior average."""
        forecasts = [self.shocks.fading(base.forecast, origin, ahead) for base in (self._alone, *self._shared)]
        means, variances = (
            np.where(self._has_peers[:, None], values, values[0]) for values in np.array(forecasts).swapaxes(0, 1)
        )
        # Trends turn in ways that twenty years do not show: allow one usual shock a year, all in one direction.
        turn = np.outer(self._alone.own.sizes[:, origin, 0], ahead**2)
        # The last of the four ignores jumps, which do happen, so its variance is left out.
        variance = variances[:-1].mean(axis=0) + turn
        if self._ages:
            mean, age_variance = self._ages.forecast(origin, ahead)
            # The others' variances are mostly doubt about a level, which neighbouring ages settle.
            return np.concatenate([means, mean[None]]), age_variance
        return means, variance + means.var(axis=0)
