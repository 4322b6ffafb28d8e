"""The default method: four base GPs for each series, and a second GP on their out-of-time forecasts."""

from dataclasses import dataclass

import numpy as np

from scoring.learning.arrays import Array, Json
from scoring.mortality import similarity
from scoring.mortality.forecast import Forecast
from scoring.mortality.panel import Panel
from scoring.mortality.trend_gp import Posterior, posterior

BASES = ("region alone", "national path", "similar regions", "national path without jumps")
# Prior deviations of the constant drift: of a whole series or path, and of a region's distance from a path.
# They are small, so that most of a trend is moving drift, which fades.
_DRIFT, _RELATIVE_DRIFT = 0.004, 0.002
_JUMP_DEVIATIONS = 1.5
# A calm spell is little reason to narrow intervals.
_LEAST_SCALE = 0.9
_BACKTEST_YEARS, _BACKTEST_AHEAD, _FEWEST_YEARS = 8, 3, 5
_LAYER_TWO_PRIOR = 0.2


@dataclass(frozen=True)
class _Base:
    """A path that series share, plus each one's distance from it."""

    own: Posterior
    path: Posterior | None = None
    path_of: Array | None = None

    def forecast(self, origin: int, ahead: int) -> tuple[Array, Array]:
        mean, variance = self.own.forecast(origin, ahead)
        if self.path is None:
            return mean, variance
        path_mean, path_variance = self.path.forecast(origin, ahead)
        return mean + path_mean[self.path_of], variance + path_variance[self.path_of]


def _yearly_changes(log_rate: Array) -> Array:
    """The change into each year. One that spans missing years is spread over them."""
    positions = np.arange(log_rate.shape[1])
    is_seen = ~np.isnan(log_rate)
    before = np.maximum.accumulate(np.where(is_seen, positions, 0), axis=1)[:, :-1]
    after = np.minimum.accumulate(np.where(is_seen, positions, positions[-1])[:, ::-1], axis=1)[:, ::-1][:, 1:]
    return np.asarray(
        (np.take_along_axis(log_rate, after, 1) - np.take_along_axis(log_rate, before, 1)) / (after - before)
    )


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


class Bases:
    """The first layer, conditioned on a panel."""

    def __init__(self, panel: Panel) -> None:
        self.panel, log_rate, chance, group = panel, panel.log_rate, panel.chance_variance, panel.group
        changes = _yearly_changes(log_rate)
        # A small population's changes are mostly chance, so they say less about the path.
        weights = np.where(np.isnan(changes), 0, 1 / (0.03**2 + chance[:, 1:] + chance[:, :-1]))
        weighted, is_seen = np.nan_to_num(changes) * weights, ~np.isnan(log_rate)

        def by_group(values: Array) -> Array:
            sums = np.zeros((group.max() + 1, values.shape[1]))
            np.add.at(sums, group, values)
            return sums

        peers = np.column_stack([np.arange(len(panel)), similarity.nearest(panel)[0]])

        def by_peers(values: Array) -> Array:
            return np.asarray(np.vstack([values, np.zeros(values.shape[1])])[peers].sum(axis=1))

        def path_gp(path: Array, has_data: Array, pools: Array) -> Posterior:
            return posterior(np.where(has_data > 0, path, np.nan), np.zeros(path.shape), _DRIFT, pools)

        national, similar = (_path(summed(weighted), summed(weights)) for summed in (by_group, by_peers))
        groups_seen, one_pool = by_group(is_seen), np.zeros(len(national), dtype=int)
        from_national = posterior(log_rate - national[group], chance, _RELATIVE_DRIFT, group)
        steady = _without_jumps(national)
        steady_gp = path_gp(steady, groups_seen, one_pool)
        # A jump stays in the level; it is only kept from setting the trend.
        steady_gp.state[:, :, 0] += national - steady
        alone = _Base(posterior(log_rate, chance, _DRIFT, group))
        shared = [
            _Base(from_national, path_gp(national, groups_seen, one_pool), group),
            _Base(
                posterior(log_rate - similar, chance, _RELATIVE_DRIFT, group),
                path_gp(similar, by_peers(is_seen), group),
                np.arange(len(panel)),
            ),
            _Base(from_national, steady_gp, group),
        ]
        self._bases, self._has_peers, self._chance = [alone, *shared], np.bincount(group)[group] > 1, chance

    def forecast(self, origin: int, ahead: int) -> tuple[Array, Array]:
        """Each base's mean as a column, and the variance of an observation about their average."""
        means, variances = np.array([base.forecast(origin, ahead) for base in self._bases]).transpose(1, 2, 0)
        means, variances = (np.where(self._has_peers[:, None], values, values[:, :1]) for values in (means, variances))
        # Trends turn in ways that twenty years do not show: allow one usual shock a year, all in one direction.
        turn = self._bases[0].own.sizes[:, origin, 0] * ahead**2
        # The last base ignores jumps, which do happen, so its variance is left out.
        return means, variances[:, :-1].mean(axis=1) + means.var(axis=1) + turn

    def backtest(self) -> list[tuple[int, Array, Array]]:
        """For each past forecast: its target year's position, each base's lean from the average, and the miss.

        Leans and misses are in standard deviations.
        """
        log_rate, years, cases = self.panel.log_rate, len(self.panel.years), []
        for origin in range(max(_FEWEST_YEARS - 1, years - 1 - _BACKTEST_YEARS), years - 1):
            for target in range(origin + 1, min(origin + _BACKTEST_AHEAD, years - 1) + 1):
                means, variance = self.forecast(origin, target - origin)
                usable = ~np.isnan(log_rate[:, [origin, target]]).any(axis=1)
                average, deviation = means.mean(axis=1), np.sqrt(variance + self._chance[:, target])
                if usable.any():
                    cases.append(
                        (
                            target,
                            ((means - average[:, None]) / deviation[:, None])[usable],
                            ((log_rate[:, target] - average) / deviation)[usable],
                        )
                    )
        return cases


@dataclass(frozen=True)
class PanelModel:
    """What the second layer learnt: a weight for each base, and how much wider or narrower intervals must be."""

    weights: list[float]
    scale: float

    @classmethod
    def fit(cls, panel: Panel) -> "PanelModel":
        """The weights and scale learnt from the bases' backtest.

        The second layer is a GP about the bases' average, with a linear kernel on their leans and an effect for each
        year.
        """
        cases = Bases(panel).backtest()
        precision, evidence = np.eye(len(BASES)) / _LAYER_TWO_PRIOR**2, np.zeros(len(BASES))
        for _, leans, misses in cases:
            # Half of a year's misses is common to all series, so many series do not count as many years.
            common = 1 / (len(misses) + 1)
            total = leans.sum(axis=0)
            precision += 2 * (leans.T @ leans - common * np.outer(total, total)) / _BACKTEST_AHEAD
            evidence += 2 * (leans.T @ misses.clip(-4, 4) - common * total * misses.clip(-4, 4).sum()) / _BACKTEST_AHEAD
        shift = np.linalg.solve(precision, evidence)
        squares = [np.mean((misses - leans @ shift).clip(-4, 4) ** 2) for _, leans, misses in cases]
        # The model's own variance counts as much as a full backtest.
        prior_cases = _BACKTEST_YEARS * _BACKTEST_AHEAD
        scale = np.sqrt((sum(squares) + prior_cases) / (len(squares) + prior_cases))
        return cls((1 / len(BASES) + shift - shift.mean()).tolist(), float(max(scale, _LEAST_SCALE)))

    def forecast(self, panel: Panel, last_year: int) -> Forecast:
        bases, now, last = Bases(panel), len(panel.years) - 1, panel.last_position
        first = int(last.min()) + 1
        # The filter has carried a series that stopped early on to each later year, beside the others' data.
        steps = [
            bases.forecast(min(target, now), max(target - now, 0))
            for target in range(first, last_year - panel.years[0] + 1)
        ]
        means, variance = (np.stack(parts, axis=1) for parts in zip(*steps, strict=True))
        return Forecast(
            panel,
            panel.years[0] + first,
            means @ self.weights,
            self.scale**2 * variance,
            dict(zip(BASES, means.transpose(2, 0, 1), strict=True)),
        )

    def to_json(self) -> Json:
        return vars(self)

    @classmethod
    def from_json(cls, saved: Json) -> "PanelModel":
        return cls(**saved)

    @property
    def importance(self) -> dict[str, float]:
        return dict(zip(BASES, self.weights, strict=True))
