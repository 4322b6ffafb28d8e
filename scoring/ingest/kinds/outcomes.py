"""Outcome files: who left, and when."""

from scoring import calendar
from scoring.errors import ScoringError
from scoring.ingest import spellings
from scoring.ingest.draft import Coverage, Draft, Shape
from scoring.ingest.kinds.churn_columns import date_from_columns, label
from scoring.ingest.roles import require
from scoring.sqltext import literal


def shape(draft: Draft) -> Shape:
    roles, given_date = draft.roles, draft.options.date
    require("outcomes", roles, draft.sheet.header, "id")
    dated = date_from_columns(draft)
    others = [column for column in draft.sheet.header if column not in roles.values()]
    if not roles.get("label") and len(others) > 3 and not (draft.options.columns or draft.predecessor):
        raise ScoringError(
            "It has many columns and no label, so it may not be a list of leavers. "
            "Name the label with --col label=COLUMN, or add --col label= if every row is a leaver."
        )
    columns = {"customer_id": draft.identifier("id"), "churned": label(draft) if roles.get("label") else "true"}
    faults, skips = [draft.unreadable("id", "customer_id"), draft.rounded("id")], []
    if dated:
        columns["outcome_date"] = dated[1]
        faults.append(draft.unreadable(dated[0], "outcome_date"))
        cell = draft.sheet.cell(roles[dated[0]])
        has_stayed = "churned is not true" if roles.get("label") else "true"
        skips.append((f"coalesce({spellings.is_blank(cell)}, true) and {has_stayed}", "'no leaving date'"))
    else:
        given_date = given_date or draft.default_date
        columns["outcome_date"] = literal(given_date)
    if not roles.get("label"):
        draft.notes.append("It has no label column, so every dated row is a leaver.")
    return Shape(columns, faults, skips, key=("customer_id", "outcome_date"), given_date=given_date)


def coverage(draft: Draft) -> Coverage:
    # A date after this month is a notice or a placeholder, and says nothing of who else will leave by then.
    month_end = calendar.month_end(calendar.month_number(draft.warehouse.workspace.today()))
    ((first, last, left),) = draft.warehouse.rows(
        """select min(outcome_date), coalesce(max(outcome_date) filter (outcome_date <= ?), min(outcome_date)),
            count(*) filter (churned)
        from accepted""",
        [month_end],
    )
    through = draft.options.date or last
    if through < last:
        raise ScoringError(f"--date {through} is where its coverage ends, but it has an outcome on {last}.")
    first = first.replace(day=1)
    draft.notes.append(f"An outcomes file with {left:,} leavers, taken to list all who left from {first} to {through}.")
    return Coverage(first, through)
