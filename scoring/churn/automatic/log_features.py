"""The features of one related table: how lately, how often and how much, and what is late."""

import re
from collections.abc import Mapping
from textwrap import indent

from scoring.base.sqltext import literal, name
from scoring.churn.automatic.query import AS_OF, Query, select
from scoring.churn.automatic.related import Completion, Related
from scoring.ingest import headers

_DATE_WORDS = {"at", "on", "date", "time", "timestamp", "utc", "dt"}
_KEY = "customer_id, as_of"


def add_list(query: Query, table: Related) -> None:
    """Add the columns of a table that has one row for each customer, or one in each snapshot."""
    rows, is_scored = f"known.{name(table.name)}", "customer_id in (select customer_id from cohort)"
    features = {
        column: f"arg_max({name(column)}, ({name(table.time)}, {name(column)}))"
        if table.time
        else f"max({name(column)})"
        for column in table.facts
    }
    if table.name == "customers":
        # A day before a column's first snapshot does not have the column.
        blanks = ", ".join(f"null::{table.types[column]} as {name(column)}" for column in table.facts)
        rows = f"(from {rows} union all by name select {blanks} where false)"
        is_scored += " and snapshot_date = getvariable('snapshot_date')"
    elif table.time:
        features[f"days since {singular(table.name)}"] = f"{AS_OF} - max({name(table.time)})::date"
    if features:
        query.add_features(
            query.of_the_day, table.name, f"{table.name}_features", features, f"from {rows}\nwhere {is_scored}"
        )


def add_tenure(query: Query, table: str, person: str, time: str) -> None:
    """Add how long ago each customer was first seen."""
    first = f"select {person} as customer_id, min({name(time)})::date as first_day from known.{name(table)} group by 1"
    rows = f"from scored\njoin ({first}) using (customer_id)"
    query.add_features(query.of_any_day, table, "tenure", {"days as a customer": "as_of - min(first_day)"}, rows, _KEY)


def rfm_names(origins: Mapping[str, str], table: str, horizon: int) -> list[str]:
    """The names of a table's recency, its frequency and, if it has an amount, its monetary value; none for a list."""
    recency, over = f"days since last {singular(table)}", f" a month over {_lookback(horizon)} days"
    rates = [name for name, origin in origins.items() if origin == table and name.endswith(over)]
    return [recency, *rates[:2]] if recency in origins else []


def _lookback(horizon: int) -> int:
    return max(365, 6 * horizon)


class LogFeatures:
    """A log's features, in two steps: its rows by customer and day, and those days by their `age` before `as_of`."""

    def __init__(self, table: Related, horizon: int) -> None:
        self._table, self._horizon, self._lookback = table, horizon, _lookback(horizon)
        self._things, self._thing = table.name.replace("_", " "), singular(table.name)
        self._time = name(str(table.time))
        # A daily feed that arrives a day or two late must not make everyone look quiet.
        self._until = f"least(as_of, getvariable('{table.name}_until'))" if table.has_rows_daily else "as_of"
        # How many days back the table reaches.
        self._reach = f"({self._until} - {literal(table.first_day)})"
        self._by_day: dict[str, str] = {}
        self._features: dict[str, str] = {}
        self._are_lines = table.name == "orders"
        self._count = self._daily("count", "1" if self._are_lines else "count(*)")

    def add_to(self, query: Query) -> None:
        table = self._table
        self._add_recency()
        self._add_counts()
        for column in table.amounts:
            self._add_amount(column)
        for column, levels in table.levels.items():
            for level in levels:
                self._add_level(column, level)
        for column in table.facts:
            newest = f"arg_min({self._daily(column, f'max({name(column)})')}, age)"
            is_date = table.types[column] in ("DATE", "TIMESTAMP")
            self._features[column] = f"if({newest} < as_of, {newest}, null)" if is_date else newest
        # Where rows have versions, only `known.*` can say which one a day saw.
        steps, days = query.of_the_day if table.has_versions else query.of_any_day, f"{table.name}_days"
        steps.queries[days] = self._days()
        query.add_features(
            steps, table.name, f"{table.name}_features", self._features, self._aged(days, self._lookback), _KEY
        )
        for number, completion in enumerate(table.completions, 1):
            step = f"{table.name}_waits_{number}"
            limit = (
                f"{name(completion.due)}::date" if completion.due else f"{self._time}::date + {completion.slow_days}"
            )
            columns = {"done_on": f"{name(completion.column)}::date", "late_after": limit}
            steps.queries[step] = self._rows(
                columns | {f"row's {each}": name(each) for each in completion.figures}, 4 * self._horizon
            )
            query.add_features(
                steps,
                table.name,
                f"{step}_features",
                self._waits(completion),
                self._aged(step, 4 * self._horizon),
                _KEY,
            )

    def _days(self) -> str:
        """The step with one row for each customer and day."""
        if not self._are_lines:
            return f"{self._rows(self._by_day, self._lookback)}\ngroup by 1, 2"
        # Lines become orders first, which leaves far fewer times to place in the zone.
        order = ", order_id" if "order_id" in self._table.types else ""
        orders = f"{self._rows(self._by_day, self._lookback, 'event_at')}\ngroup by 1, 2{order}"
        totals = {
            column: f"max({name(column)})" if sql.startswith("max") else f"sum({name(column)})::double"
            for column, sql in self._by_day.items()
        }
        return (
            f"{select('customer_id', {'day': 'day::date', **totals})}\nfrom "
            f"(\n{indent(orders, '    ')}\n)\ngroup by 1, 2"
        )

    def _rows(self, columns: Mapping[str, str], days: int, day: str | None = None) -> str:
        """A query on the rows that any `as_of` in `scored` has within so many days."""
        person = self._table.person
        return (
            f"{select(f'{person} as customer_id', {'day': day or f'{self._time}::date', **columns})}\n"
            f"from known.{name(self._table.name)}\n"
            f"where {self._time} >= (select min({self._until}) - {days} from scored) "
            f"and {person} in (select customer_id from scored)"
        )

    def _aged(self, step: str, days: int) -> str:
        """The `from` of each scored row with the step's rows of the days before it, which have an `age` from 1."""
        return (
            f"from (\n    select scored.*, {step}.* exclude (customer_id), {self._until} - day as age\n    from "
            f"scored\n"
            f"    left join {step} on {step}.customer_id = scored.customer_id "
            f"and day < {self._until} and day >= {self._until} - {days}\n)"
        )

    def _daily(self, wanted: str, sql: str) -> str:
        """The quoted name of a new column of the step by day."""
        (column,) = headers.unique([f"day's {wanted}"], self._by_day)
        self._by_day[column] = sql
        return name(column)

    def _in_last(self, days: int, total: str) -> str:
        """SQL for a total that is blank on a day when the table does not reach so far back."""
        return f"if({self._reach} >= {days}, {total}, null)"

    def _monthly(self, days: int, total: str) -> str:
        """SQL for a total by the month, over as many of the last days as the table reaches back."""
        return f"if({self._reach} > 0, 30 * {total} / least({days}, {self._reach}), null)"

    def _fading(self, half_life: int) -> str:
        """SQL for the days with rows by the month, where a day counts half as much for each half-life of its age."""
        rate = round(0.693 / half_life, 5)
        total = f"round(coalesce(sum(exp(-{rate} * age::double)), 0), 6)"
        return f"if({self._reach} > 0, 30 * {rate} * {total} / (1 - exp(-{rate} * {self._reach})), null)"

    def _add_recency(self) -> None:
        gap = "((max(age) - min(age)) / nullif(count(age) - 1, 0))"
        self._features |= {
            f"days since last {self._thing}": "min(age)",
            f"usual days between {self._things}": gap,
            f"wait since last {self._thing}, in usual gaps": f"min(age) / {gap}",
        }

    def _add_counts(self) -> None:
        things, horizon, half = self._things, self._horizon, max(1, self._horizon // 2)
        for days in sorted({min(7, horizon), half, horizon}):
            self._features[f"{things} in last {days} days"] = self._in_last(days, _total(days, self._count))
        for days in (2 * horizon, 4 * horizon, self._lookback):
            self._features[f"{things} a month over {days} days"] = self._monthly(days, _total(days, self._count))
        recent, both = _total(horizon, self._count), _total(2 * horizon, self._count)
        periods = f"bit_count(bit_or(if(age <= {12 * half}, 1 << ((age - 1) // {half})::integer, 0)))"
        self._features |= {
            f"{self._thing} days a month, lately": self._fading(half),
            f"{self._thing} days a month, longer run": self._fading(2 * horizon),
            f"{things} a month since the first": f"30 * sum({self._count}) / (max(age) + 15)",
            f"periods of {half} days with {things}, of the last 12": periods,
            f"trend in {things}": self._in_last(2 * horizon, f"({recent} + 1) / ({both} - {recent} + 1)"),
        }

    def _add_amount(self, column: str) -> None:
        horizon, of = self._horizon, f"{self._thing} {column}"
        # Rounding makes a sum the same in whatever order its rows come.
        amount = self._daily(column, f"round(coalesce(sum({name(column)}), 0), 6)")
        count = self._daily(f"count of {column}", f"count({name(column)})")
        recent, longer, every = (f"round({_total(days, amount)}, 6)" for days in (horizon, 4 * horizon, self._lookback))
        self._features |= {
            f"total {of} in last {horizon} days": self._in_last(horizon, recent),
            f"{of} a month over {self._lookback} days": self._monthly(self._lookback, every),
            f"latest {of}": f"arg_min({amount}, age)",
            f"average {of}": f"{longer} / nullif({_total(4 * horizon, count)}, 0)",
        }

    def _add_level(self, column: str, level: str) -> None:
        which, days = f"{column} {' '.join(level.split())[:40]}", 2 * self._horizon
        count = self._daily(which, f"count(if(lower({name(column)}::varchar) = {literal(level)}, 1, null))")
        self._features |= {
            f"{self._things} with {which} a month over {days} days": self._monthly(days, _total(days, count)),
            f"days since last {self._thing} with {which}": f"min(if({count} > 0, age, null))",
        }

    def _waits(self, completion: Completion) -> dict[str, str]:
        """The features of a later date, which counts only once it has passed."""
        verb = (
            " ".join(word for word in headers.words(completion.column) if word not in _DATE_WORDS) or completion.column
        )
        is_done, days, things = f"coalesce(done_on < {self._until}, false)", 2 * self._horizon, self._things
        waited_until = f"if({is_done}, done_on, {self._until} - 1)"
        is_late = f"{waited_until} > late_after"
        return {
            f"{things} not yet {verb}": f"count(if(not {is_done}, age, null))",
            f"{things} {verb} late a month over {days} days": self._monthly(
                days, f"count(if({is_late} and age <= {days}, 1, null))"
            ),
            f"days since last {self._thing} {verb} late": f"min(if({is_late}, age, null))",
            f"longest wait for {things} to be {verb}, last {days} "
            f"days": f"max(if(age <= {days}, {waited_until} - day, null))",
            **{
                f"average {self._thing} {each}": f"""round(avg(if({is_done}, {name(f"row's {each}")}, null)), 6)"""
                for each in completion.figures
            },
        }


def _total(days: int, value: str) -> str:
    return f"sum(if(age <= {days}, {value}, 0))"


def singular(table: str) -> str:
    words = table.replace("_", " ")
    return re.sub(r"(?<=[^sui])s$", "", re.sub(r"(?<=ss)es$|(?<=[cs]h)es$", "", re.sub(r"ies$", "y", words)))
