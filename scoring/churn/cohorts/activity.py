"""The cohort of a job that names an `activity`."""

from collections.abc import Sequence
from datetime import date
from functools import cached_property

from scoring.base.calendar import DAY
from scoring.base.errors import ScoringError
from scoring.base.sqltext import Relation, is_in, literal, name
from scoring.churn.cohorts.history import History
from scoring.churn.settings import ChurnContext
from scoring.engine import feeds
from scoring.engine.findings import Freshness, SourceRows
from scoring.engine.guests import guest_ids
from scoring.sources.order_columns import ROLES as ORDER_ROLES


class Active(History):
    """Those seen in the last horizon. They have left if they are not seen in the next."""

    def __init__(self, context: ChurnContext) -> None:
        super().__init__(context)
        self._source = source = context.source(context.main_source)
        if not (source.is_log and source.time_column and source.person_column):
            raise ScoringError(
                f'activity = "{source.name}" in jobs/{context.job.name}.toml should be "orders", "events", or a '
                f"table of "
                "your own that has a customer and a time."
            )
        self._person, self._time = source.person_column, name(source.time_column)

    @cached_property
    def _counts(self) -> dict[date, int]:
        return feeds.rows_by_day(self.context, self._source.name)

    @property
    def first_day(self) -> date:
        return self.horizon.after(feeds.first_real_day(self._counts))

    @property
    def last_window_end(self) -> date:
        return max(self._counts) + DAY

    def horizon_that_fits(self) -> int:
        return (self.last_window_end - feeds.first_real_day(self._counts)).days // 2

    def gaps(self) -> Sequence[tuple[date, date]]:
        return self._gaps

    @cached_property
    def _gaps(self) -> list[tuple[date, date]]:
        # A few days' rows hardly change who was seen in months.
        found = feeds.gaps(self.context, self._counts)
        return [(before, after) for before, after in found if (after - before).days > self.settings.horizon_days / 10]

    @cached_property
    def guests(self) -> list[str]:
        if self.settings.guest_ids is not None:
            return self.settings.guest_ids
        since = literal(self.context.as_of - 365 * DAY)
        return guest_ids(
            self.warehouse, f"(from {self.all_rows} where {self._time} >= {since})", self._person, self._time
        )

    def spells(self, rows: Relation) -> Relation:
        # Times are compared with the days as they are, since turning each into a local day is slow.
        is_someone = f"{self._person} is not null and not {is_in(self._person, self.guests)}"
        return f"(select {self._person} as customer_id, {self._time} as first_day from {rows} where {is_someone})"

    def conditions(self) -> tuple[str, str]:
        return "first_day >= since and first_day < day", "bool_or(first_day >= day and first_day < until)"

    def freshness(self) -> Freshness:
        if not self._counts:
            raise ScoringError(
                f"{self._source.name} has no rows before {self.context.as_of}. Load some, or run for a later day."
            )
        return Freshness(max(self._counts))

    def source_rows(self) -> SourceRows:
        rows = self.context.known(self._source.name)
        since = literal(self.horizon.before(self.context.as_of))
        query = f"""select {self._person} as customer_id, columns(lambda name: name <> 'customer_id')
            from ({rows}) where {self._time} >= {since}"""
        return SourceRows(query, ("customer_id",), self._time)

    def values(self) -> str | None:
        types = self.warehouse.types(self.all_rows)
        amounts = ORDER_ROLES["amount"].matches([column for column in types if types[column] == "DOUBLE"])
        return self.summed(name(amounts[0])) if amounts else None

    def lifetimes(self) -> Relation:
        last = self.last_window_end
        return f"""(
            select customer_id, min(first_day)::date as " start", max(first_day) <
                {literal(self.horizon.before(last))} as " left",
                if(" left", max(first_day)::date, {literal(last)}) as " end"
            from {self.spells(self.all_rows)} group by customer_id)"""
