"""Finding the columns of an export that were rewritten as its customers stayed or left.

A status, a lifetime total or a last login is as of the export's day. On any earlier day it would tell the future.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from scoring.base.sqltext import Relation, names, stable_hash
from scoring.ingest import headers
from scoring.learning.arrays import Array, sigmoid
from scoring.learning.trees import Rows, Trees
from scoring.sources import leaving_words
from scoring.store.database import Database

_MOST_OF_EACH, _FEWEST_LEAVERS = 8_000, 30
# Whoever left this soon, as after a trial, shows by honest columns that they did.
_TRIAL_DAYS = 35
# A date such as a first payment or a trial's end falls within this many days of the start.
_EARLY_DAYS = 92
_MOST_LEVELS, _MOST_PRICES = 50, 12
_TREES = {"max_depth": 3, "eta": 0.3, "min_child_weight": 2, "max_bin": 64}
# The share of the error that a column may remove. A plan tells more than a country, and a measurement is the most
# likely to have been taken late.
_LIMITS = {"terms": 0.4, "category": 0.17, "measurement": 0.11, "named": 0.015}
_TERMS = r"plan|tier|product|contract|term|interval|billing|cycle|frequency|price|mrr|arr|amount|fee|package"
_AS_OF_TODAY = (
    r"status|state|stage|active|last|latest|recent|current|total|lifetime|ltv|clv|cumulative|ytd|tenure|since|balance|"
    r"health|score|risk|reason|updated|modified|final|result|outcome|renew\w*|delinquent|overdue|\w*(状态|累计|最近|余额)\w*"
)


def find(
    database: Database, customers: Relation, columns: Collection[str], planned: Collection[str] = ()
) -> dict[str, str]:
    """The columns that are as of the export, each with the reason.

    `customers` has a row for each `customer_id`, with the columns and `" start"`, `" end"` and `" left"`. For those who
    have not left, the end is the last day that is known.
    """
    if not columns:
        return {}
    frame = database.frame(f"""
        select " start" - date '1970-01-01' as " start", " end" - date '1970-01-01' as " end", " left", {names(columns)}
        from (select *, row_number() over (partition by " left" order by {stable_hash("customer_id")}, customer_id)
            as " n"
            from {customers})
        where " n" <= {_MOST_OF_EACH} order by " left", " n\"""")
    is_early = frame[" left"] & (frame[" end"] - frame[" start"] <= _TRIAL_DAYS)
    if (frame[" left"] & ~is_early).sum() >= _FEWEST_LEAVERS:
        frame = frame[~is_early]
    lives = _Lifetimes(frame[" start"].to_numpy(float), frame[" end"].to_numpy(float), frame[" left"].to_numpy(bool))
    found = {column: _why(column, frame[column], lives, column in planned) for column in columns}
    return {column: reason for column, reason in found.items() if reason}


@dataclass(frozen=True)
class _Lifetimes:
    start: Array
    end: Array
    left: Array

    @property
    def can_judge(self) -> bool:
        return bool(min(self.left.sum(), (~self.left).sum()) >= _FEWEST_LEAVERS)

    def _errors(self, x: Array) -> Array:
        """The log loss in whether each customer has left, and the squared error in when leavers did, out of fold."""
        chance = _out_of_fold(x, self.left.astype(float)).clip(1e-3, 1 - 1e-3)
        when = _ranks(self.end[self.left])
        return np.array(
            [
                -np.log(np.where(self.left, chance, 1 - chance)).mean(),
                ((_out_of_fold(x[self.left], when) - when) ** 2).mean() + 1e-3,
            ]
        )

    @cached_property
    def _errors_by_start(self) -> Array:
        return self._errors(self.start[:, None])

    def shares_removed(self, values: Array) -> Array:
        """The share of each of the two errors that the values remove, beside the start date."""
        return np.asarray(1 - self._errors(np.column_stack([self.start, values])) / self._errors_by_start)

    def grows_with(self, values: Array) -> bool:
        """Whether the values go with the time served, among stayers and also among leavers who started together."""
        served, values = self.end - self.start, np.nan_to_num(values)
        among_stayers = _correlation(_ranks(values[~self.left]), _ranks(served[~self.left]))
        start = _ranks(self.start[self.left])
        rests = [
            ranks - np.polynomial.Polynomial.fit(start, ranks, 3, domain=(0, 1))(start)
            for ranks in (_ranks(values[self.left]), _ranks(served[self.left]))
            if len(np.unique(start)) > 4
        ]
        among_leavers = np.sign(among_stayers) * _correlation(*rests) if rests else 0
        # Of a lasting trait that keeps customers, old stayers have more too. Early joiners as a whole do not.
        is_whole = self.start >= np.quantile(self.end[self.left], 0.01)
        is_whole |= is_whole.sum() < _FEWEST_LEAVERS
        among_all = -np.sign(among_stayers) * _correlation(_ranks(values[is_whole]), _ranks(self.start[is_whole]))
        return bool(
            among_all > 0.3 * abs(among_stayers)
            and abs(among_stayers) > max(0.15, 4 / np.sqrt((~self.left).sum()))
            and among_leavers > max(0.4 * abs(among_stayers), 3 / np.sqrt(self.left.sum()))
        )

    def has_mark_of_leavers(self, values: Array) -> bool:
        """Whether some values that no stayer has, such as a reason for leaving, are on a tenth of the leavers."""
        codes = pd.factorize(values, use_na_sentinel=False)[0]
        is_unusual = codes != np.bincount(codes[~self.left]).argmax()
        # Among those who started since the stayers did, so that an old plan which everyone has left is no mark.
        is_compared = self.start >= np.quantile(self.start[~self.left], 0.05)
        marks = [is_unusual, *(codes == code for code in np.argsort(-np.bincount(codes[self.left]))[:3])]
        for mark in marks:
            leavers, stayers = (mark[is_compared & side] for side in (self.left, ~self.left))
            if leavers.sum() >= max(10, 0.1 * len(leavers)) and stayers.mean() < leavers.mean() / 30:
                return True
        return False


def _why(column: str, values: pd.Series, lives: _Lifetimes, is_planned: bool) -> str | None:
    if values.isna().all():
        return None
    is_named = not is_planned and (headers.has_word(column, _AS_OF_TODAY) or leaving_words.has_leaving_word(column))
    is_ordered = pd.api.types.is_numeric_dtype(values)
    if is_date := pd.api.types.is_datetime64_any_dtype(values):
        numbers = (values - pd.Timestamp(0)).dt.days.to_numpy(float, na_value=np.nan) - lives.start
        if np.nanmax(numbers) <= 1 and np.nanmin(numbers) < -_EARLY_DAYS and not is_named:
            return None
        if not is_planned and (numbers[~np.isnan(numbers)] > _EARLY_DAYS).mean() > 0.05:
            return "it is a date that is set, or moved, long after the start"
    elif is_ordered:
        numbers = values.to_numpy(float, na_value=np.nan)
    else:
        # Rare values share a code, so a column of names says only whether it is filled.
        counts = values.value_counts(sort=False).sort_index().sort_values(ascending=False, kind="stable")
        common = counts[counts >= 3].index[:_MOST_LEVELS]
        numbers = np.where(values.isna(), np.nan, common.get_indexer(values))
    if not lives.can_judge:
        return "its name says that it is as of the export" if is_named else None
    if lives.has_mark_of_leavers(numbers):
        return "it has values that only leavers have"
    if is_ordered and lives.grows_with(numbers):
        return "it adds up for as long as a customer stays"
    # A total with as few values as a price list has is that of one bill.
    is_price = (
        is_ordered and headers.has_word(column, "total") and values.nunique() <= _MOST_PRICES and values.min() > 1
    )
    if is_named and not is_price:
        limit = _LIMITS["named"]
    elif is_price or (headers.has_word(column, _TERMS) and not is_date):
        limit = _LIMITS["terms"]
    else:
        limit = _LIMITS["measurement" if is_ordered and values.nunique() > 8 else "category"]
    whether, when = lives.shares_removed(numbers)
    if max(whether, when) > limit:
        return "it tells who has left" if whether > when else "it tells when customers left"
    return None


def _out_of_fold(x: Array, y: Array) -> Array:
    """Each row's `y`, from 0 to 1, as small trees fitted on the other half of the rows predict it."""
    rows, predicted = Rows(x.astype(np.float32), y, np.ones(len(y))), np.empty(len(y))
    for half in (np.arange(len(y)) % 2 == parity for parity in (0, 1)):
        predicted[half] = sigmoid(Trees.fit(rows[~half], _TREES, 20).margin(rows.x[half]))
    return predicted


def _ranks(values: Array) -> Array:
    return np.asarray(pd.Series(values).rank(pct=True))


def _correlation(first: Array, second: Array) -> float:
    return float(np.corrcoef(first, second)[0, 1]) if min(first.std(), second.std()) > 1e-9 else 0
