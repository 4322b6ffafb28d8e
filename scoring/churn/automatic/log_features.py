"""The features of one related table: how lately, how often and how much, and what is late."""

import re
from collections.abc import Mapping

from scoring.base.sqltext import literal, name
from scoring.churn.automatic.query import AS_OF, Query, select
from scoring.churn.automatic.related import Completion, Related
from scoring.ingest import headers

_DATE_WORDS = {"at", "on", "date", "time", "timestamp", "utc", "dt"}
_MICROSECONDS_A_DAY = 86_400_000_000


def add_list(query: Query, table: Related) -> None:
    """Add the columns of a table that has one row for each customer, or one in each snapshot."""
    order = name(table.time) if table.time else None
    features = {column: _newest(column, order) for column in table.facts}
    rows = f"from known.{name(table.name)}\nwhere customer_id in (select customer_id from cohort)"
    if table.name == "customers":
        rows += " and snapshot_date = getvariable('snapshot_date')"
    elif order:
        features[f"days since {_singular(table.name)}"] = f"{AS_OF} - max({order})::date"
    if features:
        query.add_features(table.name, f"{table.name}_features", features, rows)


def _newest(column: str, order: str | None) -> str:
    return f"arg_max({name(column)}, ({order}, {name(column)}))" if order else f"max({name(column)})"


def rfm_names(origins: Mapping[str, str], table: str, horizon: int) -> list[str]:
    """The names of a table's recency, its frequency and, if it has an amount, its monetary value; none for a list."""
    recency, over = f"days since last {_singular(table)}", f" a month over {_lookback(horizon)} days"
    rates = [name for name, origin in origins.items() if origin == table and name.endswith(over)]
    return [recency, *rates[:2]] if recency in origins else []


def _lookback(horizon: int) -> int:
    return max(365, 6 * horizon)


def add_log(query: Query, table: Related, horizon: int) -> None:
    """Add a log's features in two steps: its rows by customer and day, and then by customer."""
    log = _Log(table, horizon)
    log.add_recency()
    log.add_counts()
    for column in table.amounts:
        log.add_amount(column)
    for column, levels in table.levels.items():
        for level in levels:
            log.add_level(column, level)
    for completion in table.completions:
        log.add_completion(completion)
    for column in table.facts:
        log.features[column] = f"arg_min({log.daily(column, f'max({name(column)})')}, age)"
    days, time = f"{table.name}_days", name(str(table.time))
    person = "customer_id" if table.person == "customer_id" else f"{table.person} as customer_id"
    query.steps[days] = (
        f"{select(log.by_day, f'{person},{chr(10)}    {log.age} as age')}\nfrom known.{name(table.name)}\n"
        f"where {time} >= {log.until} - {log.lookback} and {table.person} in (select customer_id from cohort)\n"
        "group by 1, 2"
    )
    query.add_features(
        table.name, f"{table.name}_features", log.features, f"from cohort\nleft join {days} using (customer_id)"
    )


class _Log:
    def __init__(self, table: Related, horizon: int) -> None:
        self._table, self._horizon = table, horizon
        self._things, self._thing = table.name.replace("_", " "), _singular(table.name)
        self.lookback = _lookback(horizon)
        # A daily feed that arrives a day or two late must not make everyone look quiet.
        self.until = f"getvariable('{table.name}_until')" if table.has_rows_daily else AS_OF
        self.by_day: dict[str, str] = {}
        self.features: dict[str, str] = {}
        is_lines = table.name == "orders" and "order_id" in table.types
        self._count = self.daily("count", "greatest(count(distinct order_id), 1)" if is_lines else "count(*)")

    @property
    def age(self) -> str:
        """SQL for how many days old a row is; 1 for the day before."""
        time = name(str(self._table.time))
        if self._table.types[str(self._table.time)] != "TIMESTAMP WITH TIME ZONE":
            return f"{self.until} - {time}::date"
        # Far quicker than finding each row's local day.
        return f"(epoch_us({self.until}::timestamptz) - epoch_us({time}) - 1) // {_MICROSECONDS_A_DAY} + 1"

    def daily(self, wanted: str, sql: str) -> str:
        """The quoted name of a new column of the step by day."""
        (column,) = headers.unique([f"day's {wanted}"], self.by_day)
        self.by_day[column] = sql
        return name(column)

    def _in_last(self, days: int, value: str) -> str:
        """SQL for a sum over the last days. It is blank on a day when the table does not reach that far back."""
        return (
            f"if({self.until} - {days} >= {literal(self._table.first_day)}, sum(if(age <= {days}, {value}, 0)), null)"
        )

    def _monthly(self, days: int, value: str) -> str:
        """SQL for a sum by the month, over as many of the last days as the table reaches back."""
        covered = f"nullif(least({days}, greatest({self.until} - {literal(self._table.first_day)}, 0)), 0)"
        return f"round(30 * sum(if(age <= {days}, {value}, 0)) / {covered}, 4)"

    def _fading(self, half_life: int) -> str:
        """SQL for the days with rows by the month, where a day counts half as much for each half-life of its age."""
        covered = f"nullif(greatest({self.until} - {literal(self._table.first_day)}, 0), 0)"
        return (
            f"round(30 * ln(2) / {half_life} * coalesce(sum(0.5 ** (age / {half_life})), 0) / "
            f"(1 - 0.5 ** ({covered} / {half_life})), 4)"
        )

    def add_recency(self) -> None:
        gap = "(max(age) - min(age)) / nullif(count(age) - 1, 0)"
        self.features |= {
            f"days since last {self._thing}": "min(age)",
            f"usual days between {self._things}": f"round({gap}, 4)",
            f"wait since last {self._thing}, in usual gaps": f"round(min(age) / ({gap}), 4)",
        }

    def add_counts(self) -> None:
        things, horizon = self._things, self._horizon
        for days in sorted({min(7, horizon), max(1, horizon // 2), horizon}):
            self.features[f"{things} in last {days} days"] = self._in_last(days, self._count)
        for days in (2 * horizon, 4 * horizon, self.lookback):
            self.features[f"{things} a month over {days} days"] = self._monthly(days, self._count)
        self.features[f"{self._thing} days a month, lately"] = self._fading(max(1, horizon // 2))
        self.features[f"{self._thing} days a month, longer run"] = self._fading(2 * horizon)
        self.features[f"{things} a month since the first"] = f"round(30 * sum({self._count}) / (max(age) + 15), 4)"
        period = max(1, horizon // 2)
        bits = f"bit_or(if(age <= {12 * period}, 1 << ((age - 1) // {period})::integer, 0))"
        self.features[f"periods of {period} days with {things}, of the last 12"] = f"bit_count({bits})"
        recent, before = (
            f"sum(if({test}, 1, 0))" for test in (f"age <= {horizon}", f"age between {horizon + 1} and {2 * horizon}")
        )
        self.features[f"trend in {things}"] = (
            f"if({self.until} - {2 * horizon} >= {literal(self._table.first_day)}, round(({recent} + 1) / ({before} "
            f"+ 1), 4), null)"
        )

    def add_amount(self, column: str) -> None:
        horizon, of = self._horizon, f"{self._thing} {column}"
        # Decimals add up to the same sum in any order.
        total = self.daily(column, f"sum(try_cast({name(column)} as decimal(18, 4)))")
        count = self.daily(f"count of {column}", f"count({name(column)})")
        is_recent = f"age <= {4 * horizon}"
        self.features |= {
            f"total {of} in last {horizon} days": self._in_last(horizon, f"coalesce({total}, 0)"),
            f"{of} a month over {self.lookback} days": self._monthly(self.lookback, f"coalesce({total}, 0)"),
            f"latest {of}": f"arg_min({total}, age)",
            f"average {of}": (
                f"round(sum(if({is_recent}, {total}, 0)) / nullif(sum(if({is_recent}, {count}, 0)), 0), 4)"
            ),
        }

    def add_level(self, column: str, level: str) -> None:
        which = f"{column} {' '.join(level.split())[:40]}"
        count = self.daily(which, f"count_if(lower({name(column)}::varchar) = {literal(level)})")
        days = 2 * self._horizon
        self.features |= {
            f"{self._things} with {which} a month over {days} days": self._monthly(days, f"coalesce({count}, 0)"),
            f"days since last {self._thing} with {which}": f"min(if({count} > 0, age, null))",
        }

    def add_completion(self, completion: Completion) -> None:
        done, made = f"{name(completion.column)}::date", f"{name(str(self._table.time))}::date"
        verb = (
            " ".join(word for word in headers.words(completion.column) if word not in _DATE_WORDS) or completion.column
        )
        limit = f"{name(completion.due)}::date" if completion.due else f"{made} + {completion.slow_days}"
        late = self.daily(f"{verb} late", f"count_if(coalesce({done}, {self.until} - 1) > {limit})")
        undone = self.daily(f"not {verb}", f"count_if({done} is null)")
        wait = self.daily(f"wait until {verb}", f"max(coalesce({done}, {self.until}) - {made})")
        days, things = 2 * self._horizon, self._things
        self.features |= {
            f"{things} not yet {verb}": f"sum(if(age <= {2 * days}, {undone}, 0))",
            f"{things} {verb} late a month over {days} days": self._monthly(days, f"coalesce({late}, 0)"),
            f"days since last {self._thing} {verb} late": f"min(if({late} > 0, age, null))",
            f"longest wait for {things} to be {verb}, last {days} days": f"max(if(age <= {days}, {wait}, null))",
        }


def _singular(table: str) -> str:
    words = table.replace("_", " ")
    return re.sub(r"(?<=[^sui])s$", "", re.sub(r"(?<=ss)es$|(?<=[cs]h)es$", "", re.sub(r"ies$", "y", words)))
