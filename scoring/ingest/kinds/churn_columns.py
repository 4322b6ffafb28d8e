"""The date and the label, as customer and outcome files both have them."""

from scoring.errors import ScoringError, listed
from scoring.ingest import dates, spellings
from scoring.ingest.draft import Draft
from scoring.sqltext import is_in, literal

_LEFT = (
    "churn",
    "churned",
    "churner",
    "left",
    "lost",
    "exited",
    "cancelled",
    "canceled",
    "attrited customer",
    "流失",
    "已流失",
)
_STAYED = (
    "no churn", "not churned", "non-churner", "stay", "stayed", "retained", "active", "current", "existing customer",
    "未流失", "留存", "在网",
)  # fmt: skip


def date_from_columns(draft: Draft) -> tuple[str, str] | None:
    """The role that dates each row and SQL for that date, if the file has one. Leaves only the roles that it used."""
    roles, sheet = draft.roles, draft.sheet
    if roles.get("date") == "":
        drop_date_roles(draft)
        return None
    if not roles.get("date") and roles.get("year") and roles.get("month"):
        year, month = (
            f"regexp_replace({spellings.narrow(sheet.cell(roles[role]))}, '[.]0$|[年月]$', '')"
            for role in ("year", "month")
        )
        months = literal(dates.MONTHS)
        number = f"coalesce(try_cast({month} as integer), list_position({months}, lower(left({month}, 3))))"
        if draft.warehouse.value(f"select {number} as month from cells where month is not null limit 1") in range(
            1, 13
        ):
            return "month", f"last_day(try_cast({year} || '-' || {number} || '-1' as date))"
    column = roles.get("date") or roles.get("month")
    drop_date_roles(draft)
    if not column:
        return None
    roles["date"] = column
    return "date", draft.values.moment(column, "date")


def drop_date_roles(draft: Draft) -> None:
    for role in ("date", "year", "month"):
        if draft.roles.get(role):
            del draft.roles[role]


def label(draft: Draft) -> str:
    """SQL for whether each row's label says 'left'. A blank label is unknown."""
    column = draft.roles["label"]
    cell = draft.sheet.cell(column)
    word = spellings.word("text")
    words = draft.warehouse.column(
        f"""select distinct {word} from (select distinct {cell} as text from cells where not {spellings.is_blank(cell)})
        order by 1 limit 50"""
    )
    if chosen := draft.options.churned_value or draft.remembered.get("churned_value"):
        draft.learnt["churned_value"] = chosen
        wanted = draft.warehouse.value(f"select {word} from (select ? as text)", [chosen])
        if len(words) > 2 or (len(words) == 2 and wanted not in words):
            raise ScoringError(
                f"The label '{column}' should be '{chosen}' or one other value, but it has {_quoted(words)}."
            )
        return draft.values.yes_no(
            column, f"case when not {spellings.is_blank('text')} then {word} = {literal(wanted)} end"
        )
    yes, no = (*spellings.YES, *_LEFT, "1", "1.0", "1,0"), (*spellings.NO, *_STAYED, "0", "0.0", "0,0")
    if set(words) - {*yes, *no}:
        if len(words) > 2:
            raise ScoringError(
                f"The label '{column}' has more than two values: {_quoted(words)}. It should say only whether a "
                "customer left, or be blank. Correct it, or choose another column with --col label=COLUMN."
            )
        raise ScoringError(
            f"The label '{column}' has {_quoted(words)}. Say which value means a leaver with --churned VALUE."
        )
    return draft.values.yes_no(column, f"case when {is_in(word, yes)} then true when {is_in(word, no)} then false end")


def _quoted(words: list[str]) -> str:
    return listed(map(repr, words))
