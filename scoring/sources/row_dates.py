"""The date of each row, from a date column or from a year and a month."""

from scoring.base.sqltext import literal
from scoring.ingest import dates, spellings
from scoring.sources.staging import StagedLoad


def date_from_columns(staged: StagedLoad) -> tuple[str, str] | None:
    """The role that dates each row and SQL for that date, if the file has one. Leaves only the roles that it used."""
    roles = staged.roles
    if roles.get("date") == "":
        drop_date_roles(staged)
        return None
    if not roles.get("date") and (day := month_end(staged)):
        return "month", day
    column = roles.get("date") or roles.get("month")
    drop_date_roles(staged)
    if not column:
        return None
    roles["date"] = column
    return "date", staged.values.moment(column, "date")


def month_end(staged: StagedLoad) -> str | None:
    """SQL for the last day of each row's month, if the file has columns for the year and the month."""
    roles, sheet = staged.roles, staged.sheet
    if not (roles.get("year") and roles.get("month")):
        return None
    year, month = (
        f"regexp_replace({spellings.narrow(sheet.cell(roles[role]))}, '[.]0$|[年月]$', '')"
        for role in ("year", "month")
    )
    number = f"coalesce(try_cast({month} as integer), list_position({literal(dates.MONTHS)}, lower(left({month}, 3))))"
    first = staged.warehouse.value(f"select {number} as month from {sheet.cells} where month is not null limit 1")
    return f"last_day(try_cast({year} || '-' || {number} || '-1' as date))" if first in range(1, 13) else None


def drop_date_roles(staged: StagedLoad) -> None:
    for role in ("date", "year", "month"):
        if staged.roles.get(role):
            del staged.roles[role]
