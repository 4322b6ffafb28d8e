"""The age GP on a panel: one for all regions together, and one for each region's distance from that."""

from dataclasses import replace

import numpy as np
import pandas as pd

from scoring.learning.arrays import Array, Json
from scoring.mortality.age_gp import AgeGP, Cells, Prior, Sizes, Terms
from scoring.mortality.panel import Panel
from scoring.mortality.shocks import Shocks

# What is expected before a table has been seen.
USUAL_SIZES = {
    "nation": Sizes(
        lasting=0.01,
        turning=0.0006,
        fading=0.008,
        permanent=0.01,
        passing=0.015,
        noise=0.008,
        cohort=0.014,
        usual_drift=-0.015,
    ),
    "region": Sizes(lasting=0.002, turning=0.0002, fading=0.005, permanent=0.006, passing=0.01, noise=0.008, level=0.2),
}
# An open age group's deaths lie mostly in its first ten years.
_OPEN_YEARS = 10


class Counts:
    """A panel's deaths and sizes, as regions by cells by years."""

    def __init__(self, panel: Panel, spans: Array) -> None:
        """Series of one region and sex that have the same row of `spans` are added up."""
        start, end = spans[:, 0], np.where(np.isinf(spans[:, 1]), spans[:, 0] + _OPEN_YEARS, spans[:, 1])
        sex = pd.factorize(panel.keys.sex, use_na_sentinel=False)[0]
        cells, self.cell = np.unique(np.column_stack([sex, start, end]).astype(int), axis=0, return_inverse=True)
        self.cells, self.region = Cells(*cells.T), pd.factorize(panel.keys.region, use_na_sentinel=False)[0]
        self.deaths, self.size = np.zeros((2, self.region.max() + 1, len(cells), len(panel.years)))
        np.add.at(self.size, (self.region, self.cell), np.nan_to_num(panel.size))
        np.add.at(self.deaths, (self.region, self.cell), np.nan_to_num(panel.size * panel.rate))

    def nation(self, sizes: Sizes, jumps: Array, first_origin: int) -> AgeGP:
        deaths, size = self.deaths.sum(axis=0), self.size.sum(axis=0)
        # Sizes count by how deadly their region is, so that one that joins or leaves moves no national rate.
        for _ in range(3 * (len(self.size) > 1)):
            expected = (self.size * deaths / np.maximum(size, 1e-12)).sum(axis=2, keepdims=True)
            size = (self.size * (self.deaths.sum(axis=2, keepdims=True) + 10) / (expected + 10)).sum(axis=0)
        is_early = np.cumsum(size > 0, axis=1) <= 5
        pilot = np.log(((deaths * is_early).sum(axis=1) + 0.5) / (size * is_early).sum(axis=1))
        return AgeGP(
            Prior(self.cells, len(jumps), sizes),
            deaths,
            size,
            self.cells.smoothed(pilot, (deaths * is_early).sum(axis=1)),
            jumps,
            first_origin,
        )

    def regions(self, chosen: Array, nation: AgeGP, sizes: Sizes, jumps: Array, first_origin: int) -> list[AgeGP]:
        """For each chosen region, a GP of its log rates less the nation's."""
        prior, national = Prior(self.cells, len(jumps), sizes), np.exp(nation.fitted)
        return [
            AgeGP(
                prior, self.deaths[region], self.size[region] * national, np.zeros(len(national)), jumps, first_origin
            )
            for region in chosen
        ]


class AgeBase:
    """Forecasts of a panel's series. `fitted` has the sizes that training changed, for the nation and for a region."""

    def __init__(self, panel: Panel, shocks: Shocks, fitted: Json, years_back: int = 0) -> None:
        counts, self._shocks = Counts(panel, panel.spans), shocks
        nation, region = (replace(usual, **fitted.get(part, {})) for part, usual in USUAL_SIZES.items())
        self._cell, self._region, count = counts.cell, counts.region, len(counts.size)
        # A series that stopped early is forecast from then, and one in a shock from before it too.
        first = shocks.last_calm(max(min(len(panel.years) - 1 - years_back, panel.last_position.min()), 0))
        self._nation = counts.nation(nation, shocks.jumps, first)
        self._regions = counts.regions(np.arange(count), self._nation, region, shocks.jumps, first) if count > 1 else []

    def forecast(self, origin: int, ahead: Array) -> tuple[Array, Array]:
        """The mean and variance of each series' log rate so many years after an origin, as series by years."""
        return self._shocks.fading(self._unfaded, origin, ahead)

    def _unfaded(self, origin: int, ahead: Array) -> tuple[Array, Array]:
        found = np.array(self._nation.forecast(origin, ahead))[:, self._cell]
        if self._regions:
            own = np.array([region.forecast(origin, ahead) for region in self._regions]).swapaxes(0, 1)
            found += own[:, self._region, self._cell]
        return found[0], found[1]

    def joint(self, rows: Array, ahead: Array) -> Terms:
        """The covariance of these series of one region, over all these years after the last."""
        over_cells, over_years = self._nation.joint(self._cell[rows], ahead)
        if self._regions:
            over_cells = over_cells + self._regions[self._region[rows[0]]].joint(self._cell[rows], ahead)[0]
        return over_cells, over_years
