"""Finding columns that would give the label away, and so look brilliant in training and fail at night."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from scoring.learning.arrays import Array
from scoring.learning.figures import roc_auc

_ID_NAME = re.compile(
    r"(?i:(^|[\s_.-])(id|uuid|guid|key|no|number|index|row|msisdn|imei|phone)$|^id[\s_.-]|^unnamed|^column_1$|^row|编号|号码|序号)"
    r"|[a-z](Id|ID|Number|No)$"
)
_LABEL_NAME = re.compile(r"(?i)churn|attrit|exited|流失")
_FEWEST_ROWS = 5
_STRONGEST_IN_EXTRACT = 0.92
# Among stayers, columns bound by a rule explain this much of each other.
_BOUND = 0.97
_ROWS_PER_COLUMN, _MOST_ROWS = 10, 20_000


def why_leaky(name: str, values: pd.Series, y: Array, period: Array, *, is_extract: bool = False) -> str | None:
    """The reason that a column should not be an input, or None if it may be one.

    An extract shows its leavers after they left, so there less is enough.
    """
    is_blank = values.isna().to_numpy()
    if is_blank.all():
        return None
    if is_id(name, values[period == period[~is_blank].max()].dropna()):
        return "it is an id"
    if _marks_leavers(~is_blank, y, least_share=0):
        return "it is filled only for leavers"
    power = _power(values, y)
    if power >= 0.99:
        return f"it is another spelling of the label (ROC AUC {power:.3f} alone)"
    if power >= 0.9 and _LABEL_NAME.search(name):
        return f"it is named like the label and nearly gives it away (ROC AUC {power:.3f} alone)"
    # Less two standard errors, so that a small table keeps a column that is merely strong.
    if is_extract and power - 2 * np.sqrt(power * (1 - power) / (4 * y.sum())) >= _STRONGEST_IN_EXTRACT:
        return f"it is too close to the label to have been known before (ROC AUC {power:.3f} alone)"
    purity = 0.93 if is_extract else 0.98
    if _marks_leavers(is_blank, y, least_share=0.5, purity=purity):
        return "it is blank only for leavers"
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    is_unusual = codes != np.bincount(codes[~y]).argmax()
    # An extract's stayers are those to be scored, so a mark that none of them has could only make them look safer.
    if _marks_leavers(is_unusual, y, least_share=0.5, purity=purity) or (
        is_extract and _marks_leavers(is_unusual, y, least_share=0.05)
    ):
        return "it has one value for every stayer, and others only for leavers"
    return None


def leaky_together(x: Array, y: Array, is_date: Sequence[bool], *, is_extract: bool) -> dict[int, int]:
    """The columns to leave out for giving the label away with others, each with its chief partner, by position.

    Among stayers some columns follow from others, as months of service do from a start date. A column that stopped
    counting when a customer left breaks that rule for leavers alone.
    """
    step, found = len(y) // _MOST_ROWS + 1, dict[int, int]()
    x, y = x[::step].astype(np.float64), y[::step]
    with np.errstate(invalid="ignore", divide="ignore"):
        # A product, such as months times price, is a sum of logarithms.
        scales = [x, np.log(np.where(x > 0, x, np.nan))]
    while (
        2
        <= len(kept := [column for column in range(x.shape[1]) if column not in found])
        <= (~y).sum() / _ROWS_PER_COLUMN
    ):
        broken = [rule for values in scales for rule in _broken_rules(values[:, kept], y, 0.85 if is_extract else 0.99)]
        if not broken:
            break
        # A date is a fact, and the best explained column is the one derived from the others.
        _, column, partner = max(broken, key=lambda rule: (not is_date[kept[rule[1]]], rule[0]))
        found[kept[column]] = kept[partner]
    return found


def _broken_rules(x: Array, y: Array, least_power: float) -> list[tuple[float, int, int]]:
    """For each column whose rule leavers break: its R squared among stayers, its position, and its partner's."""
    stayers = pd.DataFrame(x[~y])
    z = np.nan_to_num((x - stayers.mean().to_numpy()) / np.maximum(stayers.std().to_numpy(), 1e-9))
    # Blanks, such as a logarithm of zero, would blur a rule that holds for everyone else.
    is_blank = np.isnan(x)
    rows = z[~y & ~is_blank[:, is_blank.mean(axis=0) < 0.1].any(axis=1)]
    if len(rows) < _ROWS_PER_COLUMN * x.shape[1] / 2:
        return []
    precision = np.linalg.inv(np.cov(rows.T) + 1e-6 * np.eye(x.shape[1]))
    residuals = (z - rows.mean(axis=0)) @ precision / precision.diagonal()
    rules = []
    for column in np.flatnonzero((1 - 1 / precision.diagonal() >= _BOUND) & (rows.std(axis=0) > 0.1)):
        distance = np.maximum(np.abs(residuals[:, column]), 1e-3)
        if roc_auc(distance, y) >= least_power:
            partner = np.argsort(-np.abs(precision[column]) * (np.arange(len(precision)) != column))[0]
            rules.append((float(1 - 1 / precision[column, column]), int(column), int(partner)))
    return rules


def is_id(name: str, values: pd.Series) -> bool:
    distinct = values.nunique()
    if distinct < 20 or pd.api.types.is_datetime64_any_dtype(values):
        return False
    if not pd.api.types.is_numeric_dtype(values):
        is_amount = pd.to_numeric(values, errors="coerce").mod(1).gt(0).mean() > 0.5
        return bool(distinct > 0.7 * len(values) and not is_amount)
    if distinct < 0.9 * len(values) or (values % 1 != 0).any():
        return False
    # Whole amounts would collide if they were packed this closely; only a counter does not.
    is_counter = distinct == len(values) and values.max() - values.min() < len(values) ** 2 / 20
    return bool(is_counter or _ID_NAME.search(name))


def _marks_leavers(marked: Array, y: Array, least_share: float, purity: float = 0.98) -> bool:
    """Whether nearly all marked rows are leavers, in numbers that chance would not give."""
    leavers = int((marked & y).sum())
    is_beyond_chance = leavers >= _FEWEST_ROWS and y.mean() ** leavers < 1e-4
    return bool(is_beyond_chance and leavers >= purity * marked.sum() and leavers >= least_share * y.sum())


def _power(values: pd.Series, y: Array) -> float:
    """The ROC AUC of the column alone: by its order, or by its levels' churn rates in the other half of the rows."""
    is_ordered = values.nunique() > 50 and not pd.api.types.is_string_dtype(values)
    if is_ordered:
        score = values.rank(na_option="top").to_numpy()
    else:
        codes, score = pd.factorize(values, use_na_sentinel=False)[0], np.empty(len(y))
        for half in (np.arange(len(y)) % 2 == parity for parity in (0, 1)):
            left, total = (np.bincount(codes[~half], weights, codes.max() + 1) for weights in (y[~half], None))
            score[half] = ((left + y.mean()) / (total + 1))[codes[half]]
    area = roc_auc(score, y)
    return max(area, 1 - area) if is_ordered else area
