"""Which snapshots have outcomes to learn from, worked out from the loads alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from scoring.base.calendar import DAY, Horizon, month_number
from scoring.sources.snapshots import snapshot_size
from scoring.store.loads import Load, Loads, ids

_MOST_DATES = 12


@dataclass(frozen=True)
class Window:
    """A snapshot, and the time after it in which it is known who left."""

    start: date
    end: date
    # True when outcome files list every leaver in it, so that whoever is not listed stayed.
    is_covered: bool
    load_ids: list[int]


def ended_windows(loads: Loads, as_of: date, horizon: Horizon) -> dict[date, Window]:
    """The windows whose outcomes are known on the as-of day, by snapshot date."""
    snapshots = loads.by_date("customers", as_of)
    extracts = labelled_extracts(loads, as_of)
    covered = _coverage(loads.active("outcomes"))
    windows = {}
    for start, own in snapshots.items():
        end = horizon.after(start)
        is_panel = any(load.label_means == "leaves-next" for load in own)
        is_covered = any(first <= start + DAY and end <= last for first, last in covered)
        # Monthly extracts are seldom taken exactly a month apart.
        slack = (end - start).days // 10
        near = (end + sign * offset * DAY for offset in range(slack + 1) for sign in (-1, 1))
        sequel = next((day for day in near if day in extracts), None)
        if (is_panel or is_covered) and end <= as_of:
            sources = loads.touching("outcomes", start + DAY, end)
            windows[start] = Window(start, end, is_covered, ids([*own, *sources]))
        elif sequel and not is_panel:
            windows[start] = Window(start, sequel, False, ids([*own, *extracts[sequel]]))
    return windows


def training_windows(loads: Loads, as_of: date, horizon: Horizon) -> list[Window]:
    """The newest windows that do not overlap, oldest first, so that no leaver counts twice."""
    chosen: list[Window] = []
    partial = _partial_snapshots(loads, as_of)
    for window in reversed(ended_windows(loads, as_of, horizon).values()):
        if window.start not in partial and len(chosen) < _MOST_DATES and (not chosen or window.end <= chosen[0].start):
            chosen.insert(0, window)
    return chosen


def _partial_snapshots(loads: Loads, as_of: date) -> set[date]:
    """The snapshots with under half the rows of those before and after, which are no fair sample to learn from."""
    sizes = {day: snapshot_size(own) for day, own in loads.by_date("customers", as_of).items()}
    days = list(sizes)
    return {
        day
        for before, day, after in zip(days, days[1:], days[2:], strict=False)
        if sizes[day] < min(sizes[before], sizes[after]) / 2
    }


def outcomes_through(loads: Loads, snapshot: date, as_of: date) -> date:
    """The day up to which outcome files list every leaver since a snapshot; its own date if they list none."""
    ends = (last for first, last in _coverage(loads.active("outcomes")) if first <= snapshot + DAY)
    return max(snapshot, min(max(ends, default=snapshot), as_of))


def labelled_extracts(loads: Loads, as_of: date) -> dict[date, list[Load]]:
    """The loads of each snapshot whose label says who had already left, by date."""
    snapshots = loads.by_date("customers", as_of)
    return {day: own for day, own in snapshots.items() if any(load.label_means == "left" for load in own)}


def training_extracts(loads: Loads, as_of: date) -> dict[date, list[Load]]:
    """The newest of the labelled extracts, as many as training uses."""
    return dict(list(labelled_extracts(loads, as_of).items())[-_MOST_DATES:])


def _coverage(files: Sequence[Load]) -> list[tuple[date, date]]:
    """The spans of days that outcome files cover, each as its first and last day.

    Files for the same or consecutive months also cover the days between them.
    """
    spans: list[tuple[date, date]] = []
    for first, last in sorted((file.data_from, file.data_through) for file in files):
        if spans and month_number(first) <= month_number(spans[-1][1]) + 1:
            spans[-1] = (spans[-1][0], max(last, spans[-1][1]))
        else:
            spans.append((first, last))
    return spans
