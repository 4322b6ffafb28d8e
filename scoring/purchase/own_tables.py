"""The user's lists of products and of users, and which of their columns a purchase model may use."""

from dataclasses import dataclass
from datetime import date

from scoring.base.calendar import DAY
from scoring.base.sqltext import literal, name
from scoring.ingest import headers
from scoring.purchase import days
from scoring.purchase.days import PurchaseContext
from scoring.sources.own_table import OwnTable
from scoring.store.loads import own_columns
lazy from scoring.sources import hindsight

_MOST_COLUMNS, _MOST_LEVELS = 8, 1_000
# Words for what is as of the export, and that sales would not show to be so.
_STOCK = r"stock|inventory|available|availability|discontinued|sold|sales|rating|ratings|reviews?|rank|bestseller"


@dataclass(frozen=True)
class ListTable:
    name: str
    # The column of the features that it joins on.
    key: str
    columns: list[str]
    # Its columns that put products in groups, finest first.
    groups: list[str]
    # A query for its `id` and those columns.
    query: str


def candidates(context: PurchaseContext) -> dict[str, str]:
    """The own tables that have one row for each item or user, with the column that says which."""
    wanted = {"customer_id": "user_id", "item_id": "item_id"}
    return {
        source.name: wanted[source.listed_by]
        for source in context.sources.values()
        if isinstance(source, OwnTable) and source.listed_by in wanted and source.loads_at(context)
    }


def fingerprint(context: PurchaseContext) -> str:
    """A text that changes when such a table or one of its columns comes or goes."""
    loads = {table: context.loads.active(table) for table in candidates(context)}
    return "".join(str((table, own[0].load_id, sorted(own_columns(own)))) for table, own in loads.items())


def survey(context: PurchaseContext, notes: list[str]) -> list[ListTable]:
    """The tables with any column to use. What is left out is added to the notes."""
    found = (
        _table(context, table, key, notes)
        for table, key in candidates(context).items()
        if key in context.settings.row_key
    )
    return [table for table in found if table]


def _table(context: PurchaseContext, table: str, key: str, notes: list[str]) -> ListTable | None:
    warehouse, id_ = context.warehouse, "item_id" if key == "item_id" else "customer_id"
    rows, lifetimes = f"({context.known(table)})", _lifetimes(context, key)
    if not warehouse.count(f"{rows} where {id_} in (select customer_id from {lifetimes})"):
        notes.append(f"Left out the table {table}: it matches no {key.removesuffix('_id')}.")
        return None
    types = {
        column: type_
        for column, type_ in warehouse.types(rows).items()
        if type_ in ("VARCHAR", "DOUBLE", "BOOLEAN")
        and column not in ("customer_id", "item_id", *context.source(table).key)
    }
    levels = {column: warehouse.value(f"select count(distinct {name(column)}) from {rows}") for column in types}
    columns = [
        column
        for column, type_ in types.items()
        if levels[column] > 1
        and (levels[column] <= _MOST_LEVELS if type_ == "VARCHAR" else not headers.has_word(column, "id"))
    ]
    values = "".join(f", max({name(column)}) as {name(column)}" for column in columns)
    joined = (
        f"(from {lifetimes} left join (select {id_} as customer_id{values} from {rows} group by 1) using (customer_id))"
    )
    rewritten = hindsight.find(warehouse, joined, columns)
    rewritten |= {
        column: "its name says that it is as of the export" for column in columns if headers.has_word(column, _STOCK)
    }
    notes += [f"Left out '{column}' of {table}: {why}." for column, why in rewritten.items()]
    if not (columns := [column for column in columns if column not in rewritten][:_MOST_COLUMNS]):
        return None
    groups = [column for column in columns if key == "item_id" and types[column] == "VARCHAR" and levels[column] > 2]
    values = "".join(f", max({name(column)}) as {name(column)}" for column in columns)
    query = f"select {id_} as id{values}\nfrom known.{name(table)}\ngroup by 1"
    return ListTable(table, key, columns, sorted(groups, key=lambda column: -levels[column]), query)


def _lifetimes(context: PurchaseContext, key: str) -> str:
    """Each item or user, as if a customer who has left when the log's last quarter lacks them."""
    end = (
        min(max(load.data_through for load in context.loads.active("events")), context.warehouse.workspace.today())
        + DAY
    )
    events = days.events_between(context.at(max(end, context.as_of)), date(1800, 1, 1), end)
    spans = (
        f"(select {key} as customer_id, min(event_at)::date as first_day, max(event_at)::date as last_day from "
        f"{events} group by 1)"
    )
    return context.warehouse.temp_table(
        "lifetimes",
        f"""select customer_id, first_day as " start", " left", if(" left", last_day, {literal(end)}) as " end"
        from (select *, {literal(end)} - last_day > ({literal(end)} - quantile_disc(first_day, 0.01) over ()) / 4
            as " left" from {spans})""",
    )
