"""A column of leaving dates, in which a blank, a word for no or a placeholder means that the customer has not left."""

from dataclasses import dataclass

from scoring.base.calendar import DAY
from scoring.base.errors import ScoringError
from scoring.base.sqltext import is_in, literal
from scoring.ingest import spellings
from scoring.ingest.profiles import DATE_FORMS
from scoring.sources import leaving_words
from scoring.sources.later_dates import FIRST_REAL
from scoring.sources.staging import StagedLoad

# Systems write 'never' as the zero of their calendar, 1970 at the latest, or as a day that nobody will see.
_FAR_AHEAD = 20 * 365 * DAY
_UNREADABLE_PLACEHOLDER = r"(^|\D)(0000|0001|1899|1900|9999)|^0+([.,]0+)?$"
_FEWEST_SHARING, _FAR_BACK_DAYS = 5, 366


@dataclass(frozen=True)
class LeavingDate:
    """SQL on the cells: the date, null for a placeholder, and whether the cell says that there is none."""

    day: str
    is_none: str


def holds_dates(staged: StagedLoad, column: str) -> bool:
    """Whether the column has dates, or is named for them and has none yet."""
    profile, cell = staged.values.profile(column), staged.sheet.cell(column)
    if profile.count(DATE_FORMS) > (profile.filled - profile.counts["no"]) / 2:
        return True
    if not profile.count(("yes", "other")) and leaving_words.names_leaving_date(column):
        # Spreadsheet days, digits such as 20250309, or Unix time; a 1 would be a yes.
        return not staged.warehouse.count(f"{staged.sheet.cells} where try_cast({cell} as double) between 1 and 3000")
    return profile.count(DATE_FORMS) > 0 and leaving_words.has_leaving_word(column)


def read(staged: StagedLoad, column: str, written_day: str) -> LeavingDate:
    """The column as a leaving date. `written_day` is SQL for its date as written."""
    cell, today = staged.sheet.cell(column), staged.warehouse.workspace.today()
    is_placeholder = f"{written_day} not between {literal(FIRST_REAL)} and {literal(today + _FAR_AHEAD)}"
    says_no = is_in(spellings.word(cell), (*spellings.NO, *leaving_words.STAYED_VALUES, "never"))
    is_none = f"""coalesce(
        {is_placeholder},
        {spellings.is_blank(cell)} or {says_no} or regexp_matches({cell}, {literal(_UNREADABLE_PLACEHOLDER)}),
        true)"""
    return LeavingDate(f"case when not {is_placeholder} then {written_day} end", is_none)


def refuse_odd_placeholder(staged: StagedLoad, column: str, leaving: LeavingDate, fix: str) -> None:
    """Refuse one date on many rows, years before all others. It may mean 'not left' or 'left long ago'."""
    days = staged.warehouse.rows(
        f"select day, count(*) from (select {leaving.day} as day from {staged.sheet.cells}) where day is not null "
        "group by day order by day"
    )
    if len(days) < 4:
        return
    (first, count), (second, _) = days[:2]
    is_common = count >= max(_FEWEST_SHARING, 0.2 * sum(count for _, count in days))
    if is_common and (second - first).days > _FAR_BACK_DAYS:
        raise ScoringError(
            f"'{column}' is {first} on {count:,} rows, and no other date is near it. If that stands for customers who "
            f"have not left, leave it blank. If they have left, {fix}."
        )
