"""What is known at the start of a day: the queries behind `known.*`.

Each takes the active loads, cuts them by the data's own dates, and lets the later load win.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from scoring.calendar import DAY, Horizon, start_of
from scoring.sqltext import is_in, literal, name
from scoring.store.column_types import SQL_TYPES, converted
from scoring.store.loads import Load, Loads, ids, own_columns
from scoring.store.warehouse import Warehouse

EVENT_KEY = "user_id, item_id, behavior, event_at"
EVENT_COLUMNS = "user_id, item_id, category_id, behavior, event_at"


@dataclass(frozen=True)
class Moment:
    as_of: date
    zone: str
    # How long after its row's date a panel's label is known.
    horizon: Horizon
    outcomes_since: date = date.min


def query(warehouse: Warehouse, source: str, loads: Loads, moment: Moment) -> str:
    match source:
        case "customers":
            return customers(warehouse, loads, moment.as_of)
        case "outcomes":
            return outcomes(warehouse, loads, moment)
        case "events":
            return events(warehouse, loads, moment.as_of, moment.zone)
    return mortality(warehouse, loads, moment.as_of)


def _raw(warehouse: Warehouse, table: str) -> str:
    return f"{name(warehouse.catalog)}.raw.{table}"


def _own_columns(warehouse: Warehouse, table: str, loads: Sequence[Load]) -> str:
    stored = warehouse.types(_raw(warehouse, table))
    return "".join(
        f", {converted(name(column), stored[column], SQL_TYPES[type_])} as {name(column)}"
        for column, type_ in own_columns(loads).items()
    )


def _dated_rows(source: str, parts: Mapping[date, Sequence[Load]], date_column: str, key: str) -> str:
    """The rows of those loads on those dates. Only a date that has several loads pays for choosing among them."""
    dates_by_loads = defaultdict(list)
    for day, loads in parts.items():
        dates_by_loads[tuple(ids(loads))].append(day)
    date_counts = {load.load_id: len(load.dates) for loads in parts.values() for load in loads}
    whole_loads, part_loads, shared = [], [], []
    for load_ids, dates in dates_by_loads.items():
        condition = f"({is_in('load_id', load_ids)} and {is_in(date_column, dates)})"
        if len(load_ids) > 1:
            shared.append(condition)
        elif len(dates) == date_counts[load_ids[0]]:
            whole_loads.append(load_ids[0])
        else:
            part_loads.append(condition)
    rows = f"select * from {source} where {' or '.join([is_in('load_id', whole_loads), *part_loads])}"
    if shared:
        rows += f"""
            union all select * from {source} where {" or ".join(shared)}
            qualify load_id = max(load_id) over (partition by {key})"""
    return rows


def customer_rows(warehouse: Warehouse, parts: Mapping[date, Sequence[Load]]) -> str:
    """Snapshot rows with their labels and loads, which feature SQL does not get."""
    return _dated_rows(_raw(warehouse, "customers"), parts, "snapshot_date", "snapshot_date, customer_id")


def customers(warehouse: Warehouse, loads: Loads, as_of: date) -> str:
    parts = loads.by_date("customers", as_of)
    columns = _own_columns(warehouse, "customers", [load for part in parts.values() for load in part])
    return f"select customer_id, snapshot_date{columns} from ({customer_rows(warehouse, parts)})"


def outcomes(warehouse: Warehouse, loads: Loads, moment: Moment) -> str:
    """Outcome files, and the labels in customer files from the day on which each can be known."""
    as_of, since = moment.as_of, moment.outcomes_since
    files = loads.active("outcomes")
    superseded = "".join(
        f" and not (load_id < {load.load_id} and outcome_date between "
        f"{literal(load.data_from)} and {literal(load.data_through)})"
        for load in files
        if load.is_replacement
    )
    queries = [
        f"""select customer_id, outcome_date, churned, 'file' as source, load_id from {_raw(warehouse, "outcomes")}
        where {is_in("load_id", ids(files))} and outcome_date between {literal(since)}
            and {literal(as_of)}{superseded}"""
    ]
    for means, source, known_on in (
        ("left", "extract", lambda day: day),
        ("leaves-next", "panel", moment.horizon.after),
    ):
        parts = {
            day: labelled
            for day, part in loads.by_date("customers", as_of).items()
            if (labelled := [load for load in part if load.label_means == means]) and since <= known_on(day) <= as_of
        }
        if parts:
            dates = " ".join(f"when {literal(day)} then {literal(known_on(day))}" for day in parts)
            queries.append(
                f"""select customer_id, case snapshot_date {dates} end, churned, '{source}', load_id
                from ({customer_rows(warehouse, parts)})"""
            )
    return f"""
        select customer_id, outcome_date, churned, source from ({" union all ".join(queries)})
        qualify row_number() over (
            partition by outcome_date, customer_id order by churned is null, load_id desc, churned desc, source
        ) = 1"""


def event_rows(warehouse: Warehouse, loads: Loads) -> str:
    """Every active event once, with its load."""
    active = loads.active("events")
    is_active = is_in("load_id", ids(active))
    # An event that a withdrawn load brought first is still held by any later load that repeated it.
    spans = " or ".join(
        f"(event_at >= {literal(load.data_from - DAY)} and event_at < {literal(load.data_through + 2 * DAY)})"
        for load in loads.every
        if load.kind == "events"
        and load.is_withdrawn
        and any(later.load_id > load.load_id for later in loads.touching("events", load.data_from, load.data_through))
    )
    plain = f"select * from {_raw(warehouse, 'events')} where {is_active}"
    if not spans:
        return plain
    return f"""
        {plain} and not ({spans})
        union all
        select * exclude (" copies") from (
            select *, count(*) over (partition by {EVENT_KEY}, load_id) as " copies"
            from ({plain} union all by name from {_raw(warehouse, "repeated_events")} where {is_active})
            where {spans}
        )
        qualify rank() over (partition by {EVENT_KEY} order by " copies" desc, load_id) = 1"""


def events(warehouse: Warehouse, loads: Loads, as_of: date, zone: str) -> str:
    columns = _own_columns(warehouse, "events", loads.touching("events", date.min, as_of - DAY))
    return f"""select {EVENT_COLUMNS}{columns} from ({event_rows(warehouse, loads)})
        where event_at < {literal(start_of(as_of, zone))}"""


def mortality_rows(warehouse: Warehouse, loads: Loads, as_of: date) -> str:
    parts = loads.by_date("mortality", date(as_of.year, 1, 1) - DAY)
    return _dated_rows(_raw(warehouse, "mortality"), parts, "make_date(year, 12, 31)", "region, sex, age_group, year")


def mortality(warehouse: Warehouse, loads: Loads, as_of: date) -> str:
    return f"select * exclude (load_id) from ({mortality_rows(warehouse, loads, as_of)})"
