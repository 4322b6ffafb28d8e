"""Finding the label of a customer file where no usual name gives it, and reading one that is a leaving date."""

from scoring.base.errors import ScoringError, adding, listed
from scoring.base.sqltext import is_in, name
from scoring.ingest import headers, spellings
from scoring.sources import labels, leaving_dates, leaving_words
from scoring.sources.staging import StagedLoad
from scoring.store.loads import ids, own_columns


def label_column(staged: StagedLoad) -> str | None:
    """The one column that is plainly a leaving date, or else a status with leavers, unless it is already an input."""
    inputs = own_columns(staged.loads.active(staged.kind))
    unused = staged.free_columns
    free = [each for each in unused if not headers.find(each, inputs)]
    dates = [
        each for each in free if leaving_words.names_leaving_date(each) and leaving_dates.holds_dates(staged, each)
    ]
    # A status was no label while it showed nobody as gone.
    found = dates or [each for each in unused if labels.is_status(staged, each) and not _had_leavers(staged, each)]
    if len(found) == 1:
        return found[0]
    if unclear := found or [each for each in free if labels.may_say_who_left(staged, each)]:
        raise ScoringError(
            f"{listed(map(repr, unclear), 'or')} could say who has left. If so, add --col label=COLUMN; if every row "
            "is a current customer, add --col label=.",
            *(adding("If one does", "--col", f"label={column}") for column in unclear),
            adding("If none does", "--col", "label="),
        )
    return None


def _had_leavers(staged: StagedLoad, column: str) -> bool:
    """Whether the column is already stored as an input, and has words for leaving there."""
    loads = staged.loads.active(staged.kind)
    stored = headers.find(column, own_columns(loads))
    return bool(stored) and bool(
        staged.warehouse.count(
            f"(from raw.customers where {is_in('load_id', ids(loads))} "
            f"and {is_in(f'lower({name(stored or column)}::varchar)', leaving_words.LEFT_VALUES)} limit 1)"
        )
    )


def has_left(staged: StagedLoad, leaving: leaving_dates.LeavingDate) -> str:
    """SQL for whether a row's customer has left by its date, going by the leaving date and any status beside it."""
    by_date = f"coalesce(left_on <= snapshot_date, case when {leaving.is_none} then false end)"
    status = next((each for each in staged.sheet.header if labels.is_status(staged, each)), None)
    if not status:
        return by_date
    # One who was won back keeps the old date, and one who expired never got a date.
    word = spellings.word(staged.sheet.cell(status))
    return f"""case when {is_in(word, leaving_words.STAYED_VALUES)} then false
        when {is_in(word, leaving_words.LEFT_VALUES)} and left_on is null then true else {by_date} end"""


def leaving_date(staged: StagedLoad) -> leaving_dates.LeavingDate:
    """The label as a leaving date."""
    column = staged.roles["label"]
    if staged.options.churned_value or staged.options.label_means == "leaves-next":
        raise ScoringError(f"The label '{column}' holds leaving dates, so --churned and --label-means do not apply.")
    leaving = leaving_dates.read(staged, column, staged.values.moment(column, "date"))
    leaving_dates.refuse_odd_placeholder(staged, column, leaving, "use a label of yes and no")
    staged.learnt["label_is_date"] = True
    staged.notes.append(f"A customer has left if '{column}' is a date up to the snapshot's.")
    return leaving
