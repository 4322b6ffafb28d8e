"""The forms that a column's values take, judged from all its rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from scoring.base.sqltext import is_in
from scoring.ingest import dates, spellings
from scoring.ingest.sheet import Sheet
from scoring.ingest.spellings import matches

# 'point' and 'comma' name the decimal mark; '1.234' and '1,234' could have either.
NUMBER_FORMS = ("whole", "code", "point", "comma", "1.234", "1,234")
DATE_FORMS = ("date", "dmy", "mdy", "dmy or mdy")
WHOLE_TYPES = ("bigint", "ubigint")
SAMPLE_ROWS, _SAMPLE_CELLS = 10_000, 1_000_000
# A query for each column reads a long table fastest, but takes too long to plan for a wide one.
_MOST_COLUMNS_APART, _COLUMNS_AT_ONCE = 40, 250
# Placeholders such as 0001-01-01, and 24:00, are left to the careful reading.
_DAY, _CLOCK = r"[12][0-9]{3}-[0-9]{2}-[0-9]{2}", r"[ T](?:[01][0-9]|2[0-3]):[0-9]{2}:[0-9]{2}(?:\.[0-9]{1,6})?"
_ISO, _ISO_WITH_ZONE = f"{_DAY}(?:{_CLOCK})?", f"{_DAY}{_CLOCK}(?:Z|[+-][0-9]{{2}}(?::[0-9]{{2}})?)"
_WHOLE = r"[+-]?\d+"
_THREE_AFTER = r"[+-]?[1-9]\d?\d?{}\d\d\d"


@dataclass
class Profile:
    """How many of a column's values take each form, with an example of each."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)
    is_plain: bool = True
    # How many different values were judged.
    judged_count: int = 0

    def count(self, forms: Iterable[str]) -> int:
        return sum(self.counts[form] for form in forms)

    @property
    def filled(self) -> int:
        return self.counts.total() - self.counts["blank"]

    @property
    def seldom_repeats(self) -> bool:
        return self.judged_count > 0.9 * self.counts.total()

    def example_outside(self, forms: Iterable[str]) -> str:
        """An example of a value that is not blank and takes none of these forms."""
        return next(value for form, value in self.examples.items() if form not in (*forms, "blank"))


class Profiler:
    """Columns are named as in the sheet's `cells`. `year` is that of dates that have none."""

    def __init__(self, sheet: Sheet, year: int | None) -> None:
        self._sheet, self._database, self._year = sheet, sheet.database, year
        self._iso_times: dict[str, str | None] = {}

    def profiles(self, cells: Sequence[str]) -> dict[str, Profile]:
        profiles = self._of_typed(cells)
        texts, rows = [cell for cell in cells if cell not in profiles], self._sheet.cells
        if not texts:
            return profiles
        size = min(SAMPLE_ROWS, _SAMPLE_CELLS // len(texts))
        profiles |= self._of_counted(_counted_together(texts, f"{rows} limit {size}"))
        # A sample that is plainly text settles it, since text holds whatever comes later.
        unsettled = [cell for cell in texts if profiles[cell].counts["other"] <= size / 2]
        if not unsettled or self._database.count(f"(select line from {rows} limit {size + 1})") <= size:
            return profiles
        # Times seldom repeat, so judging each would be most of a load. Those that a program wrote need none of it.
        for cell in [cell for cell in unsettled if profiles[cell].counts.keys() == {"date"} and self.iso_times(cell)]:
            profiles[cell].counts["date"] = self._database.value(f"select count({cell}) from {rows}")
            unsettled.remove(cell)
        # Nor do amounts, and of those one value stands for all that have its shape.
        amounts = [cell for cell in unsettled if profiles[cell].seldom_repeats]
        others, is_wide = [cell for cell in unsettled if cell not in amounts], len(unsettled) > _MOST_COLUMNS_APART
        for columns, key in ((amounts, _shape("text")), (others, "text")):
            for first in range(0, len(columns), _COLUMNS_AT_ONCE):
                some = columns[first : first + _COLUMNS_AT_ONCE]
                counted = _counted_together(some, rows, key) if is_wide else self._counted_apart(some, key)
                profiles |= self._of_counted(counted)
        return profiles

    def _counted_apart(self, cells: Sequence[str], key: str) -> str:
        """The same as `_counted_together`, by a query for each column."""
        return " union all ".join(
            f"select '{cell}' as cell, * from ({self._sheet.value_counts(cell)})"
            if key == "text"
            else f"""select '{cell}' as cell, min(text) as text, count(*) as row_count
                from (select {cell} as text from {self._sheet.cells}) where text is not null group by {key}"""
            for cell in cells
        )

    def _of_counted(self, counted: str) -> dict[str, Profile]:
        profiles: dict[str, Profile] = defaultdict(Profile)
        for cell, form, day, is_plain, count, example, judged in self._database.rows(_forms_query(counted)):
            if day and (found := dates.read_day(day, self._year)) and found.form != "no year":
                form = found.form
            profile = profiles[cell]
            profile.counts[form] += count
            profile.judged_count += judged
            profile.examples[form] = min(example, profile.examples.get(form, example))
            profile.is_plain &= is_plain or form not in NUMBER_FORMS
        return profiles

    def _of_typed(self, cells: Sequence[str]) -> dict[str, Profile]:
        """The profiles of the columns whose type already says what their values are."""
        tests: dict[tuple[str, str], tuple[str, str]] = {}
        for cell in cells:
            value, type_ = self._sheet.typed(cell) or ("", "")
            if type_ in WHOLE_TYPES:
                forms = {"whole": f"{value} < {10**15}", "code": f"{value} >= {10**15}"}
            elif type_ == "double":
                forms = {"point": f"isfinite({value})", "blank": f"not isfinite({value})"}
            else:
                forms = {"date": "true"} if type_ and self.iso_times(cell) else {}
            tests |= {(cell, form): (value, test) for form, test in forms.items()}
        profiles: dict[str, Profile] = defaultdict(Profile)
        if tests:
            taking = [f"case when {test} then {value} end" for value, test in tests.values()]
            figures = ", ".join(f"count({each}), min({each})::varchar" for each in taking)
            (found,) = self._database.rows(f"select {figures} from {self._sheet.cells}")
            for (cell, form), count, example in zip(tests, found[::2], found[1::2], strict=True):
                profile = profiles[cell]
                if count:
                    profile.counts[form], profile.examples[form] = count, example
        return profiles

    def iso_times(self, cell: str) -> str | None:
        """SQL for the column as times, if each value is a real ISO date or time, all with a zone or all without."""
        if cell not in self._iso_times:
            self._iso_times[cell] = self._typed_times(cell) if self._sheet.typed(cell) else self._written_times(cell)
        return self._iso_times[cell]

    def _typed_times(self, cell: str) -> str | None:
        value, type_ = self._sheet.typed(cell) or ("", "")
        is_real = f"select min({value}) >= '1000-01-02' and max({value}) < '2999-12-31' from {self._sheet.cells}"
        if type_ not in ("date", "timestamp", "timestamptz") or not self._database.value(is_real):
            return None
        return f"{value}::timestamp" if type_ == "date" else value

    def _written_times(self, cell: str) -> str | None:
        rows = f"{self._sheet.cells} where {cell} is not null"
        first = self._database.value(f"select {cell} from {rows} limit 1")
        type_, pattern = ("timestamp", _ISO) if re.fullmatch(_ISO, first or "") else ("timestamptz", _ISO_WITH_ZONE)
        is_sound = f"{matches(cell, pattern)} and try_cast({cell} as timestamp) is not null"
        has_strays = not first or self._database.value(f"select true from {rows} and not ({is_sound}) limit 1")
        return None if has_strays else f"{cell}::{type_}"


def _shape(text: str) -> str:
    """SQL for keys that are equal only for texts of one form.

    Of digits with a sign and a mark, the form follows from their length, the mark's place and how they start.
    """
    others = f"case when not {matches(text, r'-?[0-9]+([.,][0-9]+)?')} then {text} end"
    starts = ", ".join(f"starts_with({text}, '{start}')" for start in ("0", "-", "-0"))
    return f"{others}, strlen({text}), strpos({text}, '.'), strpos({text}, ','), {starts}"


def _counted_together(cells: Sequence[str], rows: str, key: str = "text") -> str:
    """A query for the `row_count` and the least `text` of each group in each `cell`. `key` is SQL on `text`."""
    values = f"unpivot (select {', '.join(cells)} from {rows}) on columns(*) into name cell value text"
    least = "text" if key == "text" else "min(text) as text"
    return f"select cell, {least}, count(*) as row_count from ({values}) group by cell, {key}"


def _forms_query(counted: str) -> str:
    """A query for how many of each column's values take each form, with an example.

    Values that may be dates are counted by the text of their day, which is yet to be parsed.
    """
    return rf"""
        with plain as (select *, {matches("text", spellings.PLAIN_NUMBER)} as is_plain from ({counted})),
        spelt as (
            select
                *,
                case when is_plain then text else {spellings.bare_number("text")} end as bare,
                case when not is_plain then {dates.parts("text")}.day end as written_day
            from plain
        )
        select
            cell,
            case
                when {matches("text", spellings.CODE)} then 'code'
                when {matches("bare", _WHOLE)} then 'whole'
                when {matches("bare", _THREE_AFTER.format("[.]"))} then '1.234'
                when is_plain then 'point'
                when {matches("bare", _THREE_AFTER.format(","))} then '1,234'
                when {matches("bare", spellings.POINT_NUMBER)} and {matches("bare", spellings.COMMA_NUMBER)} then
                    'whole'
                when {matches("bare", spellings.POINT_NUMBER)} then 'point'
                when {matches("bare", spellings.COMMA_NUMBER)} then 'comma'
                when {spellings.is_blank("text")} then 'blank'
                when {is_in(spellings.word("text"), spellings.YES)} then 'yes'
                when {is_in(spellings.word("text"), spellings.NO)} then 'no'
                when {matches("written_day", dates.ISO)} and try_cast(written_day as date) is not null then 'date'
                else 'other'
            end as form,
            case when form = 'other' then written_day end,
            is_plain,
            sum(row_count)::bigint,
            min(text),
            count(*)
        from spelt
        group by all
        order by 5 desc, 2, 3"""
