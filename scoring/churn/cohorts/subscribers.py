"""The cohort of a workspace with subscriptions."""

from datetime import date
from functools import cached_property

from scoring.base.calendar import DAY
from scoring.base.errors import ScoringError, counted
from scoring.base.sqltext import Relation, is_in, literal
from scoring.churn.cohorts.history import History
from scoring.engine.findings import Check, Freshness, SourceRows
from scoring.sources.builtin.subscriptions import SOURCE as SUBSCRIPTIONS
from scoring.sources.subscription_prices import monthly_price
from scoring.store.loads import ids, own_columns

_COMMON_END_SHARE = 0.1


class Subscribers(History):
    """Those with a subscription that has started and not ended. They have left if that is not so a horizon later."""

    @property
    def _exported(self) -> date:
        return max(load.data_through for load in self.context.loads.active("subscriptions"))

    @property
    def _grace(self) -> int:
        return max(1, self.settings.grace_days)

    @cached_property
    def first_day(self) -> date:
        # Many exports have only recent leavers. Before the first of those, everyone would seem to stay.
        first: date | None = self.warehouse.value(
            f"select quantile_disc(ended_on, 0.01) from {self.all_rows} where ended_on < {literal(self.context.as_of)}"
        )
        if first is None:
            raise ScoringError(
                f"No subscription has ended before {self.context.as_of}, so there are no leavers to learn from. "
                "Export the cancelled ones too, or name the column of their ends with --col end=COLUMN."
            )
        return first

    @property
    def last_window_end(self) -> date:
        # Until the grace is over, an end may yet be renewed.
        return min(self.context.as_of, self._exported) - self._grace * DAY

    def horizon_that_fits(self) -> int:
        return (self.last_window_end - self.first_day).days

    def renewal_days(self) -> list[date]:
        return self.warehouse.column(f"""
            select ended_on from {self.all_rows} where ended_on < {literal(self.last_window_end)}
            group by 1 qualify count(*) >= greatest(20, {_COMMON_END_SHARE} * sum(count(*)) over ()) order by 1
                desc limit 2""")

    def spells(self, rows: Relation) -> Relation:
        # A renewal on the day after an end leaves no day between the two.
        is_renewal = "list_contains(list(ended_on) over (partition by customer_id), started_on - 1)"
        return (
            f"(select customer_id, started_on - coalesce({is_renewal}, false)::integer as first_day, ended_on as "
            f"last_day from {rows})"
        )

    def conditions(self) -> tuple[str, str]:
        is_renewed = (
            f"min(first_day) filter (first_day >= until) - max(last_day) filter (first_day < until) <= {self._grace}"
        )
        return (
            "first_day < day and coalesce(last_day >= day, true)",
            f"bool_or(first_day < until and coalesce(last_day >= until, true)) or {is_renewed}",
        )

    def freshness(self) -> Freshness:
        context, limit = self.context, self.settings.max_age_days
        if not context.loads.active("subscriptions"):
            raise ScoringError("Every load of subscriptions is withdrawn. Load a new export.")
        age = max(0, (context.as_of - self._exported).days)
        seen = (
            f"The newest export of subscriptions is of {self._exported}, {counted(age, 'day')} old; the limit is "
            f"{limit}."
        )
        check = Check("freshness", age <= limit, seen, "Load a newer one, or raise max_age_days.")
        return Freshness(min(self._exported, context.as_of), [check, *self._whole_check()])

    def _whole_check(self) -> list[Check]:
        """The check `subscriptions_whole`: leavers are not simply dropped from the exports, to stay active for ever."""
        loads = self.context.loads.active("subscriptions")
        whole = max((load.data_through for load in loads if load.mapping["is_whole"]), default=None)
        lists_all = [load for load in loads if whole and load.data_through >= whole]
        if not whole or len(lists_all) == len(loads):
            return []
        recent = ids(load for load in loads if (whole - load.data_through).days <= self.settings.max_age_days)
        is_listed, is_open = is_in("load_id", ids(lists_all)), f"coalesce(ended_on > {literal(whole)}, true)"
        ((active, missing, long_missing, ended),) = self.warehouse.rows(f"""
            select count(*) filter ({is_open}), count(*) filter ({is_open} and not {is_listed}),
                count(*) filter ({is_open} and not {is_in("load_id", recent)}), count(*) filter (not {is_open} and
                    {is_listed})
            from ({SUBSCRIPTIONS.as_exported(self.context)})""")
        passed = not (missing and not ended) and long_missing <= max(5, 0.02 * active)
        seen = (
            "The exports list their leavers."
            if passed
            else (
                f"{counted(missing, 'running subscription')} of earlier exports are missing from that of {whole}, "
                f"so they would never end."
            )
        )
        fix = "Export the cancelled ones too. If those were deleted, load the export again with --replace."
        return [Check("subscriptions_whole", passed, seen, fix)]

    def source_rows(self) -> SourceRows:
        query = (
            f"from ({self.context.known('subscriptions')}) where coalesce(ended_on >= "
            f"{literal(self.context.as_of)}, true)"
        )
        return SourceRows(query, ("customer_id",), "started_on")

    def values(self) -> str | None:
        price = monthly_price(own_columns(self.context.loads.active("subscriptions")))
        return price and self.summed(price)

    def lifetimes(self) -> Relation:
        last = literal(min(self.context.as_of, self._exported))
        return f"""(
            select customer_id, min(started_on) as " start", bool_and(coalesce(ended_on < {last}, false)) as " left",
                if(" left", max(ended_on), {last}) as " end"
            from {self.all_rows} group by customer_id)"""
