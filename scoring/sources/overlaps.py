"""How a new load of an own table overlaps the earlier ones."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date

from scoring.base.calendar import DAY
from scoring.base.errors import ScoringError
from scoring.base.sqltext import Relation, is_in, literal, name, names, same_key
from scoring.sources.own_table_roles import TableLayout
from scoring.sources.staging import Coverage, StagedLoad
from scoring.store.loads import Load, ids
from scoring.store.warehouse import Warehouse

_FEWEST_REUSED_KEYS = 3
_FEWEST_TO_COMPARE = 10


@dataclass(frozen=True)
class Overlap:
    repeated_count: int
    # The earlier loads that share a row with the new one, and those of which it has every row.
    overlaps: list[int]
    supersedes: list[int]


def refuse_reused_keys(staged: StagedLoad, layout: TableLayout, new: Relation, held: Relation) -> None:
    """Refuse a key that starts again in each export, such as a row number, which would overwrite other rows."""
    subjects = layout.id_columns[:1] or ([layout.time] if layout.time and not layout.is_history else [])
    if not subjects or layout.key in layout.id_columns or staged.options.replace or staged.is_increment:
        return
    ((shared, changed),) = staged.warehouse.rows(f"""
        select count(*), count(*) filter (not ({same_key(subjects, "new", "old")}))
        from {new} as new join {held} as old using ({name(layout.identity)})""")
    if changed >= _FEWEST_REUSED_KEYS and changed > shared / 2:
        raise ScoringError(
            f"{changed:,} of its values of '{staged.roles['key']}' go with another {subjects[0]} in earlier "
            f"loads, so that may be a row number and no key. If so, unload the earlier loads and load them all with "
            "--col key=. If this file corrects them, add --replace."
        )


def with_repeats_marked(
    staged: StagedLoad,
    layout: TableLayout,
    new: Relation,
    held: Relation,
    coverage: Coverage,
    changing: Collection[str],
) -> Relation:
    """The new rows of a table with no key, where each repeat has the `load_row` of the row that it repeats.

    Rows repeat when they are equal but for the `changing` columns. In a fresh export of what it overlaps, a row with
    the same customer, item and time also does, and is a correction.
    """
    warehouse, subject = staged.warehouse, [*layout.id_columns, *([layout.time] if layout.time else [])]
    if layout.time:
        span = (
            f"{name(layout.time)} >= {literal(coverage.first)} and {name(layout.time)} < {literal(coverage.last + DAY)}"
        )
        held = f"(from {held} where {span})"
    held = warehouse.temp_table("held rows", f"from {held}")
    # A column that only one side has, or has filled, says nothing.
    shared = _filled(warehouse, new, staged.own_types) & _filled(warehouse, held, staged.own_types)
    compared = [*subject, *sorted(shared - set(changing))]
    if not compared:
        return new
    pairs = warehouse.temp_table("repeated rows", _paired(new, held, compared))
    total, exact = warehouse.count(held), warehouse.count(pairs)
    is_fresh_export = exact >= total / 2
    has_clock = layout.time and warehouse.types(held)[layout.time] == "TIMESTAMP"
    if not is_fresh_export and (has_clock or total >= _FEWEST_TO_COMPARE):
        # A number such as a row's index or its age in days can differ in every row of every export.
        words = [column for column in compared if staged.own_types.get(column) != "number"]
        is_fresh_export = bool(words) and warehouse.count(f"({_paired(new, held, words)})") >= 0.9 * total
    if layout.id_columns and is_fresh_export and not staged.is_increment and exact < total:
        new_left = f"(from {new} where load_row not in (select new_row from {pairs}))"
        held_left = f"(from {held} where load_row not in (select old_row from {pairs}))"
        warehouse.execute(f"insert into {pairs} {_paired(new_left, held_left, subject)}")
    return f"""(
        select new.* replace (coalesce(pairs.old_row, new.load_row) as load_row)
        from {new} as new left join {pairs} as pairs on pairs.new_row = new.load_row)"""


def _filled(warehouse: Warehouse, rows: Relation, columns: Collection[str]) -> set[str]:
    """Those of the columns that have any value."""
    counts = warehouse.value(
        f"select [{', '.join(f'count({name(column)})' for column in columns)}] from {rows} limit 1"
    )
    return {column for column, count in zip(columns, counts or [], strict=True) if count}


def _paired(new: Relation, old: Relation, columns: Sequence[str]) -> str:
    """A query that pairs rows with the same values: the first copy with the first, the second with the second."""
    copies = (
        f"(select load_row, {names(columns)}, row_number() over (partition by {names(columns)} order by load_row) "
        f'as " copy" '
        f"from {rows})"
        for rows in (new, old)
    )
    return f"""select new.load_row as new_row, old.load_row as old_row
        from {next(copies)} as new join {next(copies)} as old on {same_key([*columns, " copy"], "new", "old")}"""


def with_earlier_loads(
    warehouse: Warehouse, layout: TableLayout, new: Relation, raw: Relation, earlier: Sequence[Load], day: date | None
) -> Overlap:
    """Which of the earlier loads the new rows overlap or supersede. `day` is the date of a load with no time."""
    identity, time = name(layout.identity), name(layout.time) if layout.time else "0"
    old = (
        f"(select load_id, {identity} as identity, {time} as moment from {raw} where {is_in('load_id', ids(earlier))})"
    )
    versions = f"(select {identity} as identity, list({time}) as moments from {new} group by 1)"
    by_id, overlaps, supersedes = {load.load_id: load for load in earlier}, set(), set()
    # A row is superseded only by one with the same time, since a day between the two would see one alone.
    for load_id, is_whole in warehouse.rows(f"""
        select load_id, bool_and(coalesce(list_contains(moments, moment), false)) from {old} left join {versions}
            using (identity)
        group by load_id having count(moments) > 0"""):
        load = by_id[load_id]
        family = {load_id, *load.mapping.get("supersedes", ())}
        overlaps |= family
        if is_whole and not (day and load.given_date and load.given_date > day):
            supersedes |= family
    repeated = warehouse.count(f"{new} where {identity} in (select identity from {old})") if overlaps else 0
    return Overlap(repeated, sorted(overlaps), sorted(supersedes))
