"""A method's forecast made fit for a lifetime: carried on by the age GP, kept in order, and closed in old age."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from scoring.learning.arrays import Array, Json
from scoring.mortality import ordering, single_ages
from scoring.mortality.age_base import AgeBase
from scoring.mortality.age_gp import Terms
from scoring.mortality.forecast import Forecast
from scoring.mortality.panel import Panel
from scoring.mortality.shocks import Shocks
from scoring.mortality.single_ages import Population

# No method has been weighed further ahead than this, so later years improve as the age GP does.
TESTED_YEARS = 10
# How far a centenarian's log rate may lie from the closed schedule.
_CLOSING_DOUBT = 0.15


class Method(Protocol):
    @classmethod
    def fit(cls, panel: Panel, shocks: Shocks) -> Self: ...

    def forecast(self, panel: Panel, last_year: int, shocks: Shocks, ages: AgeBase | None) -> Forecast: ...

    @property
    def sizes(self) -> Json: ...

    @property
    def importance(self) -> dict[str, float]: ...


@dataclass(frozen=True)
class Projection:
    forecast: Forecast
    populations: Sequence[Population] = ()
    # The covariance of a population's series over the years ahead, up to their variances.
    joint: Callable[[Array, Array], Terms] | None = None


def modelled(panel: Panel) -> Panel:
    """The series that a method sees."""
    return _without_oldest(panel, single_ages.populations(panel))[0]


def _without_oldest(panel: Panel, populations: Sequence[Population]) -> tuple[Panel, Array]:
    is_kept = np.ones(len(panel), dtype=bool)
    for population in populations:
        is_kept[population.oldest_rows] = False
    return (panel.series(is_kept).with_sizes() if panel.has_ages else panel), is_kept


def project(method: Method, panel: Panel, last_year: int, shocks: Shocks) -> Projection:
    """The forecast of a table that holds no totals."""
    if not panel.has_ages:
        return Projection(method.forecast(panel, last_year, shocks, None))
    populations = single_ages.populations(panel)
    seen, is_seen = _without_oldest(panel, populations)
    ages = AgeBase(seen, shocks, method.sizes)
    near = method.forecast(seen, min(last_year, panel.years[-1] + TESTED_YEARS), shocks, ages)
    # Each row's place among those that the method saw. A centenarian's is filled in below.
    place, panel = np.cumsum(is_seen) - 1, panel.with_sizes()
    mean, variance = (values[place] for values in _carried_on(near, ages, last_year))
    mean = ordering.in_order(mean, panel, populations)
    for population in (each for each in populations if len(each.oldest_rows)):
        oldest, force = population.oldest_rows, population.force(mean[population.rows])
        closed = np.log(1000 * population.grouped(force, *panel.spans[oldest].T))
        mean[oldest] = np.maximum.accumulate(np.maximum(closed, mean[population.rows[-1]]))
        variance[oldest] = variance[population.rows[-1]] + _CLOSING_DOUBT**2
    bases = {
        name: (weight, np.where(is_seen[:, None], means[place], np.nan)) for name, (weight, means) in near.bases.items()
    }
    return Projection(
        replace(near, panel=panel, mean=mean, variance=variance, bases=bases),
        populations,
        lambda rows, ahead: ages.joint(place[rows], ahead),
    )


def _carried_on(near: Forecast, ages: AgeBase, last_year: int) -> tuple[Array, Array]:
    """The means and variances up to the last year. Past the forecast's end, they change as the age GP's do."""
    ahead = np.arange(near.ahead[-1], last_year - near.panel.years[-1] + 1)
    mean, variance = ages.forecast(len(near.panel.years) - 1, ahead)
    return (
        np.hstack([near.mean, near.mean[:, -1:] + mean[:, 1:] - mean[:, :1]]),
        np.hstack([near.variance, near.variance[:, -1:] * variance[:, 1:] / variance[:, :1]]),
    )
