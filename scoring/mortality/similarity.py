"""Which regions are alike in level and trend, and so lend each other data."""

import numpy as np
from scipy.spatial import KDTree

from scoring.learning.arrays import Array
from scoring.mortality.panel import Panel

PEERS = 5


def level_and_trend(panel: Panel) -> Array:
    """Each series' mean log rate and its yearly slope. A short series' slope is drawn toward the others'."""
    log_rate = panel.log_rate
    years = np.where(np.isnan(log_rate), np.nan, panel.years)
    level, offsets = np.nanmean(log_rate, axis=1), years - np.nanmean(years, axis=1, keepdims=True)
    moved, spread = np.nansum(offsets * (log_rate - level[:, None]), axis=1), np.nansum(offsets**2, axis=1)
    overall = moved.sum() / max(spread.sum(), 1)
    return np.column_stack([level, (moved + 10 * overall) / (spread + 10)])


def nearest(panel: Panel) -> tuple[Array, Array]:
    """For each series, the rows of its nearest peers (-1 where there are fewer) and their distances."""
    traits, group = level_and_trend(panel), panel.group
    peers, distances = np.full((len(panel), PEERS), -1), np.full((len(panel), PEERS), np.nan)
    for rows in (np.flatnonzero(group == number) for number in range(group.max() + 1)):
        count = min(PEERS, len(rows) - 1)
        if count:
            points = traits[rows] / np.maximum(traits[rows].std(axis=0), 1e-9)
            distance, found = KDTree(points).query(points, count + 1)
            # A series is its own nearest, unless it has an exact twin.
            others = np.argsort(found == np.arange(len(rows))[:, None], axis=1, kind="stable")[:, :count]
            peers[rows, :count] = rows[np.take_along_axis(found, others, axis=1)]
            distances[rows, :count] = np.take_along_axis(distance, others, axis=1)
    return peers, distances
