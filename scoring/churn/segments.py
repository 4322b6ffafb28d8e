"""Customers in groups, for the report: risk by a column's values, and retention by when they started."""

from collections.abc import Iterator, Sequence

from scoring.base.sqltext import Relation, literal, name
from scoring.base.table import Table
from scoring.churn.cohorts.choice import cohort_of
from scoring.churn.cohorts.cohort import Cohort
from scoring.churn.settings import ChurnContext
from scoring.engine.charts import Bars, extremes
from scoring.learning.arrays import Json
from scoring.store.column_types import as_text

# A smaller group could name a person, as a kept column of email addresses would.
FEWEST_SHOWN = 10
_MOST_GROUPS, _MOST_CATEGORIES = 8, 3
_MONTHS = (1, 3, 6, 12, 24)
_FEWEST_IN_COHORT = 20


def risk_by_columns(context: ChurnContext, artifact: Json, scores: Relation, kept: Sequence[str]) -> Iterator[Bars]:
    """The mean risk by each kept column, and by the categories that the model relies on most, such as a plan."""
    warehouse, source = context.warehouse, cohort_of(context).source_rows()
    types = warehouse.types(f"({source.query})")
    categories = [
        each["column"] for each in artifact["inputs"] if each["type"] == "category" and each["column"] in types
    ]
    categories.sort(key=lambda column: -artifact["importance"][column])
    for column in dict.fromkeys([*kept, *categories[:_MOST_CATEGORIES]]):
        rows = warehouse.temp_table(
            "risk by column",
            f"""select probability, value from {scores} left join (
                select customer_id, arg_max_null({name(column)}, ({source.order}, {name(column)})) as value
                from ({source.query}) group by 1
            ) using (customer_id)""",
        )
        group, order = _grouping(context, rows, types[column])
        groups = warehouse.rows(f"""
            select coalesce({group}, '(blank)') as label, count(*) as count, avg(probability) as risk
            from {rows} group by 1 having count >= {FEWEST_SHOWN} order by {order}, label""")
        if len(groups) > 1:
            yield _risk_bars(column, groups)


def _risk_bars(column: str, groups: Sequence[tuple[str, int, float]]) -> Bars:
    by_risk = sorted(groups, key=lambda each: -each[2])
    (high, _, most), (low, _, least) = by_risk[0], by_risk[-1]
    note = f"The mean risk is {most:.1%} where {column} is {high}, and {least:.1%} where it is {low}."
    ends, cut = extremes(by_risk, _MOST_GROUPS, "groups")
    bars = [(f"{label} ({count:,})", risk) for label, count, risk in (ends if cut else groups)]
    return Bars(f"Risk by {column}", bars, "percent", f"{note}{cut} The number of customers is in brackets.")


def _grouping(context: ChurnContext, rows: Relation, type_: str) -> tuple[str, str]:
    """SQL for the group of each `value`, and for the order of the groups."""
    if type_.startswith(("DATE", "TIMESTAMP")):
        return "year(value)::varchar", "min(value)"
    if type_ != "DOUBLE":
        return as_text("value", type_), "risk desc"
    if context.warehouse.value(f"select count(distinct value) from {rows}") <= _MOST_GROUPS:
        return as_text("value", type_), "min(value)"
    # Rounded, so that an edge is no one's own value.
    quartiles = context.warehouse.value(f"select quantile_cont(value, [0.25, 0.5, 0.75]) from {rows}")
    edges = sorted({float(f"{each:.2g}") for each in quartiles})
    below = " ".join(f"when value <= {literal(edge)} then 'up to {edge:,.10g}'" for edge in edges)
    return f"case {below} when value is not null then 'over {edges[-1]:,.10g}' end", "min(value)"


def retention(cohort: Cohort) -> Iterator[Table]:
    """The share of each period's new customers who were still customers so many months later."""
    if not (span := cohort.followed_span()):
        return
    first, last = span
    period, form = ("year", "%Y") if (last - first).days > 1100 else ("quarter", "%Y Q")
    if (last - first).days < 270:
        period, form = "month", "%Y-%m"
    shares = []
    for place, months in enumerate(_MONTHS, 1):
        is_known = f'filter (" start" + interval {months} months <= {literal(last)})'
        shares.append(f"if(count(*) {is_known} >= {_FEWEST_IN_COHORT}, avg(stayed[{place}]::integer) {is_known}, null)")
    cohorts = cohort.warehouse.rows(f"""
        select date_trunc('{period}', " start") as started, count(*), [{", ".join(shares)}]
        from {cohort.retained(_MONTHS)}
        where " start" >= {literal(first)} group by 1 order by 1""")
    rows = [
        {
            "Started in": f"{started:{form}}{(started.month + 2) // 3 if period == 'quarter' else ''}",
            "Customers": f"{count:,}",
        }
        | {f"{months} mo.": f"{share:.0%}" for months, share in zip(_MONTHS, own, strict=True) if share is not None}
        for started, count, own in cohorts
        if own[0] is not None
    ]
    measure = "still a customer so many months after starting"
    if cohort.settings.activity:
        measure = f"seen again in the {cohort.settings.horizon} that begins so many months after they were first seen"
    note = (
        f"The share {measure}. Read down a column to see whether newer customers stay longer. Those who started before "
        f"{first} are left out, in case the data's earliest days are not whole."
    )
    yield Table.of(rows[-_MOST_GROUPS:], "Retention by starting cohort", note)
