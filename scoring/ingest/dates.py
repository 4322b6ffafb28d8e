"""The ways in which people write dates and times, as SQL on text."""

from scoring.base.sqltext import literal
from scoring.ingest.spellings import matches, narrow

MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = rf"({'|'.join(MONTHS)})[a-z]*\.?"
_ORDINAL = r"(\d{1,2})(?:st|nd|rd|th)?"
_CLOCK = r"((?:[t ,_]+\d{1,2}(?:[:时].*|(?: ?[ap]m)?))?)"
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
DAY_AND_MONTH = rf"(\d{{1,2}})[-/.](\d{{1,2}})[-/.](\d{{4}}|\d\d){_CLOCK}"
_COMPACT = r"((?:19|20)\d\d)(0[1-9]|1[0-2])"

# Each pattern is rewritten to 'year|month|day|clock'. A month with no day means its last day.
_WRITTEN = {
    rf"(\d{{4}})[-/.年] ?(\d{{1,2}})[-/.月] ?(\d{{1,2}})日?{_CLOCK}": r"\1|\2|\3|\4",
    rf"{_ORDINAL}[- /.]*{_MONTH}[- /,]*(\d{{4}}|\d\d){_CLOCK}": r"\3|\2|\1|\4",
    rf"{_MONTH}[- /]{_ORDINAL}[-,/ ]+(\d{{4}}){_CLOCK}": r"\3|\1|\2|\4",
    rf"(\d{{4}})[- /]{_MONTH}[- /](\d{{1,2}}){_CLOCK}": r"\1|\2|\3|\4",
    r"((?:19|20)\d\d)[-/年m](0?[1-9]|1[0-2])月?": r"\1|\2||",
    r"(0?[1-9]|1[0-2])[-/]((?:19|20)\d\d)": r"\2|\1||",
    rf"{_MONTH}[- /,]*(\d{{4}})": r"\2|\1||",
    rf"(\d{{4}})[- /]{_MONTH}": r"\1|\2||",
}
# These are also numbers, so they are dates only in a column known to hold dates.
_DIGITS = {
    rf"{_COMPACT}(\d\d)[t ]?(\d\d)(\d\d)(\d\d)(z?)": r"\1|\2|\3| \4:\5:\6\7",
    rf"{_COMPACT}(\d\d){_CLOCK}": r"\1|\2|\3|\4",
    r"((?:19|20)\d\d)\.?(0[1-9]|1[0-2])": r"\1|\2||",
}
_NO_YEAR = {
    rf"{_ORDINAL}[- ]{_MONTH}{_CLOCK}": r"\1 \2 {year}\3",
    rf"{_MONTH}[- ]{_ORDINAL}{_CLOCK}": r"\2 \1 {year}\3",
    rf"(\d{{1,2}})月(\d{{1,2}})日?{_CLOCK}": r"{year}-\1-\2\3",
    rf"(\d{{1,2}})([-/.])(\d{{1,2}})\.?{_CLOCK}": r"\1\2\3\2{year}\4",
    r"(0?[1-9]|1[0-2])([0-3]\d)": r"{year}-\1-\2",
    r"(0?[1-9]|1[0-2])月?": r"{year}-\1",
    _MONTH: r"\1 {year}",
}
WRITTEN_DATE = "|".join([*_WRITTEN, DAY_AND_MONTH])
NO_YEAR = "|".join(_NO_YEAR)
DIGIT_DATE = "|".join(_DIGITS)
ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d+)?(Z| UTC|[+-]\d\d(:?\d\d)?)?)?"
_CLOCK_PARTS = (
    r"^[t ,_]*(?:(\d{1,2})(?:[:时](\d\d)?)?(?:[:分](\d\d(?:[.,]\d+)?)?秒?)?)? ?([ap]m)? ?(z|utc|gmt)? "
    r"?(?:([+-])(\d\d?):?(\d\d)?)?$"
)


def plain(text: str) -> str:
    """SQL for a date's text in lower case and ordinary characters, with no leading weekday."""
    return f"regexp_replace(lower({narrow(text)}), {literal(_WEEKDAY)}, '')"


def _rewritten(text: str, patterns: dict[str, str], otherwise: str) -> str:
    cases = " ".join(
        f"when {matches(text, pattern)} then regexp_replace({text}, {literal(f'^(?:{pattern})$')}, {literal(result)})"
        for pattern, result in patterns.items()
    )
    return f"case {cases} else {otherwise} end"


def with_year(text: str, year: int | None) -> str:
    """SQL for a date's text with `year` added where it has none."""
    if year is None:
        return text
    return _rewritten(text, {pattern: result.format(year=year) for pattern, result in _NO_YEAR.items()}, text)


def from_unix(number: str) -> str:
    """SQL for the moment of a Unix time.

    Seconds, milliseconds, microseconds and nanoseconds are told apart by their size.
    """
    micros = f"""case when abs({number}) < 1e10 then {number} * 1000000 when abs({number}) between 1e11
        and 1e13 then {number} * 1000
        when abs({number}) between 1e14 and 1e16 then {number} when abs({number}) between 1e17 and 9e18 then {number} /
            1000 end"""
    return f"make_timestamptz(({micros})::bigint)"


def from_serial(number: str) -> str:
    """SQL for the moment, to the second, of a spreadsheet's count of days."""
    return (
        f"case when {number} between 1 and 2958465 then (timestamp '1899-12-30' + to_seconds(round({number} * "
        "86400)))::timestamptz end"
    )


def lookup_query(values: str, order: str, year: int | None, numbers: str) -> str:
    """A query that gives the `moment` of each `text` in the query `values`.

    `order` is 'dmy' or 'mdy'. `numbers` says how to read a bare number: 'digits', 'unix' or 'serial'.
    """
    day_and_month = r"\3|\2|\1|\4" if order == "dmy" else r"\3|\1|\2|\4"
    patterns = {**_WRITTEN, DAY_AND_MONTH: day_and_month, **(_DIGITS if numbers == "digits" else {})}
    number = "try_cast(replace(spelling, ',', '.') as double)"
    from_number = {"unix": from_unix(number), "serial": from_serial(number)}.get(numbers, "null")
    return f"""
        with plain as (select text, {plain("text")} as bare from ({values})),
        spelt as (select text, {with_year("bare", year)} as spelling from plain),
        split as (select *, string_split({_rewritten("spelling", patterns, "null")}, '|') as part from spelt),
        parts as (
            select
                *,
                try_cast(part[1] as integer) as written_year,
                coalesce(list_position({literal(MONTHS)}, part[2]), try_cast(part[2] as integer)) as month,
                regexp_extract(part[4], {literal(_CLOCK_PARTS)},
                    ['hour', 'minute', 'second', 'half', 'utc', 'sign', 'zone_hours', 'zone_minutes']) as clock
            from split
        ),
        local as (
            select
                *,
                written_year + case when length(part[1]) > 2 then 0 when written_year < 50 then 2000
                    else 1900 end as year,
                try_cast(lpad(year::varchar, 4, '0') || '-' || month || '-' || coalesce(nullif(part[3], ''), '1')
                    as date) as day,
                coalesce(try_cast(clock.hour as integer), 0) as written_hour,
                case clock.half when 'am' then written_hour % 12 when 'pm' then written_hour % 12 + 12
                    else written_hour end as hour,
                case when part[3] = '' then last_day(day) else day end + try_cast(
                    hour || ':' || lpad(clock.minute, 2, '0') || ':' || coalesce(nullif(replace(clock.second, ',', '.'),
                        ''), '00') as time
                ) as local_time,
                coalesce(try_cast(clock.zone_hours as integer),
                    0) * 60 + coalesce(try_cast(clock.zone_minutes as integer), 0) as zone_offset
            from parts
        )
        select text, case
            when part is null then {from_number}
            when not regexp_matches(part[4], {literal(_CLOCK_PARTS)}) then null
            when clock.utc = '' and clock.sign = '' then local_time::timestamptz
            else timezone('UTC', local_time - to_minutes(case clock.sign when '-' then -zone_offset
                else zone_offset end))
        end as moment
        from local"""
