"""Shock years, such as a pandemic's: they stay out of the trend, fade from the forecast, and add to the risk."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from scoring.learning.arrays import Array
from scoring.mortality.panel import Panel

ShockYears = Literal["auto"] | Collection[int]
# From an origin's position and the years ahead, means and variances whose last axis is those years.
Forecaster = Callable[[int, Array], tuple[Array, Array]]

# A shock begins with a jump of this many deviations, and of at least this size in log rate.
_DEVIATIONS, _LEAST_JUMP = 3.5, 0.06
# The usual yearly change and its spread count as this many years of the table's own.
_USUAL_SPREAD, _PRIOR_YEARS = 0.02, 3
_FEW_REGIONS = 6
# An excess that outlasts this many years is a new level.
_LONGEST_SPELL = 3
# The years in which an excess falls to about a third, and how long it holds up before it does. In crude rates a
# jump is as often a census or a survey rebased, which only time tells from an epidemic.
_FADING, _CRUDE_FADING = (3, 2), (7, 4)
# The deviation of a level's move in a shock, by age and in crude rates; and of the share that will remain.
_JUMP, _CRUDE_JUMP, _DOUBT = 0.05, 0.03, 0.4
# Pandemics, wars and the worst winters. The spread of their sizes is a share of the mean.
_SHOCKS_A_CENTURY, _USUAL_SHOCK, _SIZE_SPREAD = 4, 0.14, 0.4
_USUAL_SPELL = 2.5
_TAIL_DEGREES = 5
_T_SCALE = np.sqrt((_TAIL_DEGREES - 2) / _TAIL_DEGREES)


@dataclass(frozen=True)
class Shocks:
    """For each year of a panel, whether it is a shock and how far all series together stood above their calm path."""

    is_shock: Array
    excess: Array
    fading_pace: tuple[int, int]

    @classmethod
    def of(cls, panel: Panel, listed: ShockYears = "auto") -> Shocks:
        """The listed years, or those that are found. Each is judged by the years before it alone."""
        pace = _FADING if panel.has_ages or listed != "auto" else _CRUDE_FADING
        regions = panel.keys.region.to_numpy()
        if listed == "auto" and 1 < len(names := set(regions)) <= _FEW_REGIONS:
            # Among a few countries, one that was spared would hide another's pandemic.
            deaths = np.nan_to_num(panel.rate * panel.size, nan=1) * ~np.isnan(panel.rate)
            struck = sum(
                cls._walk(panel.series(regions == name), listed)[0] * deaths[regions == name].sum(axis=0)
                for name in sorted(names)
            )
            listed = panel.years[cls._walk(panel, listed)[0] | (struck > deaths.sum(axis=0) / 2)].tolist()
        return cls(*cls._walk(panel, listed), pace)

    @staticmethod
    def _walk(panel: Panel, listed: ShockYears) -> tuple[Array, Array]:
        changes, weights = panel.weighted_changes
        is_seen = weights.sum(axis=0) > 0
        steps = (changes * weights).sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-12)
        by_chance = panel.chance_variance[:, 1:] + panel.chance_variance[:, :-1]
        chance = np.append(0, np.sqrt((weights**2 * by_chance).sum(axis=0)) / np.maximum(weights.sum(axis=0), 1e-12))
        path = np.append(0, np.cumsum(steps))
        is_shock, excess = np.zeros(len(path), dtype=bool), np.zeros(len(path))
        calm, last_calm = list[float](), 0
        for year in range(len(path)):
            usual = float(np.median([*calm, 0]))
            spread = 1.48 * np.median([*np.abs(np.array(calm) - usual), *[_USUAL_SPREAD / 1.48] * _PRIOR_YEARS])
            gap, jump = year - last_calm, max(_DEVIATIONS * max(spread, chance[year]), _LEAST_JUMP)
            above = path[year] - path[last_calm] - usual * gap
            if listed != "auto":
                is_shock[year] = panel.years[year] in listed
            elif year and is_seen[year - 1]:
                is_shock[year] = above > (jump if gap == 1 else jump / 2) and gap <= _LONGEST_SPELL
            excess[year] = above
            if is_shock[year]:
                continue
            if gap == 1 and is_seen[year - 1] and not is_shock[year - 1]:
                calm.append(steps[year - 1])
            last_calm = year
        return is_shock, excess

    @property
    def jumps(self) -> Array:
        """The variance that lets a level move freely into, through and out of a shock, so that no trend has to."""
        follows = np.append(False, self.is_shock[:-1])
        is_jump = self.is_shock | follows
        if self.fading_pace != _CRUDE_FADING:
            return np.asarray(_JUMP**2 * is_jump)
        # Crude rates that have not come back down may have been rebased, and then their ordinary changes are trend.
        at_end = pd.Series(np.where(self.is_shock, np.nan, self.excess)).bfill().fillna(np.inf).to_numpy()
        is_ordinary = np.abs(np.diff(self.excess, prepend=0)) < _LEAST_JUMP * 0.6
        return np.asarray(_CRUDE_JUMP**2 * (is_jump & ~(follows & is_ordinary & (at_end > _LEAST_JUMP))))

    def last_calm(self, origin: int) -> int:
        """The latest year up to this one that was no shock. Where there is none, the year itself."""
        return int(max(np.flatnonzero(~self.is_shock[: origin + 1]), default=origin))

    def fading(self, forecast: Forecaster, origin: int, ahead: Array) -> tuple[Array, Array]:
        """A forecast's means and variances. One made during a shock returns to the path from before it."""
        mean, variance = forecast(origin, ahead)
        calm = self.last_calm(origin)
        if calm == origin:
            return mean, variance
        calm_mean, calm_variance = forecast(calm, ahead + origin - calm)
        years, power = self.fading_pace
        excess, remaining = mean - calm_mean, np.exp(-((ahead / years) ** power))
        doubt = np.where(ahead > 0, _DOUBT * excess, 0)
        return calm_mean + remaining * excess, remaining * variance + (1 - remaining) * calm_variance + doubt**2

    @property
    def risk(self) -> Risk:
        """The shocks to come, from a prior and those that the table has had."""
        is_start = self.is_shock & ~np.append(False, self.is_shock[:-1])
        sizes = self.excess[is_start & (self.excess > 0)]
        count = _SHOCKS_A_CENTURY + len(sizes)
        return Risk(count / (100 + len(self.excess)), (_SHOCKS_A_CENTURY * _USUAL_SHOCK + sizes.sum()) / count)


@dataclass(frozen=True)
class Risk:
    """The chance that a shock to every series starts in any one year, and its mean size in log rate."""

    onset: float = 0
    size: float = 0

    def _chance(self, ahead: Array) -> Array:
        """The chance that a year so far ahead lies in a shock, which may have started before it."""
        return np.asarray(self.onset * ahead.clip(0, _USUAL_SPELL))

    def variance(self, ahead: Array) -> Array:
        return np.asarray(self._chance(ahead) * self.size**2 * (1 + _SIZE_SPREAD**2 - self._chance(ahead)))

    def covariance(self, ahead: Array) -> Array:
        """How shocks covary between the years ahead."""
        deviation, overlap = np.sqrt(self.variance(ahead)), 1 - np.abs(ahead[:, None] - ahead) / _USUAL_SPELL
        return np.asarray(np.outer(deviation, deviation) * overlap.clip(min=0))

    def upper_reach(self, deviation: Array, ahead: Array, tail: float) -> Array:
        """How far above its forecast a log rate lies with this probability.

        `deviation` is that of a calm year, and its last axis is the years `ahead`.
        """
        reach, chances = quantile(1 - tail) * deviation, self._chance(ahead)
        for chance in set(chances.tolist()) - {0}:
            years = chances == chance
            reach[..., years] = np.interp(deviation[..., years], *_mixed_quantiles(chance, self.size, tail))
        return reach


@cache
def _mixed_quantiles(chance: float, size: float, tail: float) -> tuple[Array, Array]:
    """Deviations of a calm year, and the quantile of each once it may be a shock. That has no formula."""
    calm = np.geomspace(1e-3, 20, 200)
    shaken = np.hypot(calm, _SIZE_SPREAD * size)
    low, high = quantile(1 - tail) * calm, quantile(1 - tail) * shaken + size
    for _ in range(20):
        middle = (low + high) / 2
        above = (1 - chance) * _beyond(middle / calm) + chance * _beyond((middle - size) / shaken)
        low, high = np.where(above > tail, middle, low), np.where(above > tail, high, middle)
    return calm, high


def quantile(share: float) -> float:
    """A quantile of a calm year's errors, in standard deviations. They follow Student's t."""
    return float(stdtrit(_TAIL_DEGREES, share) * _T_SCALE)


def _beyond(deviations: Array) -> Array:
    return np.asarray(stdtr(_TAIL_DEGREES, -deviations / _T_SCALE))
