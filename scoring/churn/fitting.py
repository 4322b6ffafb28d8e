"""Fitting a churn model: choose its settings by validation, fit the folds, calibrate, and refit."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from scoring.churn.encoding import Components
from scoring.churn.member import Member, Prepared, components_of
from scoring.churn.model import FOLDS, ChurnModel
from scoring.learning.arrays import Array, Json, blended, in_parallel
from scoring.learning.calibration import best_threshold, fit_blend
from scoring.learning.figures import Predictions
from scoring.learning.trees import Rows, Trees, best_rounds

# The paper leaves `max_bin` at XGBoost's default.
PAPER_TREES = {"max_depth": 5, "min_child_weight": 3, "eta": 0.3, "gamma": 0.1, "subsample": 0.76, "max_bin": 256}
PAPER_ROUNDS = 200
_TREES = {
    2: {"max_depth": 2, "eta": 0.1, "subsample": 0.8, "colsample_bytree": 0.6, "reg_lambda": 3},
    4: {"max_depth": 4, "eta": 0.05, "subsample": 0.8, "colsample_bytree": 0.6, "reg_lambda": 3},
    6: {"max_depth": 6, "eta": 0.04, "subsample": 0.8, "colsample_bynode": 0.2, "min_child_weight": 0.3},
}
# A history repeats each customer on many days, with many alike features, so its trees are held back more.
HISTORY_TREES = {
    depth: {
        "max_depth": depth,
        "eta": 0.05,
        "subsample": 0.7,
        "colsample_bytree": share,
        "min_child_weight": 10,
        "reg_lambda": 20,
        "max_bin": 64,
    }
    for depth, share in {2: 0.3, 4: 0.4, 6: 0.5}.items()
}
_COMPONENT_COUNTS = (1, 16)
_MOST_ROUNDS = 1500
# Settings are chosen on as many folds as give this many held-out rows.
_SEARCH_ROWS = 6_000
# The search takes longer steps, which rank the settings alike in a fraction of the rounds.
_PACE = 2
_FEWEST_TO_VALIDATE, _FEWEST_TO_HOLD_BACK = 5, 300


@dataclass(frozen=True)
class Examples:
    rows: Rows
    sizes: Sequence[int]
    hashes: Array
    # The position of each row's date among the labelled dates.
    period: Array
    # For rows worked out from a history, whose windows may overlap: the first period by which each one's has ended.
    ended_by: Array | None = None

    def __getitem__(self, chosen: Array) -> Examples:
        ended_by = None if self.ended_by is None else self.ended_by[chosen]
        return Examples(self.rows[chosen], self.sizes, self.hashes[chosen], self.period[chosen], ended_by)

    def split_in_time(self) -> tuple[Array, Array] | None:
        """Masks of the rows to train on, and of those in the last quarter of the dates, to validate on.

        No window of the first runs into the second. None if either would have too few leavers or stayers.
        """
        periods = np.unique(self.period)
        for count in range(max(1, len(periods) // 4), 0, -1):
            is_later = self.period >= periods[-count]
            is_earlier = ~is_later if self.ended_by is None else self.ended_by <= periods[-count]
            counts = [
                (side & (self.rows.y == label)).sum() for side in (is_later, is_earlier) for label in (True, False)
            ]
            if min(counts) >= _FEWEST_TO_VALIDATE:
                return is_earlier, is_later
        return None


@dataclass(frozen=True)
class Choice:
    """Settings that the search tries, with the rounds and held-out loss that it found for them."""

    depth: int
    components: int
    rounds: int = 0
    loss: float = 0


@dataclass(frozen=True)
class Fitted:
    model: ChurnModel
    choice: Choice
    # Which rows validated it, and what a model that had not seen them predicted.
    validated: Array
    validation: Predictions
    is_validated_later: bool
    spectra: Json


def fit(examples: Examples, method: str, threads: int) -> Fitted:
    """The calibrated model, with the settings chosen for it and its predictions on held-out rows."""
    rows, (earlier, later) = examples.rows, examples.split_in_time() or (None, None)
    held_out = [examples.hashes % FOLDS == fold for fold in range(FOLDS)] + [np.zeros(len(rows), dtype=bool)]
    # A fold that holds every leaver could not be left out.
    held_out = [held if 0 < rows.y[~held].sum() < (~held).sum() else held_out[-1] for held in held_out]
    is_history = examples.ended_by is not None and rows.y.sum() >= _FEWEST_TO_HOLD_BACK
    options: Mapping[int, Json] = HISTORY_TREES if is_history else _TREES
    trained_on = [~held for held in held_out]
    if earlier is not None and later is not None:
        trained_on, held_out = [*trained_on, earlier], [*held_out, later]
    components, spectra = components_of(rows, examples.sizes, method)

    def prepare(number: int, used: Components = components) -> Prepared:
        return Prepared.fit(rows[trained_on[number]], examples.sizes, method, used, with_ratios=not is_history)

    # Each holds a copy of its rows, so only those of the search are made ahead.
    prepared: dict[int, Prepared] = {}
    if method == "paper":
        choice = Choice(5, components.count, PAPER_ROUNDS)
    else:
        fold_count = min(FOLDS - 1, math.ceil(_SEARCH_ROWS * FOLDS / len(rows)))
        folds = [fold for fold in range(FOLDS) if held_out[fold].any()]
        searched = folds[:fold_count] if later is None else [len(held_out) - 1]
        prepared = dict(zip(searched, in_parallel(prepare, searched, threads), strict=True))
        choice = _search([(prepared[number], rows[held_out[number]]) for number in searched], options, threads)

    def fit_member(number: int) -> Member:
        own = prepared.pop(number, None) or prepare(number, components.leading(choice.components))
        own = own.with_components(choice.components)
        # The member fitted on all rows has more data than a fold's, so it gets more rounds.
        rounds = choice.rounds if method == "paper" or number != FOLDS else round(1.15 * choice.rounds)
        trees = Trees.fit(own.rows, PAPER_TREES if method == "paper" else options[choice.depth], rounds)
        return Member(own.columns, trees, own.additive)

    members = in_parallel(fit_member, range(len(trained_on)), threads)
    margins = np.empty((len(rows), 2))
    for fold in range(FOLDS):
        if (held := examples.hashes % FOLDS == fold).any():
            margins[held] = members[fold].margins(rows.x[held])
    blend = fit_blend(margins, rows.y, rows.weight, [1, 0] if method == "paper" else [0.7, 0.3], firmness=10)
    threshold = best_threshold(blended(margins, blend), rows.y, rows.weight)
    model = ChurnModel(examples.sizes, members[: FOLDS + 1], np.unique(examples.hashes), blend, threshold)
    if is_history:
        # Such trees cannot learn a customer by heart, so the one member that saw every row scores everyone.
        model = replace(model, members=[members[FOLDS]], trained_on=model.trained_on[:0])

    validated = np.ones(len(rows), dtype=bool) if later is None else later
    probability = blended(margins if later is None else members[-1].margins(rows.x[later]), blend)
    validation = Predictions(probability, probability >= threshold, rows.y[validated], rows.weight[validated])
    choice = replace(choice, components=members[FOLDS].columns.components.count)
    return Fitted(model, choice, validated, validation, later is not None, spectra)


def _search(splits: Sequence[tuple[Prepared, Rows]], options: Mapping[int, Json], threads: int) -> Choice:
    """The settings with the least held-out loss.

    The depth is chosen first, then the number of components, each with its best number of rounds.
    """

    def attempt(task: tuple[Choice, tuple[Prepared, Rows]]) -> tuple[int, float]:
        choice, (prepared, held_out) = task
        own = prepared.with_components(choice.components)
        parameters = options[choice.depth] | {"eta": _PACE * options[choice.depth]["eta"]}
        rounds, loss = best_rounds(
            own.rows, held_out.with_x(own.columns.transform(held_out.x)), parameters, _MOST_ROUNDS // _PACE
        )
        return _PACE * rounds, loss

    def tried(choices: Sequence[Choice]) -> list[Choice]:
        results = in_parallel(attempt, [(choice, split) for choice in choices for split in splits], threads)
        means = np.reshape(results, (len(choices), len(splits), 2)).mean(axis=1)
        return [
            replace(choice, rounds=round(rounds), loss=loss)
            for choice, (rounds, loss) in zip(choices, means, strict=True)
        ]

    available = min(prepared.columns.components.count for prepared, _ in splits)
    fewest, *more = sorted({min(count, available) for count in _COMPONENT_COUNTS})
    best = min(tried([Choice(depth, fewest) for depth in options]), key=lambda choice: choice.loss)
    # Extra components must earn their cost at scoring time by more than noise.
    others = [
        replace(choice, loss=choice.loss * 1.002) for choice in tried([Choice(best.depth, count) for count in more])
    ]
    return min([best, *others], key=lambda choice: choice.loss)
