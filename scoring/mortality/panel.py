"""Mortality series side by side, as log rates on a common run of years."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd

from scoring.learning.arrays import Array
from scoring.sources.mortality.ages import spans_of

SERIES = ["region", "sex", "age_group"]
# With zero deaths there is no logarithm, so half a death stands in.
_LEAST_DEATHS = 0.5
_LEAP = 1.4
# For rates with no counts: the deaths to assume in a series too short to tell, and at most.
_USUAL_DEATHS, _MOST_DEATHS = 400, 1e5


@dataclass(frozen=True)
class Panel:
    """Mortality rates as arrays with a row for each series and a column for each year. A missing year is NaN."""

    keys: pd.DataFrame
    years: Array
    rate: Array
    # Deaths per unit of rate: NaN where the table has neither deaths nor exposure.
    size: Array

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Panel:
        series = frame.groupby(SERIES, dropna=False, sort=True).ngroup().to_numpy()
        keys = frame[SERIES].iloc[np.unique(series, return_index=True)[1]].reset_index(drop=True)
        years = np.arange(frame.year.min(), frame.year.max() + 1)
        rate, size = np.full((2, len(keys), len(years)), np.nan)
        cell = series, frame.year.to_numpy() - years[0]
        rate[cell] = frame.rate
        size[cell] = (
            (frame.exposure / 1000).fillna(frame.deaths / frame.rate.where(frame.rate > 0)).where(lambda size: size > 0)
        )
        return cls(keys, years, rate, size)

    def __len__(self) -> int:
        return len(self.keys)

    def series(self, chosen: Array) -> Panel:
        """A panel of only the chosen series."""
        return Panel(self.keys[chosen].reset_index(drop=True), self.years, self.rate[chosen], self.size[chosen])

    def window(self, last_year: int, length: int) -> Panel:
        """A panel of the `length` years up to `last_year`, with the series that have any value in them."""
        chosen = (self.years <= last_year) & (self.years > last_year - length)
        context = replace(self, years=self.years[chosen], rate=self.rate[:, chosen], size=self.size[:, chosen])
        return context.series(np.count_nonzero(~np.isnan(context.rate), axis=1) > 0)

    @cached_property
    def group(self) -> Array:
        """For each series, the number of its sex and age group.

        Only series in one group share a path or lend each other data.
        """
        return np.asarray(self.keys.groupby(SERIES[1:], dropna=False, sort=True).ngroup())

    @cached_property
    def last_position(self) -> Array:
        """For each series, the column of its last observed year."""
        return np.asarray(len(self.years) - 1 - np.argmax(~np.isnan(self.rate[:, ::-1]), axis=1))

    @property
    def floor(self) -> Array:
        """What stands in for a rate of zero: half a death, or else half the series' least rate."""
        least = np.where(self.rate > 0, self.rate, np.inf).min(axis=1, keepdims=True)
        overall = least.min() if np.isfinite(least.min()) else 0.01
        return np.where(
            np.isnan(self.size), np.where(np.isfinite(least), least, overall) / 2, _LEAST_DEATHS / self.size
        )

    @cached_property
    def log_rate(self) -> Array:
        return np.log(np.where(self.rate == 0, self.floor, self.rate))

    @cached_property
    def chance_variance(self) -> Array:
        """The variance that the chance count of deaths alone gives a log rate: one over the deaths to be expected."""
        rate = pd.DataFrame(self.rate.T).rolling(5, min_periods=1).mean().to_numpy().T
        return np.asarray(np.nan_to_num(1 / np.maximum(rate * self.size, 1)))

    @cached_property
    def weighted_changes(self) -> tuple[Array, Array]:
        """Each series' change in log rate into each year, and its weight in a path that series share.

        A change that spans missing years is spread over them.
        """
        log_rate, chance, positions = self.log_rate, self.chance_variance, np.arange(len(self.years))
        is_seen = ~np.isnan(log_rate)
        before = np.maximum.accumulate(np.where(is_seen, positions, 0), axis=1)[:, :-1]
        after = np.minimum.accumulate(np.where(is_seen, positions, positions[-1])[:, ::-1], axis=1)[:, ::-1][:, 1:]
        changes = (np.take_along_axis(log_rate, after, 1) - np.take_along_axis(log_rate, before, 1)) / (after - before)
        # A small population's changes are mostly chance, so they say less about the path.
        weights = np.where(np.isnan(changes), 0, 1 / (0.03**2 + chance[:, 1:] + chance[:, :-1]))
        return np.nan_to_num(changes), weights

    def with_sizes(self) -> Panel:
        """The panel with a size in each observed year. Without counts, it is what the series' scatter implies."""
        if not (is_missing := np.isnan(self.size) & ~np.isnan(self.rate)).any():
            return self
        # The root of a Poisson count has a variance of a quarter, and so its second differences one of 1.5.
        bends = pd.DataFrame(np.diff(np.sqrt(self.rate), 2).T).abs()
        mean_rate = np.maximum(np.nanmean(self.rate, axis=1), 1e-3)
        scatter = (1.25 * bends.clip(upper=4 * bends.mean(), axis=1).mean().to_numpy()) ** 2
        deaths = np.nan_to_num(1.5 * mean_rate / np.maximum(scatter, 1e-12), nan=_USUAL_DEATHS).clip(0.1, _MOST_DEATHS)
        counted = pd.DataFrame(self.size.T).ffill().bfill().to_numpy().T
        implied = np.where(np.isnan(counted), (deaths / mean_rate)[:, None], counted)
        return replace(self, size=np.where(is_missing, implied, self.size))

    @cached_property
    def spans(self) -> Array:
        """For each series, its first age and the birthday that ends it: infinite if open, NaN if it has no ages."""
        spans = np.full((len(self), 2), np.nan)
        labels, read = self.keys.age_group.to_numpy(), cache(spans_of)
        for rows in self.population_rows:
            own = read(tuple(label for label in labels[rows] if isinstance(label, str)))
            spans[rows] = [own.get(label, (np.nan, np.nan)) for label in labels[rows]]
            # A last age of 85 may stand for 85 and over, which shows as a leap in its rate.
            if len(own) > 1:
                *_, before, last = rows[np.argsort(np.nan_to_num(spans[rows, 0], nan=-1), kind="stable")]
                is_single = spans[last, 1] - spans[before, 0] == 2 and 60 <= spans[last, 0] < 100
                if is_single and np.nanmean(self.rate[last]) > _LEAP * np.nanmean(self.rate[before]):
                    spans[last, 1] = np.inf
        return spans

    @property
    def has_ages(self) -> bool:
        """Whether every series has known ages, and they are not all the same."""
        return bool(not np.isnan(self.spans).any() and np.ptp(self.spans[:, 0]))

    @cached_property
    def population_rows(self) -> list[Array]:
        """The rows of each region and sex."""
        return list(self.keys.groupby(SERIES[:2], dropna=False, sort=True).indices.values())

    def at_last(self, values: Array) -> Array:
        """Each series' entry in `values` for its last observed year."""
        return np.asarray(values[np.arange(len(self)), self.last_position])

    def label(self, row: int) -> str:
        """The series' region, sex and age group as one text."""
        key: Any = self.keys.iloc[row]
        return " ".join(key.dropna())
