"""`evaluate churn`: the default beside the paper's method and the usual baselines, on the same split."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import xgboost
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from scoring.base.progress import track
from scoring.base.table import Table
from scoring.churn import baselines, fitting
from scoring.churn.encoding import Standardised, fit_mipca
from scoring.churn.examples import TrainingSet
from scoring.churn.fitting import Examples
from scoring.churn.settings import ChurnContext
from scoring.learning.arrays import Array, Json
from scoring.learning.calibration import best_threshold
from scoring.learning.figures import Predictions, with_intervals

_FIGURES = ("roc_auc", "pr_auc", "f1", "recall", "accuracy", "brier", "lift")
_MOST_LEVELS = 50
_SHOWN_COMPONENTS = 20


def compare(context: ChurnContext, data: TrainingSet) -> list[Table]:
    """Tables of each method's figures on held-out rows, and of the components' contribution rates."""
    examples, threads = data.examples, context.threads
    later = examples.split_in_time()
    # One customer's rows on several days are alike, so they stay on one side.
    is_held = _two_in_five(examples.rows.y) if not examples.period.any() else examples.hashes % 5 >= 3
    train, test = (examples[side] for side in later or (~is_held, is_held))

    def own(method: str) -> tuple[Array, float]:
        model = fitting.fit(train, method, threads).model
        return model.probability(test.rows.x, test.hashes), model.threshold

    def boosted(**parameters: Any) -> Any:
        return xgboost.XGBClassifier(n_jobs=threads, random_state=0, **parameters)

    def simple(positions: Sequence[int]) -> tuple[Array, float]:
        fitted = baselines.on_logarithms(train.rows, positions, train.rows.x)
        threshold = best_threshold(fitted, train.rows.y, train.rows.weight)
        return baselines.on_logarithms(train.rows, positions, test.rows.x), threshold

    # Edited SQL is traced to its tables as far as it keeps the automatic features' names.
    origins = (context.job.automatic or context.job.kind.automatic_features(context)).origins
    names = [each.name for each in data.inputs]
    rules = baselines.simple_rules(train, names, origins, context.settings.horizon_days)
    paper_trees = {"n_estimators": fitting.PAPER_ROUNDS, **fitting.PAPER_TREES}
    methods: dict[str, Callable[[], tuple[Array, float]]] = {
        "default": lambda: own("default"),
        "raw (no components)": lambda: own("raw"),
        "paper (MIPCA, XGBoost)": lambda: own("paper"),
        "PCA, XGBoost": lambda: _baseline(make_pipeline(PCA(0.9), boosted(**paper_trees)), train, test),
        "plain XGBoost": lambda: _baseline(boosted(), train, test),
        "random forest": lambda: _baseline(
            RandomForestClassifier(200, min_samples_leaf=2, n_jobs=threads, random_state=0), train, test
        ),
        "logistic regression": lambda: _baseline(LogisticRegression(max_iter=2000), train, test),
        **{name: partial(simple, positions) for name, positions in rules.items()},
    }
    rows = []
    for name in track(list(methods), "Comparing methods"):
        probability, threshold = methods[name]()
        predictions = Predictions(probability, probability >= threshold, test.rows.y, np.ones(len(probability)))
        rows.append({"method": name, **with_intervals(predictions, _FIGURES, test.hashes)})
    split = "the later dates" if later is not None else "40% of customers"
    note = (
        f"Trained on {len(train.rows):,} rows and tested on {split}: {len(test.rows):,} rows with "
        f"{test.rows.y.sum():,} leavers. "
        "Thresholds are tuned on training rows. In brackets, 95% bootstrap intervals. Lift is that of the top decile."
    )
    gains = baselines.table_gains(train, test, names, origins, threads)
    return [
        Table.of(rows, "Churn methods", note),
        *([gains] if gains.rows else []),
        contribution_rates(fit_mipca(train.rows.x, train.sizes, _MOST_LEVELS, scales_all=False)[1]),
    ]


def _two_in_five(y: Array) -> Array:
    """A mask that picks two in every five rows of each class."""
    return np.asarray(np.where(y, np.cumsum(y), np.cumsum(~y)) % 5 >= 3)


def _baseline(estimator: Any, train: Examples, test: Examples) -> tuple[Array, float]:
    """The estimator's probabilities for the test rows, and a threshold tuned on training rows."""
    standardised, y = Standardised(train.rows.x, train.sizes, _MOST_LEVELS, scales_all=False), train.rows.y
    x, held = standardised.transform(train.rows.x), _two_in_five(y)
    threshold = best_threshold(
        estimator.fit(x[~held], y[~held]).predict_proba(x[held])[:, 1], y[held], train.rows.weight[held]
    )
    return estimator.fit(x, y).predict_proba(standardised.transform(test.rows.x))[:, 1], threshold


def cumulative(eigenvalues: Sequence[float]) -> Array:
    """The running share of the eigenvalues' total."""
    return np.asarray(np.cumsum(eigenvalues) / max(sum(eigenvalues), 1e-12))


def contribution_rates(spectra: Json) -> Table:
    """A table of the leading eigenvalues and their cumulative shares, for PCA and MIPCA."""
    shares = {name: cumulative(spectra[name]) for name in ("pca", "mipca")}
    rows = [
        {"component": number + 1}
        | {
            f"{name}_{what}": float(values[name][number])
            for name in shares
            for what, values in (("eigenvalue", spectra), ("cumulative", shares))
        }
        for number in range(min(_SHOWN_COMPONENTS, len(spectra["pca"])))
    ]
    needed = {name: int(np.searchsorted(share, 0.9)) + 1 for name, share in shares.items()}
    return Table.of(
        rows, "Contribution rates", f"To reach 90%, PCA needs {needed['pca']} components and MIPCA {needed['mipca']}."
    )
