"""Checks of tonight's inputs against those that a classifier was trained on, and those of the last run.

An input fails when it is far from both, so a change that was accepted once, or came slowly, does not.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np

from scoring.base.errors import listed
from scoring.engine import inputs
from scoring.engine.findings import Check
from scoring.engine.inputs import Input
from scoring.engine.kind import JobContext
from scoring.learning import drift
from scoring.learning.arrays import Array, Json
from scoring.store import runs
from scoring.store.runs import Metric

DRIFT_LIMIT = 0.25
# An input matters from this share of the model's importance.
_IMPORTANT = 0.03
# Pounds for kilograms is the smallest change of unit that is told from a real change.
_UNIT_FACTOR = 2
_CHANCE = math.log(1e-6)
_FEWEST_VALUES = 30
_FIX = "Check the export, and load it again with --replace."
# How an input may move in a healthy feed: not at all, up by the same steps for everyone, only up, or in any way.
Movement = Literal["steady", "counts", "grows", "free"]


@dataclass(frozen=True)
class _Tonight:
    """One input: its values in this run, and its figures in this run, in training and in the last run."""

    is_important: bool
    values: Array
    figures: dict[str, float]
    trained: Mapping[str, float]
    last: Mapping[str, float]

    def usual(self, figure: str) -> list[float]:
        return [each[figure] for each in (self.trained, self.last) if figure in each]

    @property
    def filled(self) -> int:
        return int((~np.isnan(self.values)).sum())


def check_inputs(
    context: JobContext[Any], artifact: Json, sample: Array, movement: Callable[[Input], Movement]
) -> tuple[list[Check], list[Metric]]:
    """The checks of the inputs, and the metrics behind them. `movement` is asked only about an input that has moved."""
    references, importance = artifact["reference"], artifact["importance"]
    counts = drift.histograms(sample, [reference["edges"] for reference in references]).tolist()
    shifts = [
        drift.stability_index(reference["counts"], now) for reference, now in zip(references, counts, strict=True)
    ]
    previous = cache(lambda figure: runs.previous_metrics(context.warehouse, context.job.name, context.as_of, figure))
    found: dict[str, list[str]] = {name: [] for name in ("blank_inputs", "constant_inputs", "input_units", "drift")}
    metrics = [Metric("score_drift", shifts[-1])]
    for position, each in enumerate(inputs.from_json(artifact["inputs"])):
        values, reference = sample[:, position], references[position]
        is_important = importance[each.name] >= min(_IMPORTANT, max(importance.values()))
        figures = {"blank_share": drift.blank_share(counts[position])} | (summary(each, values) if is_important else {})
        trained = {**reference, "blank_share": drift.blank_share(reference["counts"])}
        last = {figure: previous(figure)[each.name] for figure in figures if each.name in previous(figure)}
        tonight = _Tonight(is_important, values, figures, trained, last)
        metrics += [
            Metric(figure, value, each.name) for figure, value in {"drift": shifts[position], **figures}.items()
        ]

        has_drifted = is_important and reference.get("mode_share", 0) < 1 and _has_drifted(reference, counts[position])
        # A wave of newcomers leaves changes and ages blank.
        is_mostly_blank = figures["blank_share"] > 0.5
        faults = {
            "blank_inputs": (_turned_blank(tonight), ("steady", "grows", *(["counts"] if is_mostly_blank else []))),
            "constant_inputs": (_turned_constant(tonight) or _turned_unknown(tonight), ("steady", "grows", "counts")),
            "input_units": (_changed_unit(tonight), ("steady", "grows")),
            "drift": (f"{shifts[position]:.2f}" if has_drifted else None, ("steady",)),
        }
        moves = movement(each) if any(fault for fault, _ in faults.values()) else "steady"
        for check, (fault, applies_to) in faults.items():
            if fault and moves in applies_to:
                found[check].append(f"'{each.name}' ({fault})")
    if _has_drifted(references[-1], counts[-1]) and not artifact.get("is_at_chance"):
        found["drift"].append(f"the score ({shifts[-1]:.2f})")
    wording = {
        "blank_inputs": "turned blank",
        "constant_inputs": "lost the values that the model learnt from",
        "input_units": "changed in size as if in another unit",
        "drift": "shifted since training, by stability index",
    }
    checks = [
        Check(
            name,
            not found[name],
            f"Inputs have {what}: {listed(found[name], most=20)}." if found[name] else f"No input has {what}.",
            _FIX,
            is_warning=name == "drift",
        )
        for name, what in wording.items()
    ]
    return checks, metrics


def summary(input_: Input, values: Array) -> dict[str, float]:
    """The figures by which a broken input is told."""
    figures = drift.summary(values)
    if input_.type != "number":
        figures.pop("typical_size", None)
    if input_.size and figures:
        figures["unknown_share"] = float((values[~np.isnan(values)] == input_.size - 1).mean())
    return figures


def _has_drifted(reference: Json, counts: list[int]) -> bool:
    before = reference["counts"]
    # Fewer blanks, as in a month without newcomers, are no fault.
    if drift.blank_share(counts) < drift.blank_share(before):
        before, counts = before[:-1], counts[:-1]
    return drift.stability_index(before, counts) > DRIFT_LIMIT + drift.chance_index(before, counts)


def _is_beyond_chance(share: float, usual: float, count: int) -> bool:
    """Whether so high a share of so many rows could hardly come from the usual share, by Chernoff's bound."""
    usual = max(usual, 1 / _FEWEST_VALUES)
    divergence = sum(own * math.log(own / other) for own, other in ((share, usual), (1 - share, 1 - usual)) if own > 0)
    return share > usual and -count * divergence < _CHANCE


def _turned_blank(tonight: _Tonight) -> str | None:
    share, usual = tonight.figures["blank_share"], max(tonight.usual("blank_share"))
    matters = share > 0.5 or tonight.is_important
    if matters and share - usual > 0.25 and _is_beyond_chance(share, usual, len(tonight.values)):
        return f"{share:.0%}, from {tonight.trained['blank_share']:.0%} in training"
    return None


def _turned_constant(tonight: _Tonight) -> str | None:
    """How an input has come to have one value on far more rows, or on all, if it has."""
    if "mode_share" not in tonight.figures or not tonight.usual("mode_share"):
        return None
    share, usual = tonight.figures["mode_share"], max(tonight.usual("mode_share"))
    # A rare flag turns constant by losing its few other values.
    has_turned = usual < 1 and (share - usual > (0.2 if usual < 0.2 else 0.35) or 1 - share < 0.1 * (1 - usual))
    if has_turned and _is_beyond_chance(share, usual, tonight.filled):
        return f"one value on {share:.0%} of rows, from {usual:.0%}"
    return None


def _turned_unknown(tonight: _Tonight) -> str | None:
    """How many of a category's values are new to the model, if they are many, as when a plan is renamed."""
    if "unknown_share" not in tonight.figures or not tonight.usual("unknown_share"):
        return None
    share, usual = tonight.figures["unknown_share"], max(tonight.usual("unknown_share"))
    if share - usual > 0.25 and _is_beyond_chance(share, usual, tonight.filled):
        return f"values unknown to it on {share:.0%} of rows"
    return None


def _changed_unit(tonight: _Tonight) -> str | None:
    size, usual = tonight.figures.get("typical_size"), tonight.usual("typical_size")
    if not size or not usual or max(tonight.usual("mode_share")) == 1:
        return None
    logs = np.log(np.abs(tonight.values[np.isfinite(tonight.values) & (tonight.values != 0)]))
    # The median of a wide spread is unsteady in a small sample.
    allowed = math.log(_UNIT_FACTOR) + 5 * float(logs.std()) / math.sqrt(len(logs))
    # Between two common values, such as two prices, the median jumps when their shares hardly move.
    low, high = np.quantile(logs, [0.4, 0.6]) + np.array([-1e-3, 1e-3])
    if any(low <= math.log(other) <= high for other in usual):
        return None
    if min(abs(math.log(size / other)) for other in usual) > allowed:
        return f"typically {size:.4g}, from {usual[-1]:.4g}"
    return None
