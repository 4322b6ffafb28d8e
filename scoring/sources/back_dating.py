"""Refusing a snapshot whose own dates show that it was made after the day it is dated."""

from collections.abc import Mapping
from shlex import quote

from scoring.base.errors import ScoringError, adding
from scoring.base.sqltext import Relation, literal
from scoring.ingest import headers
from scoring.sources import later_dates, leaving_words
from scoring.sources.staging import StagedLoad

# Words in the name of a date that is written only once it has come.
_PAST_DATE = r"last|latest|recent|created|updated|modified|signup|signed|joined|registered|opened|paid|login|seen"
# As in `paid_through`.
_END_OF_TERM = r"through|thru|until|till|to"


def refuse_later_dates(staged: StagedLoad, rows: Relation, dates: Mapping[str, str]) -> None:
    """Refuse rows with dates after their `snapshot_date`. `dates` has SQL for each column of dates, by its name."""
    planned = {*later_dates.planned(staged.loads.active(staged.kind)), *staged.learnt.get("planned", ())}
    today = literal(staged.warehouse.workspace.today())
    for column, value in dates.items():
        is_past = leaving_words.has_leaving_word(column) or headers.has_word(column, _PAST_DATE)
        is_planned = headers.has_word(column, later_dates.PLANNED_DATE) and not is_past
        if column in planned or is_planned or headers.has_word(column, _END_OF_TERM):
            continue
        # A day's slack, for other time zones and an export that runs after midnight.
        ((filled, later, newest, ahead),) = staged.warehouse.rows(f"""
            select count(day), count(*) filter (is_later), max(day) filter (is_later),
                count(*) filter (day > {today} and day <= {literal(later_dates.LAST_REAL)})
            from (select *, day > snapshot_date + 1 and day <= {today} as is_later
                from (select snapshot_date, ({value})::date as day from {rows}))""")
        tolerated = max(1, 0.01 * filled)
        # A column with days still to come is set in advance, whatever it is called.
        if later > tolerated and (is_past or ahead <= tolerated):
            raise ScoringError(
                f"'{column}' has {later:,} dates after the snapshot's own, up to {newest}, so the table was made later "
                "than it is dated, and a model would learn from hindsight. Load it with the --date on which it was "
                f"exported. If those dates are known in advance, add --planned {quote(column)}.",
                adding("If those dates are known in advance", "--planned", column),
            )
