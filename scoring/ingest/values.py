"""Reading a sheet's columns as ids, numbers, dates or yes and no, judged from all their rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any

from scoring.base.errors import ScoringError
from scoring.base.sqltext import is_in, literal
from scoring.ingest import dates, spellings
from scoring.ingest.moments import DateStyle, moments_query
from scoring.ingest.named_zones import zone_in_name
from scoring.ingest.options import LoadOptions
from scoring.ingest.sheet import Sheet
from scoring.ingest.spellings import matches

# 'point' and 'comma' name the decimal mark; '1.234' and '1,234' could have either.
NUMBER_FORMS = ("whole", "code", "point", "comma", "1.234", "1,234")
DATE_FORMS = ("date", "dmy", "mdy", "dmy or mdy")
_SAMPLE_ROWS = 10_000
_COLUMNS_AT_ONCE = 20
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

    def count(self, forms: Iterable[str]) -> int:
        return sum(self.counts[form] for form in forms)

    @property
    def filled(self) -> int:
        return self.counts.total() - self.counts["blank"]

    def example_outside(self, forms: Iterable[str]) -> str:
        """An example of a value that is not blank and takes none of these forms."""
        return next(value for form, value in self.examples.items() if form not in (*forms, "blank"))


class Values:
    """SQL expressions on `cells` for a sheet's columns, and the conventions that reading them settled."""

    def __init__(
        self, sheet: Sheet, options: LoadOptions, remembered: Mapping[str, Any], id_columns: Iterable[str], today: date
    ) -> None:
        self._sheet, self._database, self._options, self._remembered = sheet, sheet.database, options, remembered
        self._judged = [name for name in sheet.header if name not in id_columns]
        self._today = today
        self.conventions: dict[str, str] = {}
        self._iso_types: dict[str, str | None] = {}

    def profile(self, name: str) -> Profile:
        return self._profiles[self._sheet.cell(name)]

    @cached_property
    def _profiles(self) -> dict[str, Profile]:
        """The profile of each judged column, by its name in `cells`.

        Many columns share a query, which is far cheaper to plan than one for each.
        """
        cells = [self._sheet.cell(name) for name in self._judged]
        sample = (
            f"unpivot (select {', '.join(cells)} from {self._sheet.cells} limit {_SAMPLE_ROWS}) "
            "on columns(*) into name cell value text"
        )
        profiles = self._profile(f"select cell, text, count(*) as row_count from ({sample}) group by all")
        # A sample that is plainly text settles it, since text holds whatever comes later.
        open_cells = [cell for cell in cells if profiles[cell].counts["other"] <= _SAMPLE_ROWS / 2]
        if open_cells and self._database.count(f"(from {self._sheet.cells} limit {_SAMPLE_ROWS + 1})") > _SAMPLE_ROWS:
            # Times seldom repeat, so judging each would be most of a load. Those that a program wrote need none of it.
            for cell in [cell for cell in open_cells if profiles[cell].counts.keys() == {"date"} and self.is_iso(cell)]:
                profiles[cell].counts["date"] = self._database.value(f"select count({cell}) from {self._sheet.cells}")
                open_cells.remove(cell)
            counts = [f"select '{cell}' as cell, * from ({self._sheet.value_counts(cell)})" for cell in open_cells]
            for first in range(0, len(counts), _COLUMNS_AT_ONCE):
                profiles.update(self._profile(" union all ".join(counts[first : first + _COLUMNS_AT_ONCE])))
        return profiles

    def _profile(self, counted: str) -> dict[str, Profile]:
        profiles: dict[str, Profile] = defaultdict(Profile)
        for cell, form, day, is_plain, count, example in self._database.rows(_forms_query(counted)):
            if day and (found := dates.read_day(day, self._options.year)) and found.form != "no year":
                form = found.form
            profile = profiles[cell]
            profile.counts[form] += count
            profile.examples[form] = min(example, profile.examples.get(form, example))
            profile.is_plain &= is_plain or form not in NUMBER_FORMS
        return profiles

    def identifier(self, name: str) -> str:
        """SQL for the column as ids, exactly as written.

        The exception is zeros after a point on every id, which a data frame or a warehouse added.
        """
        cell = self._sheet.cell(name)
        has_points = self._all_match(cell, r"\d+\.0+|NaN")
        return spellings.text_value(f"split_part({cell}, '.', 1)" if has_points else cell)

    def number(self, name: str, *, scales_percent: bool = True) -> str:
        """SQL for the column as numbers, null where a value is not one."""
        profile, cell = self.profile(name), self._sheet.cell(name)
        is_ambiguous = profile.count(("1.234", "1,234"))
        decimal = self._decimal_mark(name) if is_ambiguous else "."
        if profile.is_plain and decimal == "." and not profile.count(("other", "yes", "no")):
            return spellings.finite(f"try_cast({cell} as double)")
        value = spellings.number_value("text", decimal, scales_percent=scales_percent)
        return self._looked_up(name, f"select text, {value} as value from ({self._distinct(name)})")

    def yes_no(self, name: str, true_for: str | None = None) -> str:
        """SQL for the column as true or false. `true_for` is SQL on `text` that replaces the usual spellings."""
        value = true_for or spellings.yes_no_value("text")
        pairs = self._database.rows(
            f"select text, {value} as value from ({self._distinct(name)}) where value is not null"
        )
        cell = self._sheet.cell(name)
        yes, no = ([text for text, value in pairs if value is wanted] for wanted in (True, False))
        return f"case when {is_in(cell, yes)} then true when {is_in(cell, no)} then false end"

    def moment(self, name: str, as_type: str = "timestamptz", zone: str | None = None) -> str:
        """SQL for a column known to hold dates or times, as a TIMESTAMPTZ, or as a local TIMESTAMP or DATE.

        A time with no zone is in the one that the column's name gives, else in `zone`, else in the workspace's.
        """
        cell, numbers, zone = self._sheet.cell(name), self._number_reading(name), zone_in_name(name) or zone
        if not zone and self.is_iso(cell):
            return f"{cell}::{self._iso_types[cell]}::{as_type}"
        if as_type == "timestamptz":
            # Logs can have as many distinct times as rows, so the two usual forms are read in place.
            if numbers == "unix" and self._all_match(cell, r"-?\d+(\.\d+)?"):
                return dates.from_unix(f"try_cast({cell} as double)")
            if not zone and self._all_match(cell, dates.ISO):
                return f"try_cast({cell} as timestamptz)"
            if zone and self._all_match(cell, dates.ISO_WITH_NO_ZONE):
                return f"timezone({literal(zone)}, try_cast({cell} as timestamp))"
        style = DateStyle(
            name, self._date_order(name), numbers, self._options.year, zone, self._options.date or self._today
        )
        lookup = moments_query(self._database, self._distinct(name), style)
        return self._looked_up(name, f"select text, moment::{as_type} as value from ({lookup})")

    def is_iso(self, cell: str) -> bool:
        """Whether every value is a real ISO date or time, all with a zone or all without, which a cast then reads."""
        if cell not in self._iso_types:
            first = self._database.value(f"select {cell} from {self._sheet.cells} where {cell} is not null limit 1")
            type_, pattern = ("timestamp", _ISO) if re.fullmatch(_ISO, first or "") else ("timestamptz", _ISO_WITH_ZONE)
            is_sound = f"{matches(cell, pattern)} and try_cast({cell} as timestamp) is not null"
            stray = f"select true from {self._sheet.cells} where {cell} is not null and not ({is_sound}) limit 1"
            self._iso_types[cell] = type_ if first and not self._database.value(stray) else None
        return bool(self._iso_types[cell])

    def _all_match(self, cell: str, pattern: str) -> bool:
        return (
            self._database.value(f"select {cell} from {self._sheet.cells} where not {matches(cell, pattern)} limit 1")
            is None
        )

    def _distinct(self, name: str) -> str:
        return f"select text from ({self._sheet.value_counts(self._sheet.cell(name))})"

    def _looked_up(self, name: str, query: str) -> str:
        """SQL that looks each cell up in the query's `text` and `value`.

        Costly parsing is then done once for each distinct value, not for each row.
        """
        cell = self._sheet.cell(name)
        values = self._database.temp_table(f"values of {cell}", query)
        return f"(select value from {values} where text = {cell})"

    def _number_reading(self, name: str) -> str:
        """What the bare numbers in a column of dates are: 'digits' such as 20240131, 'unix' or 'serial'."""
        cell = self._sheet.cell(name)
        ((median, digit_share, example),) = self._database.rows(f"""
            select
                median(nullif(try_cast(replace(text, ',', '.') as double), 0)),
                avg({matches("text", dates.DIGIT_DATE)}::integer),
                quantile_disc(text, 0.5)
            from (select {cell} as text from {self._sheet.cells} where not {spellings.is_blank(cell)} limit
                {_SAMPLE_ROWS})""")
        day = example and dates.read_day(
            self._database.value(f"select {dates.parts(literal(example))}.day"), self._options.year
        )
        is_number = median is not None and median >= 3_000
        if day and day.form == "no year" and not is_number:
            raise ScoringError(f"The dates in '{name}', such as '{example}', have no year. Give it with --year.")
        if median is None or digit_share > 0.5:
            return "digits"
        return "unix" if median >= 1e8 else "serial" if 3_000 <= median <= 80_000 else "digits"

    def _settle(self, name: str, convention: str, forms: Mapping[str, str], is_judged: tuple[str, ...]) -> str | None:
        """The decimal mark or date order to use, or None if it is unknown or the values conflict.

        It comes from the option, else the column's own values, else the file's, else the last such file.
        """
        if given := getattr(self._options, convention):
            return str(given)
        for columns in ([name], self._judged):
            profiles = [
                profile for profile in map(self.profile, columns) if profile.count(is_judged) > profile.filled / 2
            ]
            shown = {choice for form, choice in forms.items() if any(profile.counts[form] for profile in profiles)}
            if shown:
                return shown.pop() if len(shown) == 1 else None
        return self._remembered.get(convention)

    def _decimal_mark(self, name: str) -> str:
        profile, separator = self.profile(name), self._sheet.separator
        mark = self._settle(name, "decimal", {"point": ".", "comma": ","}, NUMBER_FORMS)
        if not separator and not profile.counts["1,234"] and not self._options.decimal:
            # Workbooks, JSON and databases hold real numbers, which are written here with a point.
            return "."
        is_usual = separator == "," or (separator != ";" and not profile.counts["1,234"])
        if mark is None and (profile.counts["comma"] or not is_usual):
            example = profile.examples.get("1,234") or profile.examples["1.234"]
            raise ScoringError(
                f"'{example}' in '{name}' could have a decimal mark or a thousands separator. "
                "Give the decimal mark with --decimal . or --decimal ,"
            )
        if mark:
            self.conventions["decimal"] = mark
        return mark or "."

    def _date_order(self, name: str) -> str:
        profile = self.profile(name)
        if not profile.count(("dmy", "mdy", "dmy or mdy")):
            return "dmy"
        order = self._settle(name, "date_order", {"dmy": "dmy", "mdy": "mdy"}, DATE_FORMS)
        if order is None:
            examples = " and ".join(
                literal(profile.examples[form]) for form in DATE_FORMS[1:] if form in profile.examples
            )
            raise ScoringError(
                f"The dates in '{name}', such as {examples}, could have the day or the month first. "
                "Say which with --date-order dmy or --date-order mdy."
            )
        self.conventions["date_order"] = order
        return order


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
            min(text)
        from spelt
        group by all
        order by 5 desc, 2, 3"""
