"""Contributions put into words, in the user's own columns and values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from scoring.base.cells import shown
from scoring.engine.inputs import Input
from scoring.learning.arrays import Array, Json

_REASONS_EACH = 3


def reasons(
    values: Sequence[Sequence[Any]], x: Array, contributions: Array, artifact: Json
) -> tuple[list[str], list[str]]:
    """Each row's `reasons` and its `main_reason`, from its largest contributions."""
    inputs = [Input(**saved) for saved in artifact["inputs"]]
    worded, main_reasons = [], []
    for row in range(len(values)):
        strongest = np.argsort(-contributions[row], kind="stable")[:_REASONS_EACH]
        raising = [position for position in strongest if contributions[row, position] >= 0.005] or [strongest[0]]
        worded.append(
            "; ".join(
                f"{_fact(inputs[position].name, values[row][position])} ({contributions[row, position]:+.2f})"
                for position in raising
            )
        )
        first = raising[0]
        main_reasons.append(_group(inputs[first], values[row][first], x[row, first], artifact["medians"][first]))
    return worded, main_reasons


def _fact(name: str, value: object) -> str:
    return f"{name} is blank" if value is None else f"{name} = {shown(value)}"


def _group(input_: Input, value: object, number: float, median: float | None) -> str:
    """A reason worded so that many customers can share it: an amount is only high or low."""
    if value is None or median is None:
        return _fact(input_.name, value)
    words = ("long ago", "recent") if input_.type == "age" else ("high", "low")
    return f"{input_.name} is {words[0] if number > median else words[1]}"


def medians(x: Array, inputs: Sequence[Input]) -> list[float | None]:
    """Each input's median, which divides high from low; None for a category or an input with few values."""
    return [
        float(np.nanmedian(column)) if not input_.size and len(np.unique(column)) > 4 else None
        for column, input_ in zip(x.T, inputs, strict=True)
    ]
