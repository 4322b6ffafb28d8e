"""Fitting a purchase model: validate on the later days, calibrate, and refit on all of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
lazy from imblearn.over_sampling import SMOTE

from scoring.learning.arrays import Array, in_parallel, sigmoid
from scoring.learning.calibration import best_threshold, fit_blend
from scoring.learning.figures import Predictions
from scoring.learning.trees import Rows, Trees
from scoring.purchase.model import LogLinear, PurchaseModel, Stage

_TREES = {"max_depth": 3, "eta": 0.06, "reg_lambda": 10, "subsample": 0.8, "colsample_bynode": 0.3, "max_bin": 64}
_ROUNDS = 120
# With this many buys to learn from, deeper trees stop fitting noise.
_BUYS_FOR_DEPTH = 2_000
_PAPER_TREES, _PAPER_ROUNDS = {"max_depth": 6, "eta": 0.3, "max_bin": 256}, 100
_FEWEST_NEGATIVES, _NEGATIVES_PER_BUY = 30_000, 5
_FEWEST_OF_EACH = 3
_ENOUGH_TO_VALIDATE = 200


@dataclass(frozen=True)
class Stages:
    """What is needed to learn first whether a user buys, and then what."""

    is_buyer: Array
    # Above zero on one row of each user and day.
    user_weight: Array
    user_inputs: Sequence[int]


@dataclass(frozen=True)
class Examples:
    # A row that is there only to stand for its user has no weight.
    rows: Rows
    # The ordinal of each row's cutoff, and the number of the paper's rule that drops it, or 0.
    day: Array
    rule: Array
    is_amount: Sequence[bool]
    horizon_days: int
    # The buys in each day's window, whether or not they were of a scored row.
    all_buys: Mapping[int, int]
    stages: Stages | None = None

    def __getitem__(self, chosen: Array) -> Examples:
        stages = self.stages and Stages(
            self.stages.is_buyer[chosen], self.stages.user_weight[chosen], self.stages.user_inputs
        )
        return replace(self, rows=self.rows[chosen], day=self.day[chosen], rule=self.rule[chosen], stages=stages)

    def known_by(self, day: int) -> Examples:
        """The rows whose windows had ended by that day."""
        return self[self.day + self.horizon_days <= day]

    @property
    def coverage(self) -> float:
        """The share of all buys on these days that are of a scored row."""
        every = sum(self.all_buys[day] for day in np.unique(self.day).tolist())
        return float(min(1, self.rows.weight @ self.rows.y / every)) if self.rows.y.any() else 1

    def can_be_fitted_by(self, day: int) -> bool:
        kept = self.rows.y[(self.rule == 0) & (self.day + self.horizon_days <= day)]
        return bool(min(kept.sum(), (~kept).sum()) >= _FEWEST_OF_EACH)

    def of_stages(self) -> tuple[Examples, Examples] | None:
        """The buyers' rows, and one row for each user."""
        if not (stages := self.stages):
            return None
        plain, is_user = replace(self, stages=None), stages.user_weight > 0
        users = replace(
            plain[is_user],
            rows=Rows(
                self.rows.x[is_user][:, stages.user_inputs], stages.is_buyer[is_user], stages.user_weight[is_user]
            ),
            is_amount=[self.is_amount[position] for position in stages.user_inputs],
        )
        return plain[stages.is_buyer & (self.rows.weight > 0)], users


@dataclass(frozen=True)
class Fitted:
    model: PurchaseModel
    validated: Array
    validation: Predictions


class TooFewBuys(Exception):
    """No day has buys to validate on and enough buys before it to train on."""


def fit(examples: Examples, method: str, threads: int) -> Fitted:
    """The model fitted on all days and calibrated on the later ones, with its predictions for those."""
    later_days, stages = validation_days(examples), examples.of_stages()
    if not (stages and all(_can_be_calibrated(each, later_days) for each in stages)):
        stages = None
    fit_stage = _fit_paper if method == "paper" else _fit_default
    parts = stages or (examples[examples.rows.weight > 0],)
    tasks = [(part, day) for part in parts for day in (None, *later_days)]
    fitted = in_parallel(
        lambda task: fit_stage(task[0] if task[1] is None else task[0].known_by(task[1])), tasks, threads
    )
    count = len(later_days) + 1
    calibrated = [
        _calibrated(part, fitted[number * count : (number + 1) * count], later_days)
        for number, part in enumerate(parts)
    ]

    def model(position: int) -> PurchaseModel:
        rows, *users = (each[position] for each in calibrated)
        return (
            PurchaseModel(rows, 0.5, users[0], examples.stages.user_inputs)
            if users and examples.stages
            else PurchaseModel(rows)
        )

    validated = np.isin(examples.day, later_days)
    held_out = examples[validated]
    probability = np.empty(len(held_out.rows))
    for position, day in enumerate(later_days, 1):
        probability[held_out.day == day] = model(position).probability(held_out.rows.x[held_out.day == day])
    y, weight = held_out.rows.y, held_out.rows.weight
    threshold = best_threshold(probability, y, weight, held_out.coverage)
    validation = Predictions(probability, probability >= threshold, y, weight, held_out.coverage)
    return Fitted(replace(model(0), threshold=threshold), validated, validation)


def _can_be_calibrated(examples: Examples, later_days: Sequence[int]) -> bool:
    later = examples.rows.y[np.isin(examples.day, later_days)]
    return bool(examples.can_be_fitted_by(min(later_days)) and 0 < later.sum() < len(later))


def _calibrated(examples: Examples, stages: Sequence[Stage], later_days: Sequence[int]) -> list[Stage]:
    """The stage fitted on all days, then that for each later day, all with the blend that suits those days."""
    parts = [examples.rows[examples.day == day] for day in later_days]
    margins = np.vstack([stage.margins(rows.x) for stage, rows in zip(stages[1:], parts, strict=True)])
    y, weight = (np.concatenate([getattr(rows, name) for rows in parts]) for name in ("y", "weight"))
    prior, firmness = ([0.5, 0.5], 200) if stages[0].linear else ([0.5, 0], 1)
    # Buys count as one each, so that their number sets how firmly the data outweighs the prior.
    blend = fit_blend(margins, y, weight / weight[y].mean(), prior, firmness)
    final, *earlier = (replace(stage, blend=blend) for stage in stages)
    if final.linear:
        # The final stage has seen the later days, and would count a change of level in them twice.
        margin = np.vstack([final.margins(rows.x) for rows in parts]) @ blend[:2]
        intercept = brentq(lambda shift: weight @ (sigmoid(margin + shift) - y), blend[2] - 20, blend[2] + 20)
        final = replace(final, blend=[*blend[:2], float(intercept)])
    return [final, *earlier]


def validation_days(examples: Examples) -> list[int]:
    """The ordinals of the days to validate on, newest first.

    That is the latest day, and up to two more if it has few buys. With very few, it is up to a third of the days,
    or more still until one has a buy.
    """
    chosen: list[int] = []
    buys = 0
    # One buyer's buys come together, so where buyers are known it is they that count.
    stages = examples.stages
    counted = stages.is_buyer & (stages.user_weight > 0) if stages else examples.rows.y
    days = np.unique(examples.day)[::-1].tolist()
    for day in days:
        most = 3 if buys >= _ENOUGH_TO_VALIDATE / 4 else max(3, len(days) // 3)
        if buys >= _ENOUGH_TO_VALIDATE or (len(chosen) >= most and buys) or not examples.can_be_fitted_by(day):
            break
        chosen.append(day)
        buys += int(counted[examples.day == day].sum())
    if not 0 < (later := examples.rows.y[np.isin(examples.day, chosen)]).sum() < len(later):
        raise TooFewBuys
    return chosen


def balanced(rows: Rows) -> tuple[Rows, float]:
    """The rows with weights that average 1 in each class, and the log-odds that undo this and the sampling."""
    positive, negative = rows.weight[rows.y].mean(), rows.weight[~rows.y].mean()
    return Rows(rows.x, rows.y, rows.weight / np.where(rows.y, positive, negative)), float(np.log(positive / negative))


def thinned(rows: Rows) -> Rows:
    """The rows with only a sample of those with no buy, weighted up to stand for the rest.

    Validation needs many rows with no buy, to place a threshold among the top few. Fitting needs fewer.
    """
    return rows.thinned(len(rows), max(_FEWEST_NEGATIVES, _NEGATIVES_PER_BUY * rows.y.sum()))


def _fit_default(examples: Examples) -> Stage:
    rows, correction = balanced(thinned(examples.rows))
    depth = {"max_depth": 5} if rows.y.sum() >= _BUYS_FOR_DEPTH else {}
    linear = LogLinear.fit(rows, examples.is_amount)
    trees = Trees.fit(rows, _TREES | depth, _ROUNDS)
    return Stage(trees, linear, correction=correction)


def _fit_paper(examples: Examples) -> Stage:
    """The paper's model, not yet calibrated: trees fitted after cleaning and SMOTE.

    Both touch only these training rows. Calibration later undoes what they do to the odds.
    """
    rows = thinned(examples.rows[examples.rule == 0])
    neighbours = min(5, int(min(rows.y.sum(), (~rows.y).sum())) - 1)
    x, y = SMOTE(k_neighbors=neighbours, random_state=0).fit_resample(np.nan_to_num(rows.x), rows.y)
    return Stage(Trees.fit(Rows(x, y, np.ones(len(y))), _PAPER_TREES, _PAPER_ROUNDS), None)
