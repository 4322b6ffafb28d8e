"""Choosing each customer's reasons from what the inputs added to their risk."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from scoring.churn.wording import Fact, Phrase, Wording
from scoring.engine import inputs
from scoring.engine.inputs import Input
from scoring.learning.arrays import Array, Json

_REASONS_EACH = 3
# In log-odds. A later reason must also have this share of the first's weight.
_LEAST_PUSH, _LEAST_SHARE = 0.005, 0.1


def reasons(
    values: Sequence[Sequence[Any]], x: Array, contributions: Array, artifact: Json
) -> tuple[list[str], list[str]]:
    """Each row's `reasons` and its `main_reason`. The inputs about one subject, such as logins, give one reason."""
    model_inputs = inputs.from_json(artifact["inputs"])
    wording = Wording([each.name for each in model_inputs])
    subjects = [wording.subject(each.name) for each in model_inputs]
    members = [np.flatnonzero([own == subject for own in subjects]) for subject in dict.fromkeys(subjects)]
    pushes = np.column_stack([contributions[:, own].sum(axis=1) for own in members])
    worded, main_reasons = [], []
    for row, push in enumerate(pushes):
        first, *others = np.argsort(-push, kind="stable")[:_REASONS_EACH]
        least, phrases = max(_LEAST_PUSH, _LEAST_SHARE * push[first]), list[Phrase]()
        quoted: set[float] = set()
        for subject in (first, *(each for each in others if push[each] >= least)):
            own = members[subject][np.argsort(-contributions[row, members[subject]], kind="stable")]
            facts = [
                Fact(
                    model_inputs[at],
                    values[row][at],
                    float(x[row, at]),
                    artifact["medians"][at],
                    contributions[row, at],
                )
                for at in own
            ]
            lead = wording.lead(facts)
            # One figure often has several names, as a price and a monthly value do.
            is_repeat = lead.is_amount and lead.number > 2 and lead.number in quoted
            if not phrases or (lead.is_notable and not is_repeat):
                phrases.append(wording.phrase(lead, facts))
                quoted.add(lead.number)
        worded.append("; ".join(dict.fromkeys(phrase.said for phrase in phrases)))
        main_reasons.append(phrases[0].group)
    return worded, main_reasons


def medians(x: Array, model_inputs: Sequence[Input]) -> list[float | None]:
    """Each input's median, which divides high from low; None for a category or an input with few values."""
    return [
        float(np.nanmedian(column)) if not input_.size and len(np.unique(column)) > 4 else None
        for column, input_ in zip(x.T, model_inputs, strict=True)
    ]
