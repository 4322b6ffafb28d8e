"""Appending accepted rows to the raw tables."""

from collections.abc import Sequence

from scoring.calendar import DAY
from scoring.ingest import own_columns
from scoring.ingest.draft import Coverage, Draft, Shape
from scoring.ingest.own_columns import OwnColumn
from scoring.ingest.screening import typed_rows
from scoring.sqltext import literal, name, same_key
from scoring.store import known
from scoring.store.loads import own_columns as column_types

# A log that spans more is stored in order of time, so that a night can skip what lies before its window.
_UNSORTED_SPAN = 14 * DAY


def store(draft: Draft, shape: Shape, own: Sequence[OwnColumn], coverage: Coverage) -> int:
    """Returns how many of the rows are events that an earlier load holds."""
    warehouse, kind = draft.warehouse, draft.kind
    tables = [f"raw.{kind}", *(["raw.repeated_events"] if kind == "events" else [])]
    used = column_types(load for load in draft.loads.every if load.kind == kind)
    stored = own_columns.make_room(warehouse, tables, own, used)
    columns = [
        *shape.columns,
        f"{draft.load_id} as load_id",
        *(f"{value} as {name(column)}" for column, value in stored.items()),
    ]
    rows = f"select {', '.join(columns)} from ({typed_rows(shape, own)})"
    warehouse.execute(f"insert into raw.set_aside select {draft.load_id}, * from set_aside order by line")
    if kind != "events":
        warehouse.execute(f"insert into raw.{kind} by name {rows}")
        return 0

    order = " order by event_at" if coverage.last - coverage.first > _UNSORTED_SPAN else ""
    if not _find_held_events(draft, coverage):
        warehouse.execute(f"insert into raw.events by name {rows}{order}")
        return 0
    # Of an event's n copies in this file, as many as are held already are repeats; the rest are new.
    key = known.EVENT_KEY.split(", ")
    warehouse.execute(f"""
        create or replace temp table compared as
        select new.*, row_number() over (partition by {", ".join(f"new.{column}" for column in key)}) <=
            coalesce(held.copies, 0) as " is held"
        from ({rows}) as new left join held on {same_key(key, "new", "held")}""")
    for table, test in zip(tables, ('not " is held"', '" is held"'), strict=True):
        warehouse.execute(
            f'insert into {table} by name select * exclude (" is held") from compared where {test}{order}'
        )
    return warehouse.count('compared where " is held"')


def _find_held_events(draft: Draft, coverage: Coverage) -> bool:
    """Count, in the table `held`, the stored copies of this file's events."""
    warehouse = draft.warehouse
    if not draft.loads.touching("events", coverage.first - DAY, coverage.last + DAY):
        return False
    warehouse.execute(f"""
        create or replace temp table held as
        select {known.EVENT_KEY}, count(*) as copies
        from ({known.event_rows(warehouse, draft.loads)}) semi join accepted using ({known.EVENT_KEY})
        where event_at >= {literal(coverage.first)} and event_at < {literal(coverage.last + DAY)}
        group by all""")
    return warehouse.count("held") > 0
