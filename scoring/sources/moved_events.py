"""Events and order lines that a later pull gives another user, item or time, and that would otherwise count twice."""

from collections.abc import Sequence
from datetime import date

from scoring.base.sqltext import Relation, is_in, name, names, same_key
from scoring.ingest import headers
from scoring.sources.staging import StagedLoad
from scoring.store.loads import Load, ids

_ID_NAMES = "order_line_id order_item_id line_item_id line_id line_no line_number event_id uuid id"
_IS_SPREAD = "min(user_id) < max(user_id) or min(event_at) < max(event_at)"
# Fewer rows can differ in a column by chance.
_FEWEST_TO_TRUST = 50


def identity(staged: StagedLoad, rows: str, held: str, key: Sequence[str]) -> list[str]:
    """The columns that stay the same when a pulled row is changed; none if they are not known.

    That is the row's own id, or else its order, item and quantity, as long as the rows do not show otherwise.
    """
    if not staged.pulled or staged.are_rows_added_only:
        return []
    warehouse, order = staged.warehouse, ["order_id"] if staged.roles.get("order") else []
    known = staged.remembered.get("identity") if staged.is_increment else None
    for column in headers.usual_matches(_ID_NAMES, list(staged.own_types)):
        own = [*order, column]
        is_trusted = own == known if known is not None else order or warehouse.count(f"({rows})") >= _FEWEST_TO_TRUST
        is_unique = f"select count({name(column)}) = count(*) and count(distinct ({names(own)})) = count(*)"
        # A table that is filled anew may number the same rows differently.
        renumbered = f"""(from ({rows}) as new semi join ({held}) as old on {same_key(key, "old", "new")}) as new
            anti join ({held}) as old on {same_key([*key, column], "old", "new")}"""
        if is_trusted and warehouse.value(f"{is_unique} from ({rows})") and not warehouse.count(renumbered):
            return own
    # Where an order's lines have times of their own, a line with a new time is a new line.
    varies = f"(select 1 from ({rows}) where order_id is not null group by order_id having {_IS_SPREAD} limit 1)"
    by_item = [*order, "item_id", *(["quantity"] if staged.roles.get("quantity") else [])]
    return by_item if order and known != [] and not warehouse.count(varies) else []


def earliest_moved(
    staged: StagedLoad, held: str, raw: Relation, columns: Sequence[str], key: Sequence[str]
) -> date | None:
    """The first day from which the load, once stored, has moved a row that an earlier pull of its name brought."""
    if not columns or not (earlier := _same_pull(staged.loads.active(staged.kind), staged.facts["pull"]["name"])):
        return None
    if not all(column in load.columns for load in earlier for column in columns if column != "item_id"):
        return None
    day: date | None = staged.warehouse.value(f"""
        select min(old.event_at)::date from ({held}) as old
        semi join (from {raw} where load_id = {staged.load_id}) as new on {_is_moved(columns, key)}
        where {is_in("old.load_id", ids(earlier))}""")
    return day


def without_moved(rows: str, raw: Relation, active: Sequence[Load], key: Sequence[str]) -> str:
    """A query for the rows, less those that a later one of these loads has moved."""
    moving: dict[tuple[str, tuple[str, ...]], list[Load]] = {}
    for load in active:
        if load.mapping.get("moves_from"):
            moving.setdefault((load.mapping["pull"]["name"], tuple(load.mapping["identity"])), []).append(load)
    for (pull, columns), loads in moving.items():
        rows = f"""select old.* from ({rows}) as old
            anti join (from {raw} where {is_in("load_id", ids(loads))}) as new
                on {_is_moved(columns, key)} and old.load_id < new.load_id
                and {is_in("old.load_id", ids(_same_pull(active, pull)))}"""
    return rows


def _same_pull(loads: Sequence[Load], pull: str) -> list[Load]:
    """Another source's ids may be the same numbers."""
    return [load for load in loads if load.mapping.get("pull", {}).get("name") == pull]


def _is_moved(columns: Sequence[str], key: Sequence[str]) -> str:
    first = name(columns[0])
    # An id alone may be used again, as in a table that is emptied each day. A move changes one thing.
    changes = " + ".join(f"(old.{name(each)} is distinct from new.{name(each)})::integer" for each in key)
    how_many = "> 0" if "order_id" in columns else "= 1"
    return f"old.{first} = new.{first} and {same_key(columns, 'old', 'new')} and {changes} {how_many}"
