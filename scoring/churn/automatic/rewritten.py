"""Finding what in a related table is as of its export, and so would tell a past day its future."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from scoring.base.sqltext import Relation, literal, name
from scoring.churn.automatic.related import Related
from scoring.churn.cohorts.cohort import Cohort
from scoring.ingest import headers
from scoring.sources import hindsight
from scoring.sources.later_dates import STATE_WORDS

# Stands for the whole table among its columns.
ROWS = " rows"
_SLICE_ROWS, _SETTLING_DAYS, _MOST_STATES = 200, 60, 12
_FEWEST_LEAVERS, _SHORT_STAY_DAYS = 20, 35


def find(
    latest: Cohort, table: Related, sample: Relation, varying: Sequence[str], masks: Mapping[str, Collection[str]]
) -> dict[str, str]:
    """The columns that must not be used, each with the reason.

    `sample` has all the rows of some customers up to the end of the data. `masks` are the table's later dates, each
    with the columns that are blank whenever it is.
    """
    warehouse = latest.warehouse
    step = warehouse.value(f'select max(" step") from {sample}') or 1
    lifetimes = warehouse.temp_table("lifetimes", f"from {latest.lifetimes()} where hash(customer_id) % {step} = 0")
    # A list's time may itself be when the row was last changed.
    is_dated_list = table.time and not table.first_day
    columns = [*table.facts, *([str(table.time)] if is_dated_list else [])]
    values = "".join(f", max({name(column)}) as {name(column)}" for column in columns)
    # In a log, whether a customer has any row is honest, and no column's doing.
    customers = f"""(
        from {lifetimes} {"" if table.first_day else "left"} join (select customer_id{values} from {sample} group by 1)
        using (customer_id))"""
    found = hindsight.find(warehouse, customers, columns, planned=columns[len(table.facts) :])
    if is_dated_list and table.time in found:
        return {ROWS: f"its rows are dated by '{table.time}', and {found[str(table.time)]}"}
    if table.first_day and _lacks_leavers(latest, table, sample, lifetimes):
        return {ROWS: "it has next to no rows of those who have left, so it seems to keep only today's customers"}
    masked = {column for later, restating in masks.items() for column in (later, *restating)}
    settling = {column: _why_settling(latest, table, sample, column) for column in varying if column not in masked}
    return found | {column: why for column, why in settling.items() if why}


def _lacks_leavers(latest: Cohort, table: Related, sample: Relation, lifetimes: Relation) -> bool:
    """Whether leavers have hardly a row from the time before they left, where those who stayed have."""
    ((count, leavers, stayers),) = latest.warehouse.rows(f"""
        select count(*) filter (" left"), avg(has_rows) filter (" left"), avg(has_rows) filter (not " left") from (
            select " left", (customer_id in (select customer_id from {sample}))::integer as has_rows from {lifetimes}
            where " end" - greatest(" start", {literal(table.first_day)}) > {_SHORT_STAY_DAYS})""")
    return bool(count * (stayers or 0) >= _FEWEST_LEAVERS and leavers < 0.15 * stayers)


def _why_settling(latest: Cohort, table: Related, sample: Relation, column: str) -> str | None:
    """The reason to think that a column is filled in after its row is made, as an invoice's status is.

    Such a column looks different on the newest rows than on any as many from earlier.
    """
    is_number = table.types[column] == "DOUBLE"
    if not is_number and {"status", "状态"}.intersection(headers.words(column)):
        # A rare change, such as a refund when a customer leaves, would not show.
        return "it is a status, with no date on which it changed"
    state = f"({name(column)} = 0)::varchar" if is_number else f"{name(column)}::varchar"
    states = f"(select {name(str(table.time))}::date as day, coalesce({state}, '') as state from {sample})"
    counts = latest.warehouse.frame(f"""
        select day, state, count(*) as count from {states}
        where state in (select state from {states} group by 1 order by count(*) desc, 1 limit {_MOST_STATES})
        group by all""").pivot_table("count", "day", "state", fill_value=0)[::-1]
    if counts.to_numpy().sum() < latest.warehouse.count(sample) / 2:
        return None
    size = max(_SLICE_ROWS, counts.to_numpy().sum() // 200)
    slices = counts.groupby((counts.sum(axis=1).cumsum().shift(fill_value=0) // size).to_numpy())
    totals = slices.sum()
    is_settled = slices.apply(lambda days: (counts.index[0] - days.index[0]).days > _SETTLING_DAYS)
    earlier = totals[is_settled & (totals.sum(axis=1) >= size / 2)].to_numpy()
    if len(earlier) < 4:
        is_state = STATE_WORDS.intersection(headers.words(column))
        return "it is named like a state that changes, and there are too few rows to tell" if is_state else None
    newest, shares = totals.to_numpy()[0], earlier / earlier.sum(axis=1, keepdims=True)
    share, usual = newest / newest.sum(), shares.mean(axis=0)
    noise = np.sqrt(np.maximum(usual, 1 / newest.sum()) / newest.sum())
    is_commoner = (share > 1.5 * shares.max(axis=0) + noise) & (share > 2 * usual + 3 * noise)
    is_rarer = (share < shares.min(axis=0)) & (share < usual / 3 - noise) & (usual > 3.5 * noise)
    return (
        "it is different on the newest rows, so it is set after a row is made"
        if (is_commoner | is_rarer).any()
        else None
    )
