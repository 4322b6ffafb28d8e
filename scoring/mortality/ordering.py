"""Keeping forecasts in the order that the data has: older above younger, and one sex above the other."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from scoring.learning.arrays import Array
from scoring.mortality.panel import Panel
from scoring.mortality.single_ages import Population

# Below this age, accidents make a hump.
_RISING_FROM = 40
_RECENT_YEARS, _NEARBY_AGES = 15, 4


def in_order(mean: Array, panel: Panel, populations: Sequence[Population]) -> Array:
    """The log rates, series by years, changed only where they would cross."""
    mean = mean.copy()
    higher, lower = _sex_pairs(panel, populations)
    # Where the sexes would cross, they meet.
    middle = (mean[higher] + mean[lower]) / 2
    mean[higher], mean[lower] = np.maximum(mean[higher], middle), np.minimum(mean[lower], middle)
    for population in populations:
        rows = population.rows[population.start >= _RISING_FROM]
        # Both envelopes rise with age, and neither undoes the order of the sexes.
        mean[rows] = (np.maximum.accumulate(mean[rows]) + np.minimum.accumulate(mean[rows[::-1]])[::-1]) / 2
    return mean


def _sex_pairs(panel: Panel, populations: Sequence[Population]) -> tuple[Array, Array]:
    """For each region and age that has two sexes, the rows of the one that has died more, and of the other."""
    by_age, regions = defaultdict(list), panel.keys.region.to_numpy()
    for population in populations:
        for row, start, end in zip(population.rows, population.start, population.end, strict=True):
            by_age[regions[row], start, end].append(row)
    pairs = np.array([rows for rows in by_age.values() if len(rows) == 2], dtype=int).reshape(-1, 2)
    deaths, size = (
        np.nansum(values[:, -_RECENT_YEARS:], axis=1)[pairs] for values in (panel.rate * panel.size, panel.size)
    )
    # The first sex's deaths beyond its share, and their variance by chance.
    share = size[:, 0] / np.maximum(size.sum(axis=1), 1e-12)
    evidence = np.stack([deaths[:, 0] - share * deaths.sum(axis=1), share * (1 - share) * deaths.sum(axis=1)], axis=1)
    ages, age = np.unique(panel.spans[pairs[:, 0], 0], return_inverse=True)
    names, region = np.unique(regions[pairs[:, 0]].astype(str), return_inverse=True)
    table = np.zeros((len(names), len(ages), 2))
    table[region, age] = evidence
    nearby = (np.abs(ages[:, None] - ages) <= _NEARBY_AGES) @ table
    own, national = nearby[region, age], nearby.sum(axis=0)[age]
    is_first_higher = np.where(own[:, 0] ** 2 > 9 * own[:, 1], own[:, 0], national[:, 0]) >= 0
    return np.where(is_first_higher, *pairs.T), np.where(is_first_higher, *pairs.T[::-1])
