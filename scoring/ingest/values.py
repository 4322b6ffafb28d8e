"""Reading a sheet's columns as ids, numbers, dates or yes and no, judged from all their rows."""

from collections.abc import Iterable, Mapping
from datetime import date
from functools import cached_property
from typing import Any

from scoring.base.errors import ScoringError, adding
from scoring.base.sqltext import is_in, literal
from scoring.ingest import dates, spellings
from scoring.ingest.moments import DateStyle, as_instants, moments_query
from scoring.ingest.named_zones import zone_in_name
from scoring.ingest.options import LoadOptions
from scoring.ingest.profiles import DATE_FORMS, NUMBER_FORMS, SAMPLE_ROWS, WHOLE_TYPES, Profile, Profiler
from scoring.ingest.sheet import Sheet
from scoring.ingest.spellings import matches

LONG_ROWS = 200_000


class Values:
    """SQL expressions on `cells` for a sheet's columns, and the conventions that reading them settled."""

    def __init__(
        self, sheet: Sheet, options: LoadOptions, remembered: Mapping[str, Any], id_columns: Iterable[str], today: date
    ) -> None:
        self._sheet, self._database, self._options, self._remembered = sheet, sheet.database, options, remembered
        self._judged = [name for name in sheet.header if name not in id_columns]
        self._today = today
        self.conventions: dict[str, str] = {}
        self._profiler = Profiler(sheet, options.year)

    def profile(self, name: str) -> Profile:
        return self._profiles[self._sheet.cell(name)]

    @cached_property
    def _profiles(self) -> dict[str, Profile]:
        return self._profiler.profiles([self._sheet.cell(name) for name in self._judged])

    def identifier(self, name: str) -> str:
        """SQL for the column as ids, exactly as written.

        The exception is zeros after a point on every id, which a data frame or a warehouse added.
        """
        cell = self._sheet.cell(name)
        has_points = self._all_match(cell, r"\d+\.0+|NaN")
        return spellings.text_value(f"split_part({cell}, '.', 1)") if has_points else self.text(name)

    def text(self, name: str) -> str:
        """SQL for the column as text, null where a program has spelt a blank."""
        cell = self._sheet.cell(name)
        # In a long table, seeking one among the column's few values is quicker than rewriting every row.
        has_blanks = self._sheet.survey(cell).has_letters and (
            not self._is_long or self._any_row(spellings.is_blank_text(cell))
        )
        return spellings.text_value(cell) if has_blanks else cell

    @cached_property
    def _is_long(self) -> bool:
        return self._database.count(self._sheet.staged.rows) > LONG_ROWS

    def _any_row(self, condition: str) -> bool:
        return bool(self._database.value(f"select true from {self._sheet.cells} where {condition} limit 1"))

    def number(self, name: str, *, scales_percent: bool = True) -> str:
        """SQL for the column as numbers, null where a value is not one."""
        profile, cell = self.profile(name), self._sheet.cell(name)
        if (typed := self._sheet.typed(cell)) and typed[1] in (*WHOLE_TYPES, "double"):
            return spellings.finite(typed[0]) if profile.counts["blank"] else f"{typed[0]}::double"
        is_ambiguous = profile.count(("1.234", "1,234"))
        decimal = self._decimal_mark(name) if is_ambiguous else "."
        if profile.is_plain and decimal == "." and not profile.count(("other", "yes", "no")):
            number = f"try_cast({cell} as double)"
            # A second cast only where there may be an 'inf', or an exponent too large.
            is_finite = not (self._sheet.survey(cell).has_letters or profile.counts["code"])
            return number if is_finite else spellings.finite(number)
        value = spellings.number_value("text", decimal, scales_percent=scales_percent)
        return self._looked_up(name, f"select text, {value} as value from ({self._distinct(name)})")

    def yes_no(self, name: str, true_for: str | None = None) -> str:
        """SQL for the column as true or false. `true_for` is SQL on `text` that replaces the usual spellings."""
        value = true_for or spellings.yes_no_value("text")
        pairs = self._database.rows(f"select text, {value} from ({self._distinct(name)})")
        cell = self._sheet.cell(name)
        yes, no = ([text for text, value in pairs if value is wanted] for wanted in (True, False))
        if yes and len(yes) + len(no) == len(pairs):
            return f"list_contains({literal(yes)}, {cell})"
        return f"case when {is_in(cell, yes)} then true when {is_in(cell, no)} then false end"

    def moment(self, name: str, as_type: str = "timestamptz", zone: str | None = None) -> str:
        """SQL for a column known to hold dates or times, as a TIMESTAMPTZ, or as a local TIMESTAMP or DATE.

        A time with no zone is in the one that the column's name gives, else in `zone`, else in the workspace's.
        """
        cell, zone = self._sheet.cell(name), zone_in_name(name) or zone
        if not zone and (times := self._profiler.iso_times(cell)):
            is_local = self._sheet.typed(cell) == (times, "timestamp") and as_type == "timestamptz"
            return as_instants(self._database, times, self._sheet.cells) if is_local else f"{times}::{as_type}"
        numbers = self._number_reading(name)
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
        return bool(self._profiler.iso_times(cell))

    def _all_match(self, cell: str, pattern: str) -> bool:
        return not self._any_row(f"not {matches(cell, pattern)}")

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
                {SAMPLE_ROWS})""")
        day = example and dates.read_day(
            self._database.value(f"select {dates.parts(literal(example))}.day"), self._options.year
        )
        is_number = median is not None and median >= 3_000
        if day and day.form == "no year" and not is_number:
            raise ScoringError(
                f"The dates in '{name}', such as '{example}', have no year. Give it with --year.",
                adding(f"If they are of {self._today.year}", "--year", self._today.year),
            )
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
                "Give the decimal mark with --decimal . or --decimal ,",
                adding("If the decimal mark is a point", "--decimal", "."),
                adding("If it is a comma", "--decimal", ","),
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
                "Say which with --date-order dmy or --date-order mdy.",
                adding("If the day comes first", "--date-order", "dmy"),
                adding("If the month does", "--date-order", "mdy"),
            )
        self.conventions["date_order"] = order
        return order
