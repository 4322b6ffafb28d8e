"""Which columns of an own table name its customer and item, and give its time and key."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from scoring.base import sqltext
from scoring.base.errors import ScoringError, adding, listed
from scoring.base.sqltext import literal
from scoring.ingest import headers
from scoring.ingest.profiles import DATE_FORMS, NUMBER_FORMS
from scoring.sources import own_columns, row_dates
from scoring.sources.later_dates import PLANNED_DATE
from scoring.sources.roles import ITEM_ID, MONTH, OWN_ID, PERSON_NAMES, YEAR, Role, require
from scoring.sources.source import Source
from scoring.sources.staging import StagedLoad
from scoring.store import erased
from scoring.store.loads import ids

ROLES = {
    "customer": Role(PERSON_NAMES, is_text=True),
    "item": ITEM_ID,
    "time": Role(),
    "key": Role(is_text=True, may_share=True),
    "year": YEAR,
    "month": MONTH,
}
_TIME_NAMES = Role("timestamp ts time datetime event_time date day month period year_month 时间戳 时间 日期 年月")
_PERIOD_NAMES = Role(f"{_TIME_NAMES.usual_names} {YEAR.usual_names} week week_no quarter 周")
# Dates that are seldom when the row was made.
_BIRTH_DATE = r"birth\w*|dob|born|出生\w*"
_SET_LATER = r"paid|closed|resolved|shipped|delivered|cancel\w*|refunded|ended|updated|modified|last|更新\w*"
_VERSION_TIME = r"updated?|modified|changed?|effective|valid|snapshot|month|period"
_ID_WORDS = ("id", "no", "nr", "number", "num", "key", "code", "ref", "uuid", "#")
_SAMPLE_ROWS = 1_000


@dataclass(frozen=True)
class TableLayout:
    """The stored columns that have a role. All the active loads of a table share it."""

    id_columns: Sequence[str] = ()
    time: str | None = None
    key: str | None = None

    @property
    def identity(self) -> str:
        """The column that two versions of one row share."""
        return self.key or "load_row"

    @property
    def is_history(self) -> bool:
        """Whether the time says when a version of the row was made, so that the newest version wins."""
        return bool(self.time) and headers.has_word(str(self.time), _VERSION_TIME)

    def has(self, role: str) -> bool:
        return f"{role}_id" in self.id_columns or bool({"time": self.time, "key": self.key}.get(role))


@dataclass(frozen=True)
class Settled:
    layout: TableLayout
    # SQL on the cells for each row's time, as a local TIMESTAMP.
    time_sql: str


def settle(staged: StagedLoad, earlier: TableLayout | None, about_people: Sequence[Source]) -> Settled:
    """The layout of a load, after completing its roles. A later load must fit the table's."""
    roles, header = staged.roles, staged.sheet.header
    if not staged.sheet.has_header and not (staged.options.columns or staged.predecessor):
        raise ScoringError("It has no header row. Add one, or name columns by position, as in --col time=column_2.")
    if earlier:
        _fit(staged, earlier)
    else:
        if "customer" not in roles and (column := _customer_column(staged, about_people)):
            roles["customer"] = column
        if "key" not in roles and (column := _key_column(staged)):
            roles["key"] = column
    month_end = None if "time" in roles else row_dates.month_end(staged)
    if not month_end:
        row_dates.drop_date_roles(staged)
        # A dated file with one row for each customer or item is a snapshot, whatever dates it has in it.
        is_snapshot = not earlier and staged.options.date and is_list(staged)
        if (
            "time" not in roles
            and not is_snapshot
            and (not earlier or earlier.time)
            and (column := _time_column(staged))
        ):
            roles["time"] = column
    time_sql = month_end or (staged.values.moment(roles["time"], "timestamp") if roles.get("time") else "")
    if earlier:
        require(staged.kind, roles, header, *(["time"] if earlier.time and not time_sql else []))
        return Settled(earlier, time_sql)

    subjects = [role for role in ("customer", "item") if roles.get(role)]
    if (
        not time_sql
        and "key" not in roles
        and (unique := [role for role in subjects if is_unique(staged, roles[role])])
    ):
        # A list of products is about its items, even if today each has another seller.
        roles["key"] = roles[unique[-1]]
    if "customer" not in subjects and not (subjects and roles.get("key") == roles[subjects[0]]):
        staged.notes.append(
            "It names no customer. If it does, unload it and name the column with --col customer=COLUMN."
        )
    written = {role: roles[role] for role in ("time", "key") if roles.get(role)} | (
        {"time": "month_end"} if month_end else {}
    )
    in_table = staged.warehouse.types(f"raw.{sqltext.name(staged.kind)}")
    names = own_columns.stored_names(
        list(written.values()), in_table, ("customer_id", "item_id", "load_id", "load_row")
    )
    stored = {role: names[column] for role, column in written.items()}
    key = next((f"{role}_id" for role in subjects if roles[role] == roles.get("key")), stored.get("key"))
    return Settled(TableLayout([f"{role}_id" for role in subjects], stored.get("time"), key), time_sql)


def _fit(staged: StagedLoad, layout: TableLayout) -> None:
    """Hold a later load to the roles that the table has."""
    roles = staged.roles
    if layout.key in layout.id_columns and "key" not in staged.options.columns:
        roles["key"] = roles.get(str(layout.key).removesuffix("_id"), "")
    for role in ("customer", "item", "time", "key"):
        if role in staged.options.columns and bool(roles[role]) != layout.has(role):
            raise ScoringError(
                f"The table {staged.kind} has {'a' if layout.has(role) else 'no'} {role} column, and so must each "
                f"of its loads. To change that, unload {listed(ids(staged.loads.active(staged.kind)))} "
                f"first."
            )
        if not layout.has(role):
            roles[role] = ""
    require(staged.kind, roles, staged.sheet.header, *filter(layout.has, ("customer", "item", "key")))


def is_list(staged: StagedLoad) -> bool:
    """Whether the file has one row for each customer, or else for each item."""
    subject = staged.roles.get("customer") or staged.roles.get("item")
    return bool(subject) and staged.roles.get("key", subject) in (subject, "") and is_unique(staged, str(subject))


def is_unique(staged: StagedLoad, column: str) -> bool:
    """Whether the column tells the rows apart, but for the few repeats and blanks that any export has."""
    warehouse, cell, cells = staged.warehouse, staged.sheet.cell(column), staged.sheet.cells
    total = warehouse.count(cells)
    # In a log, the first tenth has too many repeats already.
    return all(
        warehouse.value(f"select count(*) - count(distinct {cell}) from (from {cells} limit {rows})") < 0.005 * total
        for rows in (total // 10, total)
    )


def _customer_column(staged: StagedLoad, about_people: Sequence[Source]) -> str | None:
    """A column that is named as the ids of customers or users were, or that holds those ids."""
    sheet, free = staged.sheet, staged.free_columns
    loaded = [source for source in about_people if staged.loads.active(source.name)]
    names = [
        load.mapping["roles"].get(source.person_role, "")
        for source in loaded
        for load in staged.loads.active(source.name)
    ]
    named = (headers.find(name, free) for name in names if name and headers.key(name) not in OWN_ID)
    if sheet.has_header and (column := next(filter(None, named), None)):
        return column
    if not loaded or not free:
        return None
    cells = f"(select {', '.join(map(sheet.cell, free))} from {sheet.cells} limit {_SAMPLE_ROWS})"
    people = " union all ".join(
        f"select {source.person_column} from {source.raw(staged.warehouse)}" for source in loaded
    )
    for cell, example in staged.warehouse.rows(f"""
        select cell, min(text) from (unpivot {cells} on columns(*) into name cell value text)
        group by cell having avg((text in ({people}))::integer) > 0.8 order by count(*) desc, cell"""):
        column = next(column for column in free if sheet.cell(column) == cell)
        # Small numbers are also amounts, counts and the ids of other things.
        is_id = len(example) >= 4 and headers.has_word(column, *_ID_WORDS) and column != _key_column(staged)
        if not example.isdigit() or erased.distinctive([example]) or is_id:
            return column
    return None


def _key_column(staged: StagedLoad) -> str | None:
    """A unique column named `id`, or after the table, as `invoice_no` is in invoices."""
    noun = staged.kind.rpartition("_")[2]
    nouns = {noun, noun.removesuffix("s"), noun.removesuffix("es"), re.sub("ies$", "y", noun)}
    nouns |= {staged.kind.removesuffix(noun) + each for each in nouns}
    names = " ".join([*(f"{each}_{word}" for each in sorted(nouns) for word in _ID_WORDS), *OWN_ID, "uuid"])
    return next(
        (column for column in headers.usual_matches(names, staged.sheet.header) if is_unique(staged, column)), None
    )


def _time_column(staged: StagedLoad) -> str | None:
    """The one column that dates every row. Anything less clear is refused, since a wrong guess would look ahead."""
    sheet, free = staged.sheet, staged.free_columns
    planned = {headers.find(column, free) for column in staged.options.planned}
    dates = [column for column in free if column not in planned and _holds_dates(staged, column)]
    total = staged.warehouse.count(sheet.cells)
    complete = [column for column in dates if staged.values.profile(column).filled >= 0.99 * total]
    customer = staged.roles.get("customer")
    is_log = bool(customer) and not is_unique(staged, str(customer))
    likely = [column for column in complete if not headers.has_word(column, _BIRTH_DATE, PLANNED_DATE, _SET_LATER)]
    if len(dates) == 1 and is_log and not headers.has_word(dates[0], _BIRTH_DATE, PLANNED_DATE):
        # The one date in a log, such as `paid_on` in payments, is its time whatever it is called.
        likely = complete
    elif len(likely) > 1 and is_log:
        likely = [column for column in likely if not _is_fact_of(staged, column, str(customer))]
    if len(likely) == 1:
        return likely[0]
    unclear = likely or [column for column in dates if not headers.has_word(column, _BIRTH_DATE)]
    unclear = unclear or (_PERIOD_NAMES.matches(free) if is_log else [])
    if unclear:
        raise ScoringError(
            f"It is not clear which column says when a row became known: {listed(map(repr, unclear), 'or')}. "
            f"Name it with --col time={literal(unclear[0])}, or add --col time= if none does.",
            *(adding("If one does", "--col", f"time={column}") for column in unclear),
            adding("If none does", "--col", "time="),
        )
    return None


def _holds_dates(staged: StagedLoad, column: str) -> bool:
    sheet, profile = staged.sheet, staged.values.profile(column)
    if profile.count(DATE_FORMS) > profile.filled / 2:
        return True
    is_numbered = profile.count(NUMBER_FORMS) > profile.filled / 2
    is_date_name = bool(_TIME_NAMES.matches([column]))
    return is_numbered and own_columns.holds_numbered_dates(sheet, column, is_date_name=is_date_name)


def _is_fact_of(staged: StagedLoad, column: str, customer: str) -> bool:
    """Whether each customer has one value in all their rows, as with a sign-up date."""
    sheet = staged.sheet
    pairs = f"select distinct {sheet.cell(customer)} as who, {sheet.cell(column)} from {sheet.cells}"
    return bool(staged.warehouse.value(f"select count(*) = count(distinct who) from ({pairs}) where who is not null"))
