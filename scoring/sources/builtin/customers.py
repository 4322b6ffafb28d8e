"""Customer snapshots: an extract of one date, or a panel of several."""

import re
from collections.abc import Sequence

from scoring.base.errors import ScoringError, adding, listed, swapping
from scoring.base.sqltext import Relation, is_in, literal, name, select_list
from scoring.ingest import headers
from scoring.sources import back_dating, customer_ids, customer_labels, labels, leaving_dates, snapshots
from scoring.sources.label_meaning import label_means
from scoring.sources.labels import LABEL
from scoring.sources.roles import CUSTOMER_ID, MONTH, YEAR, Role
from scoring.sources.row_dates import date_from_columns, drop_date_roles
from scoring.sources.source import PointInTime, Source, Stored
from scoring.sources.staging import Coverage, RowRules, StagedLoad
from scoring.store.column_types import DATE_TYPES
from scoring.store.erased import CUSTOMER
from scoring.store.loads import Load, own_columns
from scoring.store.warehouse import Warehouse

_ID_NAME = re.compile(r"(?i:(^|[\s_.-])(id|uuid|guid)$|^id[\s_.-]|编号$)|[a-z](Id|ID)$")
# In a panel, at least this share of rows belongs to customers who are seen on another date too.
_PANEL_SHARE = 0.2
_FEWEST_TO_MATCH = 20
_DATE_ADVICE = "Give the snapshot's date with --date, or its column with --col date=COLUMN."


class Customers(Source):
    """A snapshot is known from its own date. Loads of one date add up, and for each column the later one wins."""

    name = "customers"
    roles = {
        "id": CUSTOMER_ID,
        "label": LABEL,
        "date": Role("""snapshot_date snapshot snapshot_month as_of as_of_date report_date extract_date year_month
            period date 快照日期 数据日期 统计日期 账期 年月 日期"""),
        "year": YEAR,
        "month": MONTH,
    }
    columns = {"customer_id": "varchar", "snapshot_date": "date", "load_id": "integer", "churned": "boolean"}
    key = ("customer_id", "snapshot_date")
    time_column = "snapshot_date"
    person_column, person_role = CUSTOMER, "id"
    mends_ids = True
    is_dated_by_load = True
    options = ("date", "replace", "label_means", "churned_value", "planned")
    keeps_own_columns = True

    def read(self, staged: StagedLoad) -> RowRules:
        _refuse_other_kinds(staged)
        roles = staged.roles
        if "id" not in roles and (column := _unique_id_column(staged)):
            roles["id"] = column
        columns = {"customer_id": customer_ids.with_zeros(staged, self.raw(staged.warehouse))}
        faults = [staged.unreadable("id", "customer_id"), staged.rounded("id")] if roles.get("id") else []
        if not roles.get("id"):
            columns["customer_id"] = f"'load{staged.load_id}-line' || line"
            staged.notes.append(
                f"It has no id column, so its customers are numbered by load and row (load{staged.load_id}-line2, ...) "
                "and match none in another file. If it has one, unload it and name the column with --col id=COLUMN."
            )

        given_date = staged.options.date
        try:
            dated = None if given_date else date_from_columns(staged)
        except ScoringError as error:
            raise ScoringError(f"{error} If that is not the snapshot's date, give it with --date.") from None
        if dated and not _is_snapshot_date(staged, columns["customer_id"], *dated):
            dated = None
        if staged.cursor and not (dated and roles[dated[0]] == staged.cursor):
            raise ScoringError(
                "A snapshot must hold every customer, and a cursor would fetch only those who changed. Remove the "
                "cursor, unless it is the date of a table of snapshots."
            )
        if dated:
            columns["snapshot_date"] = dated[1]
            faults.append(staged.unreadable(dated[0], "snapshot_date"))
        else:
            drop_date_roles(staged)
            given_date = given_date or staged.default_date
            columns["snapshot_date"] = literal(given_date)
        if "label" not in roles and (column := customer_labels.label_column(staged)):
            roles["label"] = column
        if not roles.get("label"):
            columns["churned"] = "null::boolean"
        elif staged.remembered_about("label").get("label_is_date") or leaving_dates.holds_dates(staged, roles["label"]):
            leaving = customer_labels.leaving_date(staged)
            columns["left_on"] = leaving.day
            columns["churned"] = customer_labels.has_left(staged, leaving)
            faults.append(staged.unreadable("label", "churned"))
        else:
            columns["churned"] = labels.label(staged)
        return RowRules(columns, faults, unique=self.key, given_date=given_date)

    def coverage(self, staged: StagedLoad, rows: Relation) -> Coverage:
        # With one date and no label, any row says all.
        counted = rows if any(map(staged.roles.get, ("label", "date", "month"))) else f"(from {rows} limit 1)"
        tally = "list(distinct snapshot_date), count(*) filter (churned), count(*) filter (not churned)"
        ((dates, left, stayed),) = staged.warehouse.rows(f"select {tally} from {counted}")
        dates = sorted(dates)
        if dates[-1] > staged.warehouse.workspace.today():
            staged.notes.append(f"{dates[-1]} is in the future, so runs will not see that snapshot until then.")
        if staged.learnt.get("label_is_date") and len(dates) == 1:
            back_dating.refuse_later_dates(staged, rows, {staged.roles["label"]: "left_on"})
        means = label_means(staged, rows, dates) if staged.roles.get("label") else staged.remembered.get("label_means")
        staged.learnt["label_means"] = means
        staged.notes.append(
            f"A panel of {len(dates)} dates: {listed(dates)}." if len(dates) > 1 else f"A snapshot dated {dates[0]}."
        )
        if not means or not left + stayed:
            staged.notes.append("It has no labels.")
            return Coverage(dates[0], dates[-1], dates)
        reading = {
            "left": "as in an extract, the label says who has left by the row's date",
            "leaves-next": "as in a panel, the label says who left within the horizon after the row's date",
        }[means]
        staged.notes.append(f"{left:,} leavers and {stayed:,} stayers: {reading} (--label-means {means}).")
        return Coverage(dates[0], dates[-1], dates, means)

    def store(self, staged: StagedLoad, rows: str, coverage: Coverage) -> Stored:
        super().store(staged, rows, coverage)
        raw = self.raw(staged.warehouse)
        own = f"(from {raw} where load_id = {staged.load_id})"
        dated = [column for column, type_ in staged.own_types.items() if type_ in DATE_TYPES]
        back_dating.refuse_later_dates(staged, own, {column: f"try_cast({name(column)} as date)" for column in dated})
        by_date = staged.loads.by_date(self.name, coverage.last)
        peers = snapshots.loads_in({day: by_date[day] for day in coverage.dates if day in by_date})
        lacks_label = any(load.label_means for load in peers) and not coverage.label_means
        lacking = [column for column in own_columns(peers) if column not in staged.own_types]
        alike = [
            load.load_id
            for load in peers
            if load.columns.keys() & staged.own_types or (load.label_means and coverage.label_means)
        ]
        overlaps = alike and staged.warehouse.column(
            f"select distinct load_id from {raw} semi join {own} using (customer_id, snapshot_date) where "
            f"{is_in('load_id', alike)}"
        )
        _refuse_unread_date(staged, [load for load in peers if load.load_id in (overlaps or ())])
        if staged.is_replacement or not (lacking or lacks_label):
            return Stored(facts={"overlaps": overlaps})
        others = f"(from {raw} where {is_in('load_id', [load.load_id for load in peers])})"
        _refuse_strangers(staged, own, others, len(lacking) > len(own_columns(peers)) / 2)
        staged.notes.append("It is joined with the earlier files of its date, which give the columns that it lacks.")
        return Stored(facts={"overlaps": overlaps, "is_joined": True})

    def loads_at(self, point: PointInTime) -> list[Load]:
        return snapshots.loads_in(point.loads.by_date(self.name, point.as_of))

    def labelled_rows(self, warehouse: Warehouse, dates: snapshots.Snapshots) -> str:
        """A query for those snapshots' rows as stored, with their labels, which feature SQL does not get."""
        loads = snapshots.loads_in(dates)
        columns = {"churned": [load.load_id for load in loads if load.label_means]}
        if any(load.mapping.get("is_joined") for load in loads):
            columns |= {each: [load.load_id for load in loads if each in load.columns] for each in own_columns(loads)}
        return snapshots.newest_rows(self.raw(warehouse), dates, "snapshot_date", self.key, columns)

    def rows(self, point: PointInTime) -> str:
        own = self.own_columns(point.warehouse, self.loads_at(point))
        columns = {column: column for column in (*self.key, "load_id")} | own
        dates = point.loads.by_date(self.name, point.as_of)
        return f"select {select_list(columns)} from ({self.labelled_rows(point.warehouse, dates)})"


SOURCE = Customers()


def _refuse_other_kinds(staged: StagedLoad) -> None:
    if staged.options.columns or staged.predecessor:
        return
    if not staged.sheet.has_header:
        raise ScoringError("It has no header row. Add one, or name columns by position, as in --col id=column_1.")
    if staged.lookalikes and not staged.roles.get("label"):
        other = staged.lookalikes[0]
        raise ScoringError(
            f"It looks like {other}. Use `load {other}`, or --col id=COLUMN if these are customers.",
            swapping(f"To load it as {other}", "customers", other),
        )


def _refuse_unread_date(staged: StagedLoad, overridden: Sequence[Load]) -> None:
    """Refuse an inbox file that would override another only because the digits in its name were not read as a date."""
    if not staged.file_date or staged.file_date.is_named or {"date", "month"} & staged.roles.keys():
        return
    digits = re.findall(r"\d+", staged.file_name)
    if other := next((load for load in overridden if digits and re.findall(r"\d+", load.file_name) != digits), None):
        raise ScoringError(
            f"Its name has no date, and it would override {other.file_name}, which arrived on the same day. "
            "Put its date in its name, as in export-2025-04-28.csv."
        )


def _refuse_strangers(staged: StagedLoad, own: Relation, others: Relation, is_other_table: bool) -> None:
    """Refuse a table with other columns whose ids match few of its date's, since each half would be blank."""
    warehouse = staged.warehouse
    fewer = min(warehouse.count(own), warehouse.count(f"{others} semi join {own} using (snapshot_date)"))
    shared = warehouse.count(f"{own} semi join {others} using (customer_id, snapshot_date)")
    if is_other_table and fewer >= _FEWEST_TO_MATCH and shared < fewer / 2:
        raise ScoringError(
            f"It has other columns than the earlier files of its date, but only {shared:,} of its ids match theirs, so "
            "the two cannot be joined. Name its id with --col id=COLUMN, give it another --date, or add --replace."
        )


def _unique_id_column(staged: StagedLoad) -> str | None:
    for column in filter(_ID_NAME.search, staged.sheet.header):
        distinct_share = staged.warehouse.value(
            f"select count(distinct {staged.sheet.cell(column)}) / count(*) from {staged.sheet.cells}"
        )
        if distinct_share > 0.98:
            return column
    return None


def _is_snapshot_date(staged: StagedLoad, customer_id: str, role: str, day: str) -> bool:
    """True for one date, or for dates across which customers repeat. Otherwise refused, unless seen before."""
    column = staged.roles[role]
    ((date_count, read_share),) = staged.warehouse.rows(
        f"select count(distinct day), count(day) / count(*) from (select {day} as day from {staged.sheet.cells})"
    )
    if read_share > 0.5:
        repeating = f"""select count(distinct day) as date_count
            from (select {customer_id} as id, {day} as day from {staged.sheet.cells}) group by id"""
        if date_count == 1 or staged.warehouse.value(
            f"select sum(date_count) filter (date_count > 1) / sum(date_count) >= {_PANEL_SHARE} from ({repeating})"
        ):
            return True
    if "date" not in staged.options.columns and headers.find(column, staged.remembered.get("columns", {})):
        return False
    if read_share <= 0.5:
        raise ScoringError(f"'{column}' does not hold dates. {_DATE_ADVICE}")
    raise ScoringError(
        f"'{column}' has {date_count:,} dates, but customers do not repeat across them, so it is no snapshot date "
        f"(is it a sign-up date?). {_DATE_ADVICE}",
        adding("If it is today's snapshot", "--date", staged.default_date),
    )
