"""Outcomes: who left and when, from files of leavers and from the labels in customer files."""

from collections.abc import Iterator
from datetime import date

from scoring.base import calendar
from scoring.base.errors import ScoringError
from scoring.base.sqltext import Relation, is_in, literal
from scoring.ingest import spellings
from scoring.sources import snapshots
from scoring.sources.builtin.customers import SOURCE as CUSTOMERS
from scoring.sources.labels import LABEL, label
from scoring.sources.roles import CUSTOMER_ID, MONTH, YEAR, Role, require
from scoring.sources.row_dates import date_from_columns
from scoring.sources.source import PointInTime, Source
from scoring.sources.staging import Coverage, RowRules, StagedLoad
from scoring.store.erased import CUSTOMER
from scoring.store.loads import Load, ids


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
    options = ("date", "replace", "churned_value")

    def read(self, staged: StagedLoad) -> RowRules:
        roles, given_date = staged.roles, staged.options.date
        require("outcomes", roles, staged.sheet.header, "id")
        dated = date_from_columns(staged)
        others = [column for column in staged.sheet.header if column not in roles.values()]
        if not roles.get("label") and len(others) > 3 and not (staged.options.columns or staged.predecessor):
            raise ScoringError(
                "It has many columns and no label, so it may not be a list of leavers. "
                "Name the label with --col label=COLUMN, or add --col label= if every row is a leaver."
            )
        columns = {"customer_id": staged.identifier("id"), "churned": label(staged) if roles.get("label") else "true"}
        faults, skips = [staged.unreadable("id", "customer_id"), staged.rounded("id")], []
        if dated:
            columns["outcome_date"] = dated[1]
            faults.append(staged.unreadable(dated[0], "outcome_date"))
            cell = staged.sheet.cell(roles[dated[0]])
            has_stayed = "churned is not true" if roles.get("label") else "true"
            skips.append((f"coalesce({spellings.is_blank(cell)}, true) and {has_stayed}", "'no leaving date'"))
        else:
            given_date = given_date or staged.default_date
            columns["outcome_date"] = literal(given_date)
        if not roles.get("label"):
            staged.notes.append("It has no label column, so every dated row is a leaver.")
        return RowRules(columns, faults, skips, unique=self.key, given_date=given_date)

    def coverage(self, staged: StagedLoad, rows: Relation) -> Coverage:
        # A date after this month is a notice or a placeholder, and says nothing of who else will leave by then.
        month_end = calendar.month_end(calendar.month_number(staged.warehouse.workspace.today()))
        ((first, last, left),) = staged.warehouse.rows(
            f"""select min(outcome_date), coalesce(max(outcome_date) filter (outcome_date <= ?), min(outcome_date)),
                count(*) filter (churned)
            from {rows}""",
            [month_end],
        )
        through = staged.options.date or last
        if through < last:
            raise ScoringError(f"--date {through} is where its coverage ends, but it has an outcome on {last}.")
        first = first.replace(day=1)
        staged.notes.append(
            f"An outcomes file with {left:,} leavers, taken to list all who left from {first} to {through}."
        )
        return Coverage(first, through)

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
