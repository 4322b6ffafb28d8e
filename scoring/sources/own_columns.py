"""The user's own columns: which stored column each is, and its type, kept steady from load to load."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from scoring.base.errors import ScoringError, adding, unknown
from scoring.base.sqltext import literal, name, qualified
from scoring.ingest import headers, spellings
from scoring.ingest.profiles import DATE_FORMS, NUMBER_FORMS, Profile
from scoring.ingest.sheet import VALUE_BLANKED, Sheet
from scoring.ingest.values import Values
from scoring.sources.source import Source
from scoring.sources.staging import RowRules, StagedLoad
from scoring.store.column_types import DATE_TYPES, SQL_TYPES, converted, holding_both
from scoring.store.database import Database
from scoring.store.loads import own_columns as column_types

# A column of numbers or dates keeps its type through this share of stray words, or one of them.
_STRAY_SHARE = 0.01
_DATE_NAME = re.compile(r"(?i:(date|timestamp|[_ ](at|on)|日期)$|^(date[_ ]|dob$|sign.?up$|joined$))|[a-z](At|On)$")
# Words that can also name an amount or a duration, so that only numbers far too large for those are dates.
_TIME_WORDS = r"time|ts|day|created|updated|modified|start|end|since|until|due|expir\w*|last|seen|login|\w*时间\w*"
_NO_TIME = r"total|sum|count|duration|by|id"
_SPREADSHEET_DAYS = (3_000, 80_000)
_DIGITS_AND_UNIX = ((19_000_101, 20_991_231), (1e8, 5e9), (1e11, 5e12))
_FORMS = {"number": NUMBER_FORMS, "date": DATE_FORMS, "yes/no": ("yes", "no")}


@dataclass(frozen=True)
class OwnColumn:
    stored_name: str
    type: str
    expression: str
    has_role: bool = False
    is_key: bool = False


def read_all(staged: StagedLoad, source: Source, rules: RowRules) -> list[OwnColumn]:
    """The file's columns that have no role, after those that the source stores under the user's names."""
    if not source.keeps_own_columns:
        return []
    sheet = staged.sheet
    # A separator at the end of each line makes a column with no name and no values.
    written = [
        column
        for column in staged.free_columns
        if column != f"column_{sheet.header.index(column) + 1}" or staged.values.profile(column).filled
    ]
    as_text = _named(staged.options.text_columns, written)
    with_roles = [
        OwnColumn(stored, type_, column, True, column == "row_key") for column, (stored, type_) in rules.renamed.items()
    ]
    reserved = [*source.columns, *(column.stored_name for column in with_roles)]
    names = stored_names(written, staged.warehouse.types(source.raw(staged.warehouse)), reserved)
    earlier = column_types(staged.loads.active(source.stored_with))
    columns = [
        _read_column(
            sheet, staged.values, column, stored, "text" if column in as_text else earlier.get(stored, "blank")
        )
        for column, stored in names.items()
    ]
    staged.own_types.update({column.stored_name: column.type for column in columns})
    if planned := [names.get(column, column) for column in _named(staged.options.planned, sheet.header)]:
        if wrong := [
            column for column in planned if staged.own_types.get(column, "date") not in (*DATE_TYPES, "blank")
        ]:
            raise ScoringError(f"--planned is for columns of dates, and '{wrong[0]}' holds none.")
        staged.learnt["planned"] = planned
    return [*with_roles, *columns]


def _named(wanted: Sequence[str], written: Sequence[str]) -> list[str]:
    """The columns that an option names, as the file spells them."""
    found = [headers.find(column, written) or "" for column in wanted]
    if "" in found:
        raise unknown("column of your own", wanted[found.index("")], written)
    return found


def stored_names(written: Sequence[str], stored: Iterable[str], reserved: Iterable[str]) -> dict[str, str]:
    """The stored column for each written name: one of the same name whatever its case or spacing, else a new one."""
    wanted = dict(zip(written, headers.unique(written, reserved), strict=True))
    free = [column for column in stored if column not in reserved and column not in wanted.values()]
    for source, column in wanted.items():
        if column not in stored and (match := headers.find(column, free)):
            wanted[source] = match
            free.remove(match)
    return wanted


def _read_column(sheet: Sheet, values: Values, written: str, stored_name: str, earlier_type: str) -> OwnColumn:
    profile, cell = values.profile(written), sheet.cell(written)
    type_ = first_type(sheet, written, profile) if earlier_type == "blank" else earlier_type
    if type_ == "yes/no":
        expression = values.yes_no(written)
        if profile.count(_FORMS[type_]) == profile.filled or not _unreadable(sheet, written, expression):
            return OwnColumn(stored_name, type_, expression)
        # A third answer has appeared. The column becomes text, and its earlier values read 'Yes' and 'No'.
        return OwnColumn(stored_name, "text", values.text(written))
    if type_ in ("blank", "text"):
        return OwnColumn(stored_name, type_, values.text(written))

    expression = values.number(written) if type_ == "number" else values.moment(written, "timestamp")
    is_clean = profile.count(NUMBER_FORMS) == profile.filled if type_ == "number" else values.is_iso(cell)
    strays = 0 if is_clean else _unreadable(sheet, written, expression)
    if strays > max(1, _STRAY_SHARE * profile.filled):
        if earlier_type == "blank":
            return OwnColumn(stored_name, "text", values.text(written))
        example = sheet.database.value(
            f"select min({cell}) from {sheet.cells} where {_is_unreadable(cell, expression)}"
        )
        raise ScoringError(
            f"'{written}' held {type_}s in earlier loads, but {strays:,} of its values, such as '{example}', are not. "
            f"Check that the columns have not shifted. To keep it as text from now on, add --text {literal(written)}.",
            adding("To keep it as text", "--text", written),
        )
    if strays:
        reason = f"""{literal(f"'{written}' has '")} || {cell} || {literal(f"', which is not a {type_}")}"""
        sheet.database.execute(f"""
            insert into {sheet.aside} select line, '{VALUE_BLANKED}', {reason}, {sheet.row_text}
            from {sheet.cells} where {_is_unreadable(cell, expression)}""")
    if type_ != "number":
        has_clock = sheet.database.value(
            f"select true from (select {expression} as value from {sheet.cells}) where value <> value::date limit 1"
        )
        type_ = "time" if has_clock or type_ == "time" else "date"
    return OwnColumn(stored_name, type_, f"({expression})::{SQL_TYPES[type_]}")


def _is_unreadable(cell: str, expression: str) -> str:
    return f"not {spellings.is_blank(cell)} and ({expression}) is null"


def _unreadable(sheet: Sheet, written: str, expression: str) -> int:
    cell = sheet.cell(written)
    texts = f"(select text as {cell}, row_count from ({sheet.value_counts(cell)}))"
    return int(
        sheet.database.value(f"select sum(row_count) from {texts} where {_is_unreadable(cell, expression)}") or 0
    )


def first_type(sheet: Sheet, written: str, profile: Profile) -> str:
    """The type of a column that no earlier load has typed."""
    if not profile.filled:
        return "blank"
    if profile.count(_FORMS["yes/no"]) == profile.filled:
        # A lone letter is as likely a code, such as F for female.
        is_letter = len(profile.examples.keys() - {"blank"}) == 1 and len(profile.example_outside(())) == 1
        return "text" if is_letter else "yes/no"
    for type_ in ("number", "date"):
        strays = profile.filled - profile.count(_FORMS[type_])
        if strays <= max(1, _STRAY_SHARE * profile.filled) and strays < profile.filled / 5:
            if type_ == "number" and profile.counts["code"]:
                return "text"
            return "date" if type_ == "number" and holds_numbered_dates(sheet, written) else type_
    return "text"


def holds_numbered_dates(sheet: Sheet, written: str, *, is_date_name: bool = False) -> bool:
    """Whether a column named like a date or time holds spreadsheet days, digits such as 20240131, or Unix time."""
    is_date_name = is_date_name or bool(_DATE_NAME.search(written))
    if not is_date_name and (not headers.has_word(written, _TIME_WORDS) or headers.has_word(written, _NO_TIME)):
        return False
    number = f"try_cast({sheet.cell(written)} as double)"
    ((low, high),) = sheet.database.rows(
        f"select min({number}), max({number}) from {sheet.cells} where isfinite({number})"
    )
    spans = [*_DIGITS_AND_UNIX, *([_SPREADSHEET_DAYS] if is_date_name else [])]
    return low is not None and any(first <= low and high <= last for first, last in spans)


def make_room(
    database: Database, tables: Sequence[str], columns: Sequence[OwnColumn], used: Mapping[str, str]
) -> dict[str, str]:
    """SQL for each value in its stored type, after adding or widening the stored columns.

    `used` has the type that any earlier load, withdrawn or not, gave each column.
    """
    stored, values = database.types(qualified(tables[0])), {}
    for column in columns:
        quoted, own, had = name(column.stored_name), SQL_TYPES[column.type], stored.get(column.stored_name)
        if had is None or used.get(column.stored_name, "blank") == "blank":
            needed = own
        else:
            needed = had if column.type == "blank" else holding_both(had, own)
        for table in map(qualified, tables):
            if had is None:
                # DuckDB would take a third of the insert to seek a dictionary of keys.
                method = " using compression zstd" * column.is_key
                database.execute(f"alter table {table} add column {quoted} {needed}{method}")
            elif had != needed:
                database.execute(
                    f"alter table {table} alter {quoted} type {needed} using {converted(quoted, had, needed)}"
                )
        values[column.stored_name] = converted(quoted, own, needed)
    return values
