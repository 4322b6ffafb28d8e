"""The ages that a label such as '65', '1-4 years', '85+' or 'Y_LT1' stands for."""

import math
import re
import unicodedata
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

OLDEST_AGE = 120
_UNDER = re.compile(r"<(?!=)|under|less|below|younger than|\blt|不满|未满")
_UP_TO = re.compile(r"<=|≤|\ble\d|(and|or) (under|less|below|younger)|up to|以下")
_ABOVE = re.compile(r">(?!=)|\bgt|^(over|above|older than|more than)")
_AND_ABOVE = re.compile(r"\+|>=|≥|\bge|over|above|older|more|plus|\bup\b|以上|\d\s*[-–]$")
# Not years of age, or not ages at all.
_OTHER_UNIT = re.compile(r"day|week|month")


class Span(NamedTuple):
    """Ages from `start` up to the birthday `end`, which is infinite for an open group."""

    start: int
    end: float

    def holds(self, other: Span) -> bool:
        return self.start <= other.start and other.end <= self.end


def span_of(label: str) -> Span | None:
    """The ages that a label names by itself. None for a word, such as 'Total' or 'Not stated'."""
    text = re.sub(r"(?<=\d)\.0+\b", "", unicodedata.normalize("NFKC", label).casefold().replace("_", " ")).strip()
    numbers = [int(digits) for digits in re.findall(r"\d+", text)]
    if _OTHER_UNIT.search(text) or not numbers or numbers[0] > OLDEST_AGE + 10:
        return None
    if len(numbers) == 2 and numbers[0] <= numbers[1]:
        # An interval such as [0, 5) leaves out its end, and a group that runs past any life is open.
        end = numbers[1] + (not re.search(r"^\[.*\)$|<", text))
        return Span(numbers[0], math.inf if end > OLDEST_AGE else max(end, numbers[0] + 1))
    if len(numbers) > 1:
        return None
    (age,) = numbers
    readings = (
        (_UP_TO, Span(0, age + 1)),
        (_UNDER, Span(0, max(age, 1))),
        (_ABOVE, Span(age + 1, math.inf)),
        (_AND_ABOVE, Span(age, math.inf)),
    )
    return next((span for pattern, span in readings if pattern.search(text)), Span(age, age + 1))


def spans_of(labels: Iterable[str]) -> dict[str, Span]:
    """The ages of each of one table's labels that names some, read in the light of the others."""
    labels = list(labels)
    spans = {label: span for label in labels if (span := span_of(label))}
    starts = sorted({span.start for span in spans.values()})
    is_bare = all(span.end - span.start in (1, math.inf) for span in spans.values())
    if is_bare and len(starts) > 2 and sum(after - start > 1 for start, after in pairwise(starts)) > len(starts) / 2:
        # An abridged table names each group by its first age: 0, 1, 5, 10 and so on.
        ends = dict(pairwise([*starts, math.inf if starts[-1] >= 80 else 2 * starts[-1] - starts[-2]]))
        spans = {label: Span(start, max(end, ends[start])) for label, (start, end) in spans.items()}
    # Eurostat's Y_OPEN follows the last age that a country gives.
    last = max((span.end for span in spans.values() if span.end < math.inf), default=None)
    return spans | {label: Span(int(last), math.inf) for label in labels if last and "open" in label.casefold()}


def usual_rate(age: float) -> float:
    """Roughly the deaths per person in a year from all causes. It tells units and causes apart, and is no forecast."""
    return 0.01 if age < 1 else min(0.0003 + 0.00003 * math.exp(0.095 * age), 0.7)
