"""A table of the user's own, such as invoices, tickets or a product list."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from datetime import date

from scoring.base.calendar import DAY
from scoring.base.errors import ScoringError, counted
from scoring.base.sqltext import Relation, is_in, literal, name, select_list
from scoring.ingest import headers
from scoring.ingest.profiles import WHOLE_TYPES
from scoring.sources import later_dates, overlaps, own_table_roles, snapshots
from scoring.sources.own_table_roles import TableLayout
from scoring.sources.roles import is_about_change
from scoring.sources.source import PointInTime, Source, Stored
from scoring.sources.staging import Coverage, RowRules, StagedLoad
from scoring.store.column_types import SQL_TYPES
from scoring.store.erased import CUSTOMER, USER
from scoring.store.loads import Load, Loads, ids, own_columns, unsuperseded
from scoring.store.warehouse import Warehouse

# Serial ids within such a span are ticked off in a bitmap.
_DENSE_SPAN = 50_000_000


class OwnTable(Source):
    """A row is known from the day after its time. Of the known rows with one key, that of the later load wins.

    Its loads are its declaration. With no key, a row takes the `load_row` of the earlier row that it repeats.
    """

    roles = own_table_roles.ROLES
    columns = {"customer_id": "varchar", "item_id": "varchar", "load_id": "integer", "load_row": "bigint"}
    person_column, person_role = CUSTOMER, "customer"
    options = ("date", "replace", "planned", "name")
    keeps_own_columns = True

    def __init__(self, table_name: str, loads: Loads, built_in: Sequence[Source]) -> None:
        self.name = table_name
        self._about_people = [source for source in built_in if source.person_column]
        self._declaring = loads.active(table_name) or loads.of(table_name)
        self._layout = TableLayout(**self._declaring[-1].mapping["layout"]) if self._declaring else TableLayout()
        self.key, self.time_column = (self._layout.identity,), self._layout.time
        self.has_versions = self._layout.is_history or any(load.mapping.get("has_history") for load in self._declaring)
        self._listed_by = self._declaring[-1].mapping.get("listed_by") if self._declaring else None
        self.is_log = bool(self.named_person and self.time_column)

    @property
    def named_person(self) -> str | None:
        return CUSTOMER if self._layout.has("customer") else None

    @property
    def listed_by(self) -> str | None:
        """`customer_id` or `item_id`, if the table has one row for each."""
        return self._layout.key if self._layout.key in self._layout.id_columns else self._listed_by

    def id_spaces(self, loads: Loads) -> tuple[str, ...]:
        """Customers, and also users where there are no customers or its ids are named as the event log's are."""
        own = {headers.key(load.mapping["roles"].get("customer", "")) for load in loads.of(self.name)}
        names = {
            space: {
                headers.key(load.mapping["roles"].get(source.person_role) or "id")
                for source in self._about_people
                for load in loads.of(source.name)
                if source.person_column == space
            }
            for space in (CUSTOMER, USER)
        }
        return (CUSTOMER, USER) if not names[CUSTOMER] or own & names[USER] else (CUSTOMER,)

    def read(self, staged: StagedLoad) -> RowRules:
        earlier = staged.loads.active(self.name)
        found = own_table_roles.settle(staged, self._layout if earlier else None, self._about_people)
        layout, roles = found.layout, staged.roles
        staged.learnt["layout"] = asdict(layout)
        if staged.cursor and not layout.key and staged.cursor != roles.get("time") and is_about_change(staged.cursor):
            raise ScoringError(
                f"Its rows change, by the cursor {staged.cursor}, but it has no key to tell which row a change is of. "
                'Name one, as in columns = { key = "id" }.'
            )
        if len(layout.id_columns) == 1 and layout.key not in layout.id_columns:
            is_list = (
                self._listed_by
                if earlier
                else own_table_roles.is_unique(staged, roles.get("customer") or roles["item"])
            )
            staged.facts["listed_by"] = layout.id_columns[0] if is_list else None
        columns = {
            "customer_id": staged.identifier("customer"),
            "item_id": staged.identifier("item"),
            "load_row": f"({staged.load_id}::bigint << 32) + line",
        }
        faults = [staged.rounded(role) for role in ("customer", "item", "key") if roles.get(role)]
        renamed, unique = {}, []
        if layout.key:
            columns["row_key"] = staged.identifier("key")
            faults.append(staged.unreadable("key", "row_key"))
            if _repeats(staged, roles["key"]):
                # One key at several times is a row's history.
                unique = ["row_key", *(["row_time"] if layout.time else [])]
            elif layout.time:
                staged.facts["has_history"] = False
            if layout.key not in self.columns:
                renamed["row_key"] = (layout.key, "text")
        if layout.time:
            faults.append(staged.unreadable("time" if roles.get("time") else "month", "row_time"))
            has_clock = own_columns(earlier).get(layout.time) == "time" or staged.warehouse.count(
                f"(from (select {found.time_sql} as moment from {staged.sheet.cells}) where moment <> moment::date "
                f"limit 1)"
            )
            renamed["row_time"] = (layout.time, "time" if has_clock else "date")
            columns["row_time"] = f"({found.time_sql})::{SQL_TYPES[renamed['row_time'][1]]}"
        if layout.time and staged.options.date:
            problem = f"Each row of {self.name} is dated by '{layout.time}', so --date does not apply."
            if "time" not in staged.options.columns and own_table_roles.is_list(staged):
                raise ScoringError(f"{problem} For dated snapshots, unload the table and load each with --col time=.")
            staged.notes.append(problem)
        given_date = None if layout.time else self._given_date(staged)
        return RowRules(columns, faults, unique=unique, keeps_last=True, renamed=renamed, given_date=given_date)

    def _given_date(self, staged: StagedLoad) -> date | None:
        """The date of a load with no time. Later pulls are dated, and files in the inbox once a load has been."""
        earlier = staged.loads.active(self.name)
        return staged.options.date or (
            staged.default_date if staged.file_date and earlier and (earlier[-1].given_date or staged.pulled) else None
        )

    def coverage(self, staged: StagedLoad, rows: Relation) -> Coverage:
        if not staged.learnt["layout"]["time"]:
            given_date = self._given_date(staged)
            since = f"from {given_date} on" if given_date else "on every day, past ones too"
            staged.notes.append(f"It has no time column, so known.{self.name} holds its rows {since}.")
            day = given_date or staged.default_date
            return Coverage(day, day, is_timeless=not given_date)
        coverage = Coverage.of_times(staged.warehouse, rows, "row_time")
        staged.notes.append(f"Rows from {coverage.first} to {coverage.last}, each known from the day after its time.")
        return coverage

    def store(self, staged: StagedLoad, rows: str, coverage: Coverage) -> Stored:
        warehouse, layout = staged.warehouse, TableLayout(**staged.learnt["layout"])
        raw, earlier = self.raw(warehouse), unsuperseded(staged.loads.active(self.name))
        if layout.time and not layout.key:
            earlier = [
                load for load in earlier if load.data_from <= coverage.last and load.data_through >= coverage.first
            ]
        if not earlier:
            super().store(staged, rows, coverage)
            new = f"(from {raw} where load_id = {staged.load_id})"
        else:
            new = warehouse.temp_table("new rows", rows)
        later = later_dates.find(staged, new, layout.time)
        facts: dict[str, object] = {**later}
        if layout.key and layout.time and "has_history" not in staged.facts:
            facts["has_history"] = warehouse.value(f"select count(distinct {name(layout.key)}) < count(*) from {new}")
        if not earlier:
            return Stored(0, facts | {"overlaps": []})

        held = f"({self._winning_rows(warehouse, earlier, 'true')})"
        if staged.is_replacement:
            span = (
                f"{name(layout.time)}::date between '{coverage.first}' and '{coverage.last}'" if layout.time else "true"
            )
            staged.notes.append(f"It replaces {counted(warehouse.count(f'{held} where {span}'), 'earlier row')}.")
        if layout.key:
            overlaps.refuse_reused_keys(staged, layout, new, held)
        else:
            masks: list[Mapping[str, Collection[str]]] = [later_dates.recorded(earlier), *later.values()]
            changing = {column for found in masks for day, restating in found.items() for column in (day, *restating)}
            new = overlaps.with_repeats_marked(staged, layout, new, held, coverage, changing)
        found = overlaps.with_earlier_loads(
            warehouse, layout, new, raw, earlier, None if coverage.is_timeless else coverage.last
        )
        super().store(staged, f"from {new}", coverage)
        return Stored(found.repeated_count, facts | {"overlaps": found.overlaps, "supersedes": found.supersedes})

    def loads_at(self, point: PointInTime) -> list[Load]:
        active = point.loads.active(self.name)
        if self._layout.time:
            return unsuperseded([load for load in active if load.data_from <= point.as_of - DAY])
        visible = [load for load in active if (load.given_date or date.min) <= point.as_of]
        return unsuperseded(
            [load for load in visible if not any(later.is_replacement and _beats(later, load) for later in visible)]
        )

    def version(self, point: PointInTime) -> object:
        return super().version(point), later_dates.recorded(self._declaring)

    def rows(self, point: PointInTime) -> str:
        layout, warehouse = self._layout, point.warehouse
        own = self.own_columns(warehouse, self._declaring)
        is_known = f"{own[layout.time]} < {literal(point.as_of)}" if layout.time else "true"
        columns = {column: column for column in (*layout.id_columns, "load_id")}
        columns |= later_dates.hidden(own, self._declaring, point.as_of)
        return f"select {select_list(columns)} from ({self._winning_rows(warehouse, self.loads_at(point), is_known)})"

    def _winning_rows(self, warehouse: Warehouse, loads: Sequence[Load], is_known: str) -> str:
        """A query for the stored rows of these loads that meet a condition, with only the winner of each key."""
        layout, load_ids = self._layout, ids(loads)
        rows = f"from {self.raw(warehouse)} where {is_in('load_id', load_ids)} and {is_known}"
        if layout.time:
            rows += f" and {snapshots.is_not_replaced(self._declaring, f'{name(layout.time)}::date')}"
        if not any(
            load.mapping.get("has_history") or set(load.mapping.get("overlaps", ())) & set(load_ids) for load in loads
        ):
            return rows
        if layout.time:
            # A later load corrects a row's time, unless the times tell its versions apart.
            is_history = layout.is_history or any(load.mapping.get("has_history") for load in loads)
            order = f"{name(layout.time)} desc, load_id desc" if is_history else "load_id desc"
        else:
            ranked = sorted(loads, key=lambda load: (sum(_beats(load, other) for other in loads), load.load_id))
            order = f"list_position({literal([load.load_id for load in ranked])}, load_id) desc"
        return f"{rows} qualify row_number() over (partition by {name(layout.identity)} order by {order}) = 1"


def _repeats(staged: StagedLoad, column: str) -> bool:
    """Whether two rows may have the same id in this column. Integers need not be written out to tell."""
    value, type_ = staged.sheet.typed(staged.sheet.cell(column)) or ("", "")
    warehouse, cells = staged.warehouse, staged.sheet.cells
    if type_ not in WHOLE_TYPES:
        return bool(warehouse.repeated_hashes(staged.values.identifier(column), cells, warehouse.count(cells)))
    ((count, low, high),) = warehouse.rows(f"select count(*), min({value}), max({value}) from {cells}")
    if low is None or high - low > _DENSE_SPAN:
        return bool(warehouse.repeated_hashes(value, cells, count))
    return bool(warehouse.value(f"select bit_count(bitstring_agg({value}, {low}, {high})) < {count} from {cells}"))


def _beats(load: Load, other: Load) -> bool:
    """Whether a load of a table with no time wins over another: by their dates if both have one, else as the later."""
    if load.given_date and other.given_date and load.given_date != other.given_date:
        return load.given_date > other.given_date
    return load.load_id > other.load_id
