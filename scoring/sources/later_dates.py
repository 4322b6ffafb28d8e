"""Dates that were filled in after their row was made, such as `paid_on`, and the columns that restate them.

An export shows them as of its own day, so `known.*` keeps them blank until they have passed.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date

from scoring.base.errors import listed
from scoring.base.sqltext import Relation, literal, name
from scoring.ingest import headers
from scoring.sources.staging import StagedLoad
from scoring.store.column_types import DATE_TYPES
from scoring.store.loads import Load

# Words in the name of a date that is set in advance.
PLANNED_DATE = r"due|expir\w*|renew\w*|next|until|ends?|deadline|scheduled|planned|\w*到期\w*"
_SAMPLE_ROWS = 50_000
_MOST_STATES = 12
# Dates outside these are placeholders for 'not yet'.
FIRST_REAL, LAST_REAL = date(1970, 1, 3), date(2098, 12, 31)
_FEWEST_CHANGES = 500
# A pattern counts when chance would give it this seldom.
_CHANCE = math.log(1e-6)
STATE_WORDS = {"status", "state", "stage", "outcome", "result", "resolution", "状态"}
# How many rows have each value of a column.
Counts = Counter[str | None]


def planned(loads: Sequence[Load]) -> set[str]:
    """The columns that any of these loads marked as known in advance."""
    return {column for load in loads for column in load.mapping.get("planned", ())}


def recorded(loads: Sequence[Load]) -> dict[str, set[str]]:
    """Each later date that these loads found, with the columns that restate it."""
    found: dict[str, set[str]] = {}
    exempt = planned(loads)
    for load in loads:
        for column, restating in load.mapping.get("later_dates", {}).items():
            if column not in exempt:
                found.setdefault(column, set()).update(restating)
    return found


def hidden(columns: Mapping[str, str], loads: Sequence[Load], as_of: date) -> dict[str, str]:
    """The columns' SQL, with each later date and whatever restates it blank until that date has passed."""
    dates: dict[str, list[str]] = {}
    for later, restating in recorded(loads).items():
        for column in (later, *sorted(restating)):
            dates.setdefault(column, []).append(f"try_cast({columns[later]} as date)")
    # A status may restate several dates, such as paid or voided. The latest that is filled in decides.
    return {
        column: f"case when greatest({', '.join(dates[column])}) < {literal(as_of)} then {value} end"
        if column in dates
        else value
        for column, value in columns.items()
    }


def find(staged: StagedLoad, rows: Relation, time_column: str | None) -> dict[str, dict[str, list[str]]]:
    """What a load records about its later dates, judged from its rows as stored."""
    warehouse, earlier = staged.warehouse, staged.loads.active(staged.kind)
    exempt = {*planned(earlier), *staged.learnt.get("planned", ())}
    dates = [column for column, type_ in staged.own_types.items() if type_ in DATE_TYPES and column not in exempt]
    if not dates:
        return {}
    others = [column for column, type_ in staged.own_types.items() if type_ not in (*DATE_TYPES, "blank")]
    step = warehouse.count(rows) // _SAMPLE_ROWS + 1
    sample = warehouse.temp_table("sample of rows", f"from {rows} as rows where hash(rows) % {step} = 0")
    made_on = f"{name(time_column)}::date" if time_column else literal(date.min)
    later = [
        column for column in dates if warehouse.count(f"{sample} where try_cast({name(column)} as date) > {made_on}")
    ]
    said = recorded(earlier)
    # A night's few changes do not overrule what the whole table showed.
    judged = [
        column
        for column in later
        if not (staged.is_increment and column in said and warehouse.count(sample) < _FEWEST_CHANGES)
    ]
    found = {
        column: _restating(staged, sample, column, made_on, others) if column in judged else [] for column in dates
    }
    # A status is as of the export even where the rows cannot show which date it follows, as when all are paid.
    follows = [column for column in later if time_column and not headers.has_word(column, PLANNED_DATE)]
    for status in (column for column in others if STATE_WORDS.intersection(headers.words(column))):
        if not any(status in restating for restating in found.values()):
            for column in follows:
                found[column].append(status)
    for column in later:
        if set(found[column]) - said.get(column, set()) or (column not in said and time_column):
            also = f", and so {'is' if len(found[column]) == 1 else 'are'} {listed(map(repr, found[column]))}"
            staged.notes.append(
                f"'{column}' is blank in known.{staged.kind} until it has passed{also if found[column] else ''}. "
                f"If it is known in advance, load with --planned {literal(column)}."
            )
    return {"later_dates": found}


def _restating(staged: StagedLoad, sample: Relation, later: str, made_on: str, others: Sequence[str]) -> list[str]:
    """The columns that tell whether a date is filled in, or count the days until it."""
    warehouse, day = staged.warehouse, f"try_cast({name(later)} as date)"
    has_come = f"coalesce({day} between {literal(FIRST_REAL)} and {literal(LAST_REAL)}, false)"
    if not warehouse.count(f"{sample} where not {has_come}"):
        # A date that every row has, such as `updated_at`, starts as the row's own.
        has_come = f"{day} > {made_on}"
    counts: dict[str, tuple[Counts, Counts]] = {column: (Counter(), Counter()) for column in others}
    values = ", ".join(f"{name(column)}::varchar" for column in others)
    for column, value, is_filled, count in warehouse.rows(f"""
        select *, count(*) from (
            select unnest({literal(others)}::varchar[]), unnest([{values}]::varchar[]), {has_come} from {sample}
        ) group by all"""):
        counts[column][is_filled][value] = count

    def is_duration(column: str) -> bool:
        pair = f"try_cast({name(column)} as double), {day} - {made_on}"
        fit = warehouse.value(f"select corr({pair}) from {sample} where {has_come} having count({name(column)}) >= 10")
        return bool(fit and abs(fit) > 0.98)

    return [
        column
        for column, (blank, filled) in counts.items()
        if restates(column, later, blank, filled) or (staged.own_types[column] == "number" and is_duration(column))
    ]


def restates(column: str, later: str, blank: Counts, filled: Counts) -> bool:
    """Whether a column gives away if a date is filled in, from its values beside blank and filled dates."""
    if not blank or not filled:
        return False
    total = blank.total() + filled.total()
    # A few rows may disagree, as when an invoice is paid in part.
    is_apart = (blank & filled).total() <= 0.1 * min(blank.total(), filled.total())
    is_state = len(blank | filled) <= _MOST_STATES or min(len(blank), len(filled)) == 1
    if is_apart and is_state:
        chance = sum((side.total() - len(side)) * math.log(side.total() / total) for side in (blank, filled))
        if chance < _CHANCE or _is_named_alike(column, later):
            return True
    # Filled in along with the date, though not always, as a rating is when a ticket closes.
    given = filled.total() - filled[None]
    is_only_beside = set(blank) == {None} and given > 0
    return is_only_beside and (given * math.log(filled.total() / total) < _CHANCE or _is_named_alike(column, later))


def _is_named_alike(column: str, later: str) -> bool:
    """Whether the name says what too few rows cannot: it is a status, or `is_paid` beside `paid_on`."""
    own, dated = headers.words(column), set(headers.words(later)) - {"date", "time", "timestamp"}
    stems = {word[:4] for word in dated if len(word) >= 4}
    return any(word in STATE_WORDS or word[:4] in stems for word in own)
