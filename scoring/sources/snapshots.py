"""Sources whose loads are whole dates, where a later load's row for the same date and key wins."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date

from scoring.base.sqltext import Relation, is_in, name, names
from scoring.store.loads import Load, ids

# The loads that make up each date.
Snapshots = Mapping[date, Sequence[Load]]
# For each stored column outside the key, the ids of the loads that have it.
Columns = Mapping[str, Sequence[int]]


def loads_in(snapshots: Snapshots) -> list[Load]:
    return list({load.load_id: load for loads in snapshots.values() for load in loads}.values())


def snapshot_size(loads: Sequence[Load]) -> float:
    """About how many rows a date has, from its loads alone. A panel's rows are spread evenly over its dates."""
    return sum(load.row_count / len(load.dates) for load in loads)


def newest_rows(
    table: Relation, snapshots: Snapshots, day: str, key: Sequence[str], columns: Columns | None = None
) -> str:
    """A query for those snapshots' rows, where `day` is SQL for a row's date.

    Only a date that has several loads pays for choosing among them. Where one of them is to be joined, each of the
    `columns` comes from the newest load that has it.
    """
    dates_by_loads = defaultdict(list)
    for snapshot_date, loads in snapshots.items():
        dates_by_loads[tuple(ids(loads))].append(snapshot_date)
    date_counts = {load.load_id: len(load.dates) for load in loads_in(snapshots)}
    joining = {load.load_id for load in loads_in(snapshots) if load.mapping.get("is_joined")}
    whole_loads, part_loads, shared, joined = [], [], [], []
    for load_ids, dates in dates_by_loads.items():
        condition = f"({is_in('load_id', load_ids)} and {is_in(day, dates)})"
        if columns and len(load_ids) > 1 and joining.intersection(load_ids):
            joined.append(condition)
        elif len(load_ids) > 1:
            shared.append(condition)
        elif len(dates) == date_counts[load_ids[0]]:
            whole_loads.append(load_ids[0])
        else:
            part_loads.append(condition)
    rows = f"select * from {table} where {' or '.join([is_in('load_id', whole_loads), *part_loads])}"
    if shared:
        rows += f"""
            union all select * from {table} where {" or ".join(shared)}
            qualify load_id = max(load_id) over (partition by {names(key)})"""
    if columns and joined:
        newest = ", ".join(
            f"arg_max_null({name(column)}, load_id) filter ({is_in('load_id', load_ids)}) as {name(column)}"
            for column, load_ids in columns.items()
        )
        rows += f"""
            union all by name
            select {names(key)}, max(load_id) as load_id, {newest} from {table} where {" or ".join(joined)} group
                by all"""
    return rows


def is_not_replaced(loads: Sequence[Load], day: str) -> str:
    """SQL for whether a row is outside the days that a later load took over with --replace."""
    return " and ".join(
        [
            "true",
            *(
                f"not (load_id < {load.load_id} and {day} between '{load.data_from}' and '{load.data_through}')"
                for load in loads
                if load.is_replacement
            ),
        ]
    )
