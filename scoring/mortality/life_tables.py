"""Period life tables and cohort valuations, with their bounds and stresses.

Log rates at all ages and years move together. A figure's bound is its value on the likeliest joint path that takes it
to that quantile, which needs no random numbers.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from scoring.learning.arrays import Array
from scoring.mortality import actuarial, single_ages
from scoring.mortality.panel import Panel
from scoring.mortality.projection import Projection
from scoring.mortality.shocks import quantile
from scoring.mortality.single_ages import Population

LEVEL, STRESS_LEVEL = 0.95, 0.995
_CONTRACTS = list(product(actuarial.PRODUCTS, actuarial.TERMS))


class Surface:
    """One population's force of mortality as single ages by years ahead, and how its logarithm may vary."""

    def __init__(self, projection: Projection, population: Population) -> None:
        assert projection.joint
        forecast, rows, weights = projection.forecast, population.rows, population.weights
        panel, is_ahead = forecast.panel, forecast.ahead > 0
        mean, variance = forecast.mean[rows][:, is_ahead], forecast.variance[rows][:, is_ahead]
        self.ahead, self.years, self.risk = forecast.ahead[is_ahead], forecast.years[is_ahead], forecast.risk
        self.population, self.force = population, population.force(mean)
        self.key = panel.keys.iloc[rows[0]][["region", "sex"]].to_dict()
        over_groups, self._over_years = projection.joint(rows, self.ahead)
        self._over_ages = weights @ over_groups @ weights.T
        # Scaled so that each rate alone varies as much as its published interval says.
        scale = np.sqrt(variance / np.einsum("kgg,khh->gh", over_groups, self._over_years))
        self._scale = np.abs(weights) @ scale / np.maximum(np.abs(weights).sum(axis=1, keepdims=True), 1e-9)
        self._chance = np.nan_to_num(1 / np.maximum(np.exp(mean) * panel.at_last(panel.size)[rows, None], 1))

    def in_year(self, step: int) -> Array:
        """The covariance among the ages in one year, with chance in the counts of deaths."""
        weights, scale = self.population.weights, self._scale[:, step]
        moves = np.tensordot(self._over_years[:, step, step], self._over_ages, 1) * np.outer(scale, scale)
        return np.asarray(moves + weights * self._chance[:, step] @ weights.T)

    def along_cohort(self, first: int) -> tuple[Array, Array]:
        """The force in each coming year of those now in this row, and the covariance of its logarithm."""
        force, scale = self.force.diagonal(-first), self._scale.diagonal(-first)
        ages, years = slice(first, first + len(force)), slice(len(force))
        moves = np.einsum("kij,kij->ij", self._over_ages[:, ages, ages], self._over_years[:, years, years])
        return force, moves * np.outer(scale, scale)


def surfaces(projection: Projection) -> Iterator[Surface]:
    return (Surface(projection, population) for population in projection.populations)


def _unit_paths(gradients: Array, covarying: Array) -> tuple[Array, Array]:
    """For each figure, the likeliest path that raises it by one standard deviation, and that deviation."""
    deviation = np.sqrt(np.maximum((gradients * covarying).sum(axis=-1, keepdims=True), 1e-300))
    return covarying / deviation, deviation


def life_table(surface: Surface, last_year: int) -> pd.DataFrame:
    """A row for each age and year. A table that does not reach old age has no life expectancy."""
    steps, ages = np.flatnonzero(surface.years <= last_year), surface.population.ages
    force, is_closed = surface.force.T[steps], surface.population.is_closed
    dying = -np.expm1(-force)
    dying[:, -1] = 1 if is_closed else dying[:, -1]
    expectancies = np.full((3, *force.shape), np.nan)
    if is_closed:
        expectancies = np.stack([_expectancies(surface, step) for step in steps.tolist()], axis=1)
    names = ("life_expectancy", "life_expectancy_lower", "life_expectancy_upper")
    return pd.DataFrame(
        {
            **surface.key,
            "age": np.tile(ages, len(steps)),
            "year": np.repeat(surface.years[steps], len(ages)),
            "death_probability": dying.ravel(),
            **{name: values.ravel() for name, values in zip(names, expectancies, strict=True)},
        }
    )


def observed(panel: Panel) -> pd.DataFrame:
    """The life expectancy that each past year's own rates give, by region, sex and age."""
    parts = [panel.keys.iloc[:0, :2].assign(age=0, year=0, life_expectancy=0.0)]
    for population in (each for each in single_ages.populations(panel) if each.is_closed):
        log_rate, ages = pd.DataFrame(panel.log_rate[population.rows]), population.ages
        # A few missing ages are read from their neighbours.
        is_known = (log_rate.notna().mean() >= 0.8).to_numpy()
        force = population.force(log_rate.loc[:, is_known].interpolate(limit_direction="both").to_numpy())
        parts.append(
            panel.keys.iloc[np.full(force.size, population.rows[0]), :2].assign(
                age=np.tile(ages, is_known.sum()),
                year=np.repeat(panel.years[is_known], len(ages)),
                life_expectancy=actuarial.life_expectancy(force.T).ravel(),
            )
        )
    return pd.concat(parts, ignore_index=True)


def _expectancies(surface: Surface, step: int) -> Array:
    """Life expectancy at each age in one year, and its lower and upper bounds."""
    force, tail = surface.force[:, step], (1 - LEVEL) / 2
    expectancy, alive = actuarial.life_expectancy(force), actuarial.survival(force, is_closed=True)[:-1]
    # The years that those of each row's age lose as the log rate at each later age rises.
    losses = np.triu(force * alive * expectancy / np.maximum(alive, 1e-300)[:, None])
    paths, deviation = _unit_paths(losses, losses @ surface.in_year(step))
    # A shock raises all ages alike, so its share of the bound is worked out as for one log rate.
    as_rate = deviation / losses.sum(axis=1, keepdims=True)
    shock = surface.risk.upper_reach(as_rate, surface.ahead[[step]], tail) - quantile(1 - tail) * as_rate
    lower, upper = (
        actuarial.life_expectancy(np.where(losses > 0, force * np.exp(shift), force)).diagonal()
        for shift in (quantile(1 - tail) * paths + shock, quantile(tail) * paths)
    )
    return np.array([expectancy, np.minimum(lower, expectancy), np.maximum(upper, expectancy)])


def valuations(surface: Surface, interest_rate: float) -> pd.DataFrame:
    """A row for each age, product and term that the table reaches."""
    ages, is_closed = surface.population.ages, surface.population.is_closed
    shocks, rows = surface.risk.covariance(surface.ahead), []
    # Shocks only ever raise deaths, which is a risk to one product.
    fears_shocks = np.array([[name == "term_assurance"] for name, _ in _CONTRACTS])
    lifetime = np.array([actuarial.cash_flows(*each, len(surface.ahead) + 1, interest_rate) for each in _CONTRACTS])
    for first, age in enumerate(ages.tolist()):
        force, covariance = surface.along_cohort(first)
        years = len(force)
        flows = lifetime[:, : years + 1]
        present = flows * actuarial.survival(force, is_closed=is_closed)
        # A higher rate in one year takes its share of all that is paid after it.
        gradients = -force * np.cumsum(present[:, :0:-1], axis=1)[:, ::-1]
        paths, _ = _unit_paths(gradients, gradients @ covariance + fears_shocks * gradients @ shocks[:years, :years])
        stressed = flows * actuarial.survival(force * np.exp(quantile(STRESS_LEVEL) * paths), is_closed=is_closed)
        rows += [
            (age, name, term, value, max(value, worse))
            for (name, term), value, worse in zip(_CONTRACTS, present.sum(axis=1), stressed.sum(axis=1), strict=True)
            if is_closed or (term and term <= years)
        ]
    frame = pd.DataFrame(rows, columns=["age", "product", "term_years", "value", "value_stressed"])
    return frame.assign(**surface.key, first_year=surface.years[0], interest_rate=interest_rate)
