"""Customer snapshots: an extract of one date, or a panel of several."""

import re

from scoring.base.errors import ScoringError, listed
from scoring.base.sqltext import Relation, literal, select_list
from scoring.ingest import headers
from scoring.sources import snapshots
from scoring.sources.labels import LABEL, label
from scoring.sources.roles import CUSTOMER_ID, MONTH, YEAR, Role
from scoring.sources.row_dates import date_from_columns, drop_date_roles
from scoring.sources.source import PointInTime, Source
from scoring.sources.staging import Coverage, RowRules, StagedLoad
from scoring.store.erased import CUSTOMER
from scoring.store.loads import Load
from scoring.store.warehouse import Warehouse

_ID_NAME = re.compile(r"(?i:(^|[\s_.-])(id|uuid|guid)$|^id[\s_.-]|编号$)|[a-z](Id|ID)$")
# In a panel, at least this share of rows belongs to customers who are seen on another date too.
_PANEL_SHARE = 0.2
_DATE_ADVICE = "Give the snapshot's date with --date, or its column with --col date=COLUMN."


class Customers(Source):
    """A snapshot is known from its own date. Loads of one date add up, and the later row for a customer wins."""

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
    options = ("date", "replace", "label_means", "churned_value", "planned")
    keeps_own_columns = True

    def read(self, staged: StagedLoad) -> RowRules:
        _refuse_other_kinds(staged)
        roles = staged.roles
        if "id" not in roles and (column := _unique_id_column(staged)):
            roles["id"] = column
        columns = {"customer_id": staged.identifier("id")}
        faults = [staged.unreadable("id", "customer_id"), staged.rounded("id")] if roles.get("id") else []
        if not roles.get("id"):
            columns["customer_id"] = f"'load{staged.load_id}-line' || line"
            staged.notes.append(
                f"It has no id column, so its customers are numbered by load and row (load{staged.load_id}-line2, "
                f"...) and "
                "match none in another file. If it has one, unload it and name the column with --col id=COLUMN."
            )

        given_date = staged.options.date
        try:
            dated = None if given_date else date_from_columns(staged)
        except ScoringError as error:
            raise ScoringError(f"{error} If that is not the snapshot's date, give it with --date.") from None
        if dated and not _is_snapshot_date(staged, columns["customer_id"], *dated):
            dated = None
        if dated:
            columns["snapshot_date"] = dated[1]
            faults.append(staged.unreadable(dated[0], "snapshot_date"))
        else:
            drop_date_roles(staged)
            given_date = given_date or staged.default_date
            columns["snapshot_date"] = literal(given_date)
        columns["churned"] = label(staged) if roles.get("label") else "null::boolean"
        return RowRules(columns, faults, unique=self.key, given_date=given_date)

    def coverage(self, staged: StagedLoad, rows: Relation) -> Coverage:
        ((dates, left, stayed),) = staged.warehouse.rows(
            f"select list(distinct snapshot_date), count(*) filter (churned), count(*) filter (not churned) from {rows}"
        )
        dates = sorted(dates)
        if dates[-1] > staged.warehouse.workspace.today():
            staged.notes.append(f"{dates[-1]} is in the future, so runs will not see that snapshot until then.")
        earlier = staged.remembered.get("label_means")
        means = staged.options.label_means or earlier or ("leaves-next" if len(dates) > 1 else "left")
        staged.learnt["label_means"] = means if staged.roles.get("label") else earlier
        staged.notes.append(
            f"A panel of {len(dates)} dates: {listed(dates)}." if len(dates) > 1 else f"A snapshot dated {dates[0]}."
        )
        if not left + stayed:
            staged.notes.append("It has no labels.")
            return Coverage(dates[0], dates[-1], dates)
        reading = {
            "left": "as in an extract, the label says who has left by the row's date",
            "leaves-next": "as in a panel, the label says who left within the horizon after the row's date",
        }[means]
        staged.notes.append(f"{left:,} leavers and {stayed:,} stayers: {reading} (--label-means {means}).")
        return Coverage(dates[0], dates[-1], dates, means)

    def loads_at(self, point: PointInTime) -> list[Load]:
        return snapshots.loads_in(point.loads.by_date(self.name, point.as_of))

    def labelled_rows(self, warehouse: Warehouse, dates: snapshots.Snapshots) -> str:
        """A query for those snapshots' rows as stored, with their labels, which feature SQL does not get."""
        return snapshots.newest_rows(self.raw(warehouse), dates, "snapshot_date", self.key)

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
        raise ScoringError(f"It looks like {other}. Use `load {other}`, or --col id=COLUMN if these are customers.")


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
        f"(is it a sign-up date?). {_DATE_ADVICE}"
    )
