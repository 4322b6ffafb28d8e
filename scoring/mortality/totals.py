"""Which series are totals of others, such as a nation among its regions or 'All ages', and must not count twice."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
lazy from scipy.optimize import nnls

from scoring.ingest.headers import words
from scoring.learning.arrays import Array
from scoring.mortality.panel import SERIES, Panel

_NAME = re.compile(
    r"(totals?|all|both|overall|whole)\b.*|.*\b(totals?|tot)|national|nation|nationwide|persons|unisex|ensemble"
    r"|insgesamt|全国|合计|总计|总体|不分性别"
)
# Eurostat's unions, and its regions, whose codes begin with the code of the region that holds them.
_UNION, _NUTS = re.compile(r"(EU|EA|EEA)\d+(_\d+)?|EU|EFTA"), re.compile(r"[A-Z]{2}[A-Z0-9]{0,3}")
# A nation may hold small territories that have no row.
_MOST_UNLISTED = 0.05
_MOST_CANDIDATES, _MOST_CELLS = 100, 300


def find(panel: Panel) -> Array:
    """For each series, whether it is a total over regions, over sexes and over ages."""
    return np.column_stack([_totals_over(panel, column) for column in SERIES])


def blocks(panel: Panel, totals: Array) -> list[Panel]:
    """The panel as tables in which nobody is counted twice. The first has the most detail."""
    kinds = np.column_stack([totals, np.isnan(panel.spans[:, 0])])
    found, number = np.unique(kinds, axis=0, return_inverse=True)
    return [panel.series(number == each) for each in np.argsort(found[:, :3].sum(axis=1), kind="stable")]


def _totals_over(panel: Panel, column: str) -> Array:
    label, labels = pd.factorize(panel.keys[column].fillna(""))
    if len(labels) == 1:
        return np.zeros(len(panel), dtype=bool)
    is_total = np.array([not text or bool(_NAME.fullmatch(" ".join(words(text)))) for text in labels])
    if column == "sex":
        is_total |= labels.str.upper() == "T"
    if column == "region":
        is_total |= _are_coded_totals(list(labels))
    if is_total.all():
        return np.zeros(len(panel), dtype=bool)
    is_total = _with_sums(_counts(panel, column, label), is_total, seeks_subtotals=column == "region")
    if column != "age_group":
        return np.asarray(is_total[label])
    return np.where(np.isnan(panel.spans[:, 0]), is_total[label], _are_covered(panel))


def _are_coded_totals(labels: Sequence[str]) -> list[bool]:
    codes = set(filter(_NUTS.fullmatch, labels))
    numbered = {code for code in codes if code[:2] in codes and re.search(r"\d", code)}
    holders = {code[:length] for code in numbered for length in range(2, len(code))}
    return [label in holders or bool(_UNION.fullmatch(label)) for label in labels]


def _are_covered(panel: Panel) -> Array:
    """Whether each series' ages are also given, in its region and sex, by narrower groups."""
    is_covered = np.zeros(len(panel), dtype=bool)
    for rows in panel.population_rows:
        start, end = panel.spans[rows].T
        holds = (start[:, None] <= start) & (end <= end[:, None])
        # Of two labels for the same ages, the later gives way.
        holds &= ~holds.T | np.tri(len(rows), k=-1, dtype=bool)
        reaches_end = (holds & ((end == end[:, None]) | (end >= 100))).any(axis=1)
        is_covered[rows] = (holds & (start == start[:, None])).any(axis=1) & reaches_end
    return is_covered


def _counts(panel: Panel, column: str, label: Array) -> Array:
    """Sizes and deaths, each as labels by the cells that the other keys and the years make. Unknown ones are 0."""
    others = panel.keys.groupby([key for key in SERIES if key != column], dropna=False).ngroup().to_numpy()
    counts = np.zeros((2, label.max() + 1, others.max() + 1, len(panel.years)))
    counts[:, label, others] = np.nan_to_num([panel.size, panel.size * panel.rate])
    return counts.reshape(2, counts.shape[1], -1)


def _with_sums(counts: Array, is_named: Array, *, seeks_subtotals: bool) -> Array:
    """Whether each label is named as a total, or its counts are the sums of others'."""
    is_total, typical = is_named.copy(), counts[0].sum(axis=1) / np.maximum((counts[0] > 0).sum(axis=1), 1)
    by_size = [each for each in np.argsort(typical, kind="stable") if typical[each] and not is_named[each]]
    for rank, candidate in list(enumerate(by_size))[2:][-_MOST_CANDIDATES:]:
        parts = [each for each in by_size[:rank] if not is_total[each]]
        cells = np.argsort(-counts[1, candidate], kind="stable")[: min(_MOST_CELLS, (counts[1, candidate] > 0).sum())]
        if len(parts) > 1 and len(cells):
            own, others = counts[:, candidate, cells], counts[:, :, cells][:, parts]
            is_total[candidate] = _is_nearly_all(own, others.sum(axis=1)) or (
                seeks_subtotals and len(parts) > 2 and _is_some(own, others)
            )
    return is_total


def _is_nearly_all(own: Array, summed: Array) -> bool:
    """Whether it is as large as all the others, and its rates follow theirs too closely for another population."""
    size, deaths = summed / own
    return bool(-0.005 < 1 - np.median(size) < _MOST_UNLISTED and np.median(np.abs(deaths - size)) < 0.003)


def _is_some(own: Array, others: Array) -> bool:
    """Whether it is the exact sum of several of the others."""
    shares = np.concatenate(others / own[:, None], axis=1).T
    shares = shares[:, (shares <= 1).all(axis=0)]
    if shares.shape[1] < 2:
        return False
    is_part = nnls(shares, np.ones(len(shares)), maxiter=50 * shares.shape[1])[0] > 0.5
    return bool(is_part.sum() > 1 and np.quantile(np.abs(shares[:, is_part].sum(axis=1) - 1), 0.9) < 0.001)
