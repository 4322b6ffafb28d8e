"""Forecasts of log rates, and the intervals that they give for the rate that will be observed."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.special import betainc

from scoring.learning.arrays import Array
from scoring.mortality.panel import Panel
from scoring.mortality.shocks import Risk, quantile

# Below this many expected deaths, chance is lopsided enough to be taken from the Poisson distribution.
_FEW_DEATHS = 30


@dataclass(frozen=True)
class Forecast:
    """The mean and variance of each series' log rate, as arrays of series by years from `first_year`.

    The variance leaves out chance in the count of deaths, and the risk of a shock.
    """

    panel: Panel
    first_year: int
    mean: Array
    variance: Array
    risk: Risk = field(default_factory=Risk)
    # Each base's weight, and its own means.
    bases: dict[str, tuple[float, Array]] = field(default_factory=dict)

    @property
    def years(self) -> Array:
        return self.first_year + np.arange(self.mean.shape[1])

    @property
    def ahead(self) -> Array:
        """How far each year lies past the panel's last."""
        return np.asarray(self.years - self.panel.years[-1])

    def through(self, last_year: int) -> Forecast:
        kept = self.years <= last_year
        return replace(self, mean=self.mean[:, kept], variance=self.variance[:, kept])

    def bounds(self, level: float) -> tuple[Array, Array]:
        """The lower and upper bounds of the observed rate at this level, chance in the count of deaths included."""
        panel, rate = self.panel, np.exp(self.mean)
        size = panel.at_last(panel.size)[:, None]
        deaths, tail = rate * size, (1 - level) / 2
        deviation = np.sqrt(self.variance + np.nan_to_num(1 / deaths))
        lower = rate * np.exp(-np.minimum(quantile(1 - tail) * deviation, 10))
        upper = rate * np.exp(np.minimum(self.risk.upper_reach(deviation, self.ahead, tail), 10))
        if (is_few := deaths < _FEW_DEATHS).any():
            expected, variance = deaths[is_few], self.variance[is_few]
            # Half a death either way, since exposure will differ a little from last year's.
            fewest = (_count_quantile(expected, variance, tail) - 0.5).clip(min=0)
            most = _count_quantile(expected, (self.variance + self.risk.variance(self.ahead))[is_few], 1 - tail) + 0.5
            lower[is_few], upper[is_few] = (count * rate[is_few] / expected for count in (fewest, most))
        # With no counts to go by, a series that has had a year without deaths can have another.
        lower[np.isnan(size[:, 0]) & ((panel.rate == 0).sum(axis=1) > tail * (~np.isnan(panel.rate)).sum(axis=1))] = 0
        return np.minimum(lower, rate), np.maximum(upper, rate)

    def rows(self, levels: Sequence[float]) -> pd.DataFrame:
        """One row for each series, level and year after the series' last observed one."""
        years = self.years
        series, step = np.nonzero(years > self.panel.years[self.panel.last_position][:, None])
        frame = self.panel.keys.iloc[series].assign(year=years[step], rate=np.exp(self.mean[series, step]))
        parts = []
        for level in levels:
            lower, upper = self.bounds(level)
            parts.append(frame.assign(rate_lower=lower[series, step], rate_upper=upper[series, step], level=level))
        return pd.concat(parts, ignore_index=True)


def _count_quantile(expected: Array, variance: Array, share: float) -> Array:
    """A quantile of a Poisson count whose log mean has this variance, which makes it negative binomial."""
    shape = 1 / np.expm1(variance.clip(1e-6, 5))
    # By bisection, since importing scipy.stats for it would take longer than the whole forecast.
    low, high = (
        np.full(len(expected), -1.0),
        np.ceil(expected + np.sqrt((expected + expected**2 / shape) / (1 - share))),
    )
    while (high - low > 1).any():
        middle = np.ceil((low + high) / 2)
        is_enough = betainc(shape, middle + 1, shape / (shape + expected)) >= share
        low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
    return np.asarray(high)
