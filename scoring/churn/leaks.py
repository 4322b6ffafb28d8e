"""Finding columns that would give the label away, and so look brilliant in training and fail at night."""

import re

import numpy as np
import pandas as pd

from scoring.learning.arrays import Array
from scoring.learning.figures import Predictions, figures

_ID_NAME = re.compile(
    r"(?i:(^|[\s_.-])(id|uuid|guid|key|no|number|index|row|msisdn|imei|phone)$|^id[\s_.-]|^unnamed|^column_1$|^row|编号|号码|序号)"
    r"|[a-z](Id|ID|Number|No)$"
)
_LABEL_NAME = re.compile(r"(?i)churn|attrit|exited|流失")
_FEWEST_ROWS = 5


def why_leaky(name: str, values: pd.Series, y: Array, period: Array) -> str | None:
    """The reason that a column should not be an input, or None if it may be one."""
    is_blank = values.isna().to_numpy()
    if is_blank.all():
        return None
    if _is_id(name, values[period == period[~is_blank].max()].dropna()):
        return "it is an id"
    if _marks_leavers(~is_blank, y, least_share=0):
        return "it is filled only for leavers"
    power = _power(values, y)
    if power >= 0.99:
        return f"it is another spelling of the label (ROC AUC {power:.3f} alone)"
    if power >= 0.9 and _LABEL_NAME.search(name):
        return f"it is named like the label and nearly gives it away (ROC AUC {power:.3f} alone)"
    if _marks_leavers(is_blank, y, least_share=0.5):
        return "it is blank only for leavers"
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    if _marks_leavers(codes != np.bincount(codes[~y]).argmax(), y, least_share=0.5):
        return "it has one value for every stayer, and others only for leavers"
    return None


def _is_id(name: str, values: pd.Series) -> bool:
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


def _marks_leavers(marked: Array, y: Array, least_share: float) -> bool:
    """Whether nearly all marked rows are leavers, in numbers that chance would not give."""
    leavers = int((marked & y).sum())
    is_beyond_chance = leavers >= _FEWEST_ROWS and y.mean() ** leavers < 1e-4
    return bool(is_beyond_chance and leavers >= 0.98 * marked.sum() and leavers >= least_share * y.sum())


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
    area = figures(Predictions(score, y, y, np.ones(len(y))))["roc_auc"]
    return max(area, 1 - area) if is_ordered else area
