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
_CLEAR_CORRELATION = 0.2


def reasons(
    values: Sequence[Sequence[Any]], x: Array, contributions: Array, artifact: Json
) -> tuple[list[str], list[str]]:
    """Each row's `reasons` and its `main_reason`. The inputs about one subject, such as logins, give one reason."""
    model_inputs = inputs.from_json(artifact["inputs"])
    wording = Wording([each.name for each in model_inputs])
    members, pushes = _by_subject(wording, contributions)
    middles, ways = artifact["medians"], artifact.get("directions") or [0] * len(model_inputs)
    worded, main_reasons = [], []
    for row, push in enumerate(pushes):
        first, *others = np.argsort(-push, kind="stable")[:_REASONS_EACH]
        least, phrases = max(_LEAST_PUSH, _LEAST_SHARE * push[first]), list[Phrase]()
        quoted: set[float] = set()
        for subject in (first, *(each for each in others if push[each] >= least)):
            own = members[subject][np.argsort(-contributions[row, members[subject]], kind="stable")]
            facts = [
                Fact(
                    model_inputs[at], values[row][at], float(x[row, at]), middles[at], contributions[row, at], ways[at]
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


def _by_subject(wording: Wording, contributions: Array) -> tuple[list[Array], Array]:
    """The positions of each subject's inputs, and a column of what they add together."""
    subjects = wording.subjects()
    members = [np.flatnonzero([own == subject for own in subjects]) for subject in dict.fromkeys(subjects)]
    return members, np.column_stack([contributions[:, own].sum(axis=1) for own in members])


def medians(x: Array, model_inputs: Sequence[Input]) -> list[float | None]:
    """Each input's median, which divides high from low; None for a category or an input with few values."""
    return [
        float(np.nanmedian(column)) if not input_.size and len(np.unique(column)) > 4 else None
        for column, input_ in zip(x.T, model_inputs, strict=True)
    ]


def directions(x: Array, contributions: Array, model_inputs: Sequence[Input]) -> list[int]:
    """For each input, 1 if higher values go with more risk from its subject, -1 if lower ones do, else 0.

    Its own contribution would not do: among many alike inputs, one may only correct the others.
    """
    members, pushes = _by_subject(Wording([each.name for each in model_inputs]), contributions)
    found = {at: _direction(x[:, at], push) for own, push in zip(members, pushes.T, strict=True) for at in own}
    return [found[at] for at in range(len(model_inputs))]


def _direction(values: Array, push: Array) -> int:
    known = ~np.isnan(values)
    ranks = np.unique(values[known], return_inverse=True)[1]
    varies = known.any() and ranks.std() > 0 and push[known].std() > 0
    fit = np.corrcoef(ranks, push[known])[0, 1] if varies else 0
    return int(np.sign(fit)) if abs(fit) > _CLEAR_CORRELATION else 0
