"""Deaths and exposure as they are published, made to fit each other: scales, open ages and missing zeros."""

import math
import re

from scoring.base.errors import ScoringError, counted
from scoring.base.sqltext import Relation, literal, same_key
from scoring.ingest import headers
from scoring.sources.mortality.ages import spans_of, usual_rate
from scoring.sources.staging import StagedLoad

# What one year's ages share.
_POPULATION = ("stated_region", "stated_sex", "stated_year")
_SCALES = (
    (r"\b(thousands?|000s?|1000s)\b|千人", 1e3),
    (r"万人", 1e4),
    (r"\bmillions?\b|百万", 1e6),
    (r"\bmonths\b", 1 / 12),
    (r"\bdays\b", 1 / 365.25),
)
# An open age passed off as a single one holds several times as many people as the age before it.
_LEAP = 1.5
# No deaths where this many are usual is no matter of chance.
_MOST_FOR_NONE = 10


def scale(staged: StagedLoad, text: str) -> float:
    """What a count must be multiplied by, to be people or years, by the column's name or the table's title."""
    words = " ".join(headers.words(text))
    found = next((factor for pattern, factor in _SCALES[::-1] if re.search(pattern, words)), 1)
    if found != 1:
        staged.notes.append(f"By '{text}', those counts are multiplied by {found:,.7g}.")
    return found


def _with_spans(staged: StagedLoad, rows: Relation) -> Relation:
    """The rows with `start_age`, `end_age` and `usual_rate`. An open group has no end."""
    spans = spans_of(staged.warehouse.column(f"select distinct stated_age from {rows} where stated_age is not null"))
    values = [
        f"({literal(label)}, {start}, {'null' if math.isinf(end) else end}, "
        f"{usual_rate((start + min(end, start + 10)) / 2)})"
        for label, (start, end) in spans.items()
    ]
    listed = ", ".join(["(null::varchar, null::integer, null::integer, null::double)", *values])
    return (
        f"(from {rows} left join (values {listed}) as spans(stated_age, start_age, end_age, usual_rate) using "
        f"(stated_age))"
    )


def with_open_ages_named(staged: StagedLoad, rows: Relation) -> Relation:
    """Eurostat's Y_OPEN starts after the last age that a country gave in a year, so it is named for that age."""
    if not staged.warehouse.count(f"{rows} where stated_age = 'Y_OPEN'"):
        return rows
    last = f"max(end_age) filter (written is not null) over (partition by {', '.join(_POPULATION)})"
    return staged.warehouse.temp_table(
        "named ages",
        f"""select * exclude (start_age, end_age, usual_rate)
            replace (if(stated_age = 'Y_OPEN', coalesce('Y_GE' || {last}, stated_age), stated_age) as stated_age)
        from {_with_spans(staged, rows)}""",
    )


def topped_like(staged: StagedLoad, rows: Relation, other: Relation, *, is_other_exposure: bool) -> Relation:
    """The rows, plus their sum over the other file's open age wherever they go on past it."""
    by = ", ".join(_POPULATION)
    leaps = f"""start_age >= 60 and count > {_LEAP} * arg_max(count, start_age) filter (end_age is not null)
        over (partition by {by} order by start_age range between 10 preceding and 1 preceding)"""
    tops = f"""(
        select {by}, stated_age, start_age from {_with_spans(staged, other)} where count is not null
        qualify start_age = max(start_age) over (partition by {by})
            and (end_age is null or ({literal(is_other_exposure)} and {leaps})))"""
    sums = staged.warehouse.temp_table(
        f"summed ages {is_other_exposure}",
        f"""select {", ".join(f"own.{column}" for column in _POPULATION)}, top.stated_age, min(line) as line,
            sum(count) as count, sum(count)::varchar as written, any_value(left_out) as left_out
        from {_with_spans(staged, rows)} as own join {tops} as top on {same_key(_POPULATION, "own", "top")}
        where own.start_age >= top.start_age and count is not null
        group by all
        -- Each age once: no group may overlap another.
        having count(*) > 1 and count(*) filter (end_age is null) <= 1 and min(own.start_age) = any_value(top.start_age)
            and sum(end_age - own.start_age) <= max(end_age) - min(own.start_age)""",
    )
    if not staged.warehouse.count(sums):
        return rows
    staged.notes.append("One file's oldest ages are added up to match the other's open age.")
    key = same_key((*_POPULATION, "stated_age"), "own", "summed")
    return f"(select own.* from {rows} as own anti join {sums} as summed on {key} union all by name from {sums})"


def with_zeros(staged: StagedLoad, rows: Relation) -> Relation:
    """A count of claims leaves a cell blank, or out, where nobody died. It shows by having ones and never a zero."""
    warehouse = staged.warehouse
    if warehouse.value(f"select min(stated_deaths) from {rows}") != 1:
        return rows
    is_none = f"""written is null and left_out is null and stated_deaths is null and stated_rate is null
        and stated_exposure * coalesce(usual_rate, 0.008) between 1e-12 and {_MOST_FOR_NONE}
        and stated_year in (select stated_year from {rows} where stated_deaths > 0)
        and count(stated_deaths) over (partition by stated_region, stated_sex) > 0"""
    marked = warehouse.temp_table("marked counts", f"select *, {is_none} as is_none from {_with_spans(staged, rows)}")
    if count := warehouse.count(f"{marked} where is_none"):
        staged.notes.append(f"It writes no zeros, so {counted(count, 'cell')} with exposure and no deaths count as 0.")
    return f"(select * replace (if(is_none, 0, stated_deaths) as stated_deaths) from {marked})"


def refuse_impossible(staged: StagedLoad, rows: Relation) -> None:
    """Refuse counts that give rates no people have, as an exposure in thousands does."""
    ratio = staged.warehouse.value(f"""
        select sum(stated_deaths) / nullif(sum(stated_exposure * coalesce(usual_rate, 0.05)), 0)
        from {_with_spans(staged, rows)} where stated_rate is null and stated_deaths is not null and
            stated_exposure > 0""")
    if ratio and ratio > 60:
        raise ScoringError(
            f"Its deaths are {ratio:,.0f} times as many as so many people could have. If its exposure is in thousands, "
            "say so in the column's name or the title, as in 'Population (thousands)'."
        )
