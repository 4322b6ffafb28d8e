"""Outcomes: who left and when, from files of leavers and from the labels in customer files."""

from collections.abc import Iterator, Sequence
from datetime import date
from shlex import quote

from scoring.base import calendar
from scoring.base.errors import ScoringError, adding, listed, swapping
from scoring.base.sqltext import Relation, is_in, literal
from scoring.ingest import headers
from scoring.sources import customer_ids, labels, leaving_dates, leaving_words, snapshots
from scoring.sources.builtin.customers import SOURCE as CUSTOMERS
from scoring.sources.labels import LABEL
from scoring.sources.outcome_span import covered_span
from scoring.sources.roles import CUSTOMER_ID, MONTH, YEAR, Role, require
from scoring.sources.row_dates import date_from_columns
from scoring.sources.source import PointInTime, Source
from scoring.sources.staging import Coverage, RowRules, StagedLoad
from scoring.store.erased import CUSTOMER
from scoring.store.loads import Load, ids

# Words in the name of a date that is seldom the day of leaving.
_OTHER_DATE = r"start\w*|sign\w*|join\w*|created|regist\w*|birth\w*|dob|since|first|last|updated|modified|renew\w*|due"
_RETURN = r"reactivat\w*|rejoin\w*|resum\w*|resubscr\w*|reinstat\w*|returned|winback|back"
_MONTH_NAME = r"month|period|\w*(年月|月份)"


class Outcomes(Source):
    """An outcome is known from its own date. For one customer and date, the later load wins."""

    name = "outcomes"
    roles = {
        "id": CUSTOMER_ID,
        "label": LABEL,
        "date": Role("""outcome_date churn_date churned_at churned_on left_on left_at left_date leave_date exit_date
            cancel_date cancellation_date cancelled_at cancelled_on termination_date end_date churn_month year_month
            period date 流失日期 离网日期 年月 日期"""),
        "year": YEAR,
        "month": MONTH,
    }
    columns = {"customer_id": "varchar", "outcome_date": "date", "churned": "boolean", "load_id": "integer"}
    key = ("customer_id", "outcome_date")
    time_column = "outcome_date"
    person_column, person_role = CUSTOMER, "id"
    mends_ids = True
    is_dated_by_load = True
    options = ("date", "replace", "churned_value")

    def read(self, staged: StagedLoad) -> RowRules:
        roles, given_date = staged.roles, staged.options.date
        require("outcomes", roles, staged.sheet.header, "id")
        _complete_roles(staged)
        dated = date_from_columns(staged)
        is_plain = (
            roles.get("label") or len(staged.free_columns) <= 3 or leaving_words.has_leaving_word(roles.get("date", ""))
        )
        if not (is_plain or staged.options.columns or staged.predecessor):
            raise ScoringError(
                "It has many columns and no label, so it may not be a list of leavers. "
                "Name the label with --col label=COLUMN, or add --col label= if every row is a leaver.",
                adding("If every row is a leaver", "--col", "label="),
            )
        columns = {
            "customer_id": customer_ids.as_loaded(staged, CUSTOMERS.raw(staged.warehouse)),
            "churned": labels.label(staged) if roles.get("label") else "true",
        }
        faults, skips, cells = [staged.unreadable("id", "customer_id"), staged.rounded("id")], [], None
        if dated:
            leaving = leaving_dates.read(staged, roles[dated[0]], dated[1])
            if "label" not in roles:
                leaving_dates.refuse_odd_placeholder(staged, roles[dated[0]], leaving, "add --col label=")
                _refuse_subscriptions(staged, leaving)
            columns["outcome_date"] = _month_ends(staged, roles[dated[0]], leaving.day)
            faults.append(staged.unreadable(dated[0], "outcome_date"))
            has_stayed = "churned is not true" if roles.get("label") else "true"
            skips.append((f"{leaving.is_none} and {has_stayed}", "'no leaving date'"))
            if back_on := _day_of_return(staged):
                # A row with a day of return is two outcomes.
                cells = f"""(select *, null::date as back_on from {staged.sheet.cells}
                    union all from (select *, {back_on} as back_on from {staged.sheet.cells}) where back_on is not
                        null)"""
                columns["churned"] = f"back_on is null and {columns['churned']}"
                columns["outcome_date"] = f"coalesce(back_on, {columns['outcome_date']})"
        else:
            given_date = given_date or staged.default_date
            columns["outcome_date"] = literal(given_date)
        if not roles.get("label"):
            staged.notes.append(f"It has no label column, so every {'dated ' if dated else ''}row is a leaver.")
        return RowRules(columns, faults, skips, unique=self.key, cells=cells, given_date=given_date)

    def coverage(self, staged: StagedLoad, rows: Relation) -> Coverage:
        warehouse, today = staged.warehouse, staged.warehouse.workspace.today()
        counts = dict(warehouse.rows(f"select outcome_date, count(*) from {rows} group by 1"))
        # A date after this month is a notice, and says nothing of who else will leave by then.
        month_end = calendar.month_end(calendar.month_number(today))
        first, last = covered_span({day: n for day, n in counts.items() if day <= month_end} or {min(counts): 1})
        last = max(first, min(last, today))
        through = staged.options.date or last
        if staged.pulled:
            # The database was asked today, so a day without a leaver had none.
            first, through = min(first, staged.pulled.since or first), max(last, today - calendar.DAY)
        if through < last:
            raise ScoringError(f"--date {through} is where its coverage ends, but it has an outcome on {last}.")
        left = warehouse.count(f"{rows} where churned")
        staged.notes.append(
            f"An outcomes file with {left:,} leavers, taken to list all who left from {first} to {through}."
        )
        if strays := sorted(day for day in counts if day < first or through < day <= today):
            staged.notes.append(
                f"Its rows on {listed(strays, most=3)} count, but are too few to list everyone who left then."
            )
        return Coverage(first, through)

    def coverage_when_empty(self, staged: StagedLoad) -> Coverage | None:
        if not staged.sheet.has_header or not staged.roles.get("id"):
            return None
        day = staged.options.date or staged.default_date
        staged.notes.append(f"It has only a header, so nobody left up to {day}.")
        return Coverage((staged.pulled and staged.pulled.since) or day, day)

    def loads_at(self, point: PointInTime) -> list[Load]:
        labelled = [load for load in CUSTOMERS.loads_at(point) if load.label_means]
        return [*point.loads.touching(self.name, date.min, point.as_of), *labelled]

    def version(self, point: PointInTime) -> object:
        return super().version(point), point.label_horizons()

    def rows(self, point: PointInTime, since: date = date.min) -> str:
        """A query for the outcomes known by that point. `since` spares reading older ones."""
        files = point.loads.active(self.name)
        from_files = f"""
            select customer_id, outcome_date, churned, 'file' as source, load_id from {self.raw(point.warehouse)}
            where {is_in("load_id", ids(files))} and {snapshots.is_not_replaced(files, "outcome_date")}
                and outcome_date between {literal(since)} and {literal(point.as_of)}"""
        return f"""
            from ({" union all ".join([from_files, *_labels_in_snapshots(point, since)])})
            qualify row_number() over (
                partition by outcome_date, customer_id order by churned is null, load_id desc, churned desc, source
            ) = 1"""


SOURCE = Outcomes()


def _complete_roles(staged: StagedLoad) -> None:
    """Find the date and the label where no usual name gives them, or every row would have left today."""
    roles = staged.roles
    if roles.get("label") and leaving_dates.holds_dates(staged, roles["label"]):
        roles["date"] = roles.pop("label")
    free = staged.free_columns
    dates = [column for column in free if leaving_dates.holds_dates(staged, column)]
    if "label" not in roles:
        said = [column for column in free if column not in dates and labels.says_who_left(staged, column)]
        if said:
            roles["label"] = _only(said, "label", "who has left")
        elif kinds := [column for column in free if labels.names_kinds_of_change(staged, column)]:
            raise ScoringError(
                f"By '{kinds[0]}', only some of its rows may be leavers. Add --col label={quote(kinds[0])} with "
                "--churned VALUE for each kind of leaving, or --col label= if every row is a leaver."
            )
    leaving = [column for column in dates if leaving_words.has_leaving_word(column)]
    is_vague = "date" not in staged.options.columns and not staged.predecessor
    if leaving and is_vague and not leaving_words.has_leaving_word(roles.get("date", "")):
        # A name for leaving beats a vague one such as `date` or `end_date`.
        roles["date"] = _only(leaving, "date", "when a customer left")
    elif "date" not in roles and not roles.get("month") and dates:
        plain = [column for column in dates if not headers.has_word(column, _OTHER_DATE)]
        if leaving or (plain and not roles.get("label")):
            roles["date"] = _only(leaving or plain, "date", "when a customer left")
        elif not (staged.options.date and roles.get("label")):
            raise ScoringError(_unclear(dates, "date", "when a customer left"))


def _month_ends(staged: StagedLoad, column: str, day: str) -> str:
    """SQL for each row's date, or its month's last day where a column of months writes each as its first day."""
    if not headers.has_word(column, _MONTH_NAME) or staged.warehouse.count(
        f"{staged.sheet.cells} where day({day}) > 1"
    ):
        return day
    # Snapshots whose months are written the same way already line up with it.
    is_usual = any(
        headers.has_word(load.mapping["roles"].get("date", ""), _MONTH_NAME) and load.data_through.day == 1
        for load in staged.loads.active("customers")
    )
    return day if is_usual else f"last_day({day})"


def _day_of_return(staged: StagedLoad) -> str | None:
    """SQL for the day on which a leaver came back, if the file has a column for it."""
    for column in staged.free_columns:
        if headers.has_word(column, _RETURN) and leaving_dates.holds_dates(staged, column):
            staged.notes.append(f"A leaver is back from the date in '{column}'.")
            return leaving_dates.read(staged, column, staged.values.moment(column, "date")).day
    return None


def _refuse_subscriptions(staged: StagedLoad, leaving: leaving_dates.LeavingDate) -> None:
    """Refuse a file in which many customers have a row that ended and one that has not, as after a change of plan."""
    ((ended, still_here),) = staged.warehouse.rows(f"""
        select count(*), count(*) filter (is_open) from (
            select bool_or(day is null) as is_open
            from (select {staged.identifier("id")} as id, {leaving.day} as day from {staged.sheet.cells})
            group by id having count(day) > 0)""")
    if still_here > max(2, 0.05 * ended):
        raise ScoringError(
            f"{still_here:,} of its customers have a row that ended and one that has not, so an end may be only a "
            "change of plan. Use `scoring load subscriptions`, or add --col label= if every end is a leaving.",
            swapping("To load it as subscriptions", "outcomes", "subscriptions"),
            adding("If every end is a leaving", "--col", "label="),
        )


def _only(columns: Sequence[str], role: str, meaning: str) -> str:
    if len(columns) > 1:
        raise ScoringError(_unclear(columns, role, meaning))
    return columns[0]


def _unclear(columns: Sequence[str], role: str, meaning: str) -> str:
    return (
        f"It is not clear which column says {meaning}: {listed(map(repr, columns), 'or')}. "
        f"Name it with --col {role}=COLUMN, or add --col {role}= if none does."
    )


def _labels_in_snapshots(point: PointInTime, since: date) -> Iterator[str]:
    """Queries for the labels in customer files, each dated by the day from which it can be known."""

    def window_end(day: date) -> date:
        # With no job to say how far a panel's label looks ahead, it is never safe to show.
        return max((horizon.after(day) for horizon in point.label_horizons()), default=date.max)

    for means, source, known_on in (("left", "extract", lambda day: day), ("leaves-next", "panel", window_end)):
        labelled = {
            day: loads
            for day, every in point.loads.by_date("customers", point.as_of).items()
            if (loads := [load for load in every if load.label_means == means])
            and since <= known_on(day) <= point.as_of
        }
        if labelled:
            dates = " ".join(f"when {literal(day)} then {literal(known_on(day))}" for day in labelled)
            yield f"""select customer_id, case snapshot_date {dates} end, churned, '{source}', load_id
                from ({CUSTOMERS.labelled_rows(point.warehouse, labelled)})"""
