"""A cohort that follows from a history, and so can be worked out for any past day."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from datetime import date
from functools import cached_property

from scoring.base.calendar import DAY
from scoring.base.errors import ScoringError, counted
from scoring.base.sqltext import Relation, literal, name, stable_share
from scoring.churn.cohorts.cohort import LABEL, PERIOD, Cohort, Labelled
from scoring.engine.guests import guest_notes
from scoring.engine.input_checks import Movement
from scoring.engine.inputs import Input
from scoring.sources import catalog
from scoring.sources.subscription_columns import prefixed_role
from scoring.store.runs import Run

_MOST_DAYS = 18
_PILOT_CUSTOMERS = 20_000
_CURRENCY = prefixed_role("currency currency_code order_currency 币种")


class History(Cohort):
    """The main source gives each customer spells, from a `first_day` to a `last_day`, which is null while one lasts."""

    learnt_after = "each of"

    @property
    @abstractmethod
    def first_day(self) -> date:
        """The earliest day whose cohort and outcomes are known."""

    @property
    @abstractmethod
    def last_window_end(self) -> date:
        """The latest day by which it is known who has left."""

    @abstractmethod
    def spells(self, rows: Relation) -> Relation:
        """The spells in rows of the main source."""

    @abstractmethod
    def conditions(self) -> tuple[str, str]:
        """SQL for a spell that puts its customer in the cohort, and over all their spells for having stayed.

        It may name `since`, `day` and `until`, which are a horizon apart.
        """

    @abstractmethod
    def horizon_that_fits(self) -> int:
        """The longest horizon, in days, that leaves one day to train on."""

    @cached_property
    def guests(self) -> list[str]:
        """The ids that are no one customer."""
        return []

    def gaps(self) -> Sequence[tuple[date, date]]:
        """Pairs of days between which the source's rows are missing."""
        return ()

    def renewal_days(self) -> list[date]:
        """The latest days on which a large part of all spells ended at once."""
        return []

    def summed(self, amount: str) -> str:
        """A query for each customer's `value` as a sum over their source rows. Only the commonest currency has one."""
        rows = f"({self.source_rows().query})"
        for column in _CURRENCY.matches(list(self.warehouse.types(rows)))[:1]:
            currency = f"lower({name(column)}::varchar)"
            usual = f"(select {currency} from {rows} group by 1 order by count(*) desc, 1 limit 1)"
            amount = f"case when {currency} is not distinct from {usual} then {amount} end"
        return f"select customer_id, round(sum({amount}), 6) as value from {rows} group by 1"

    @property
    def all_rows(self) -> Relation:
        """The known rows of the main source, whatever the job's `where`."""
        return f"({catalog.known(self.context.source(self.context.main_source), self.context)})"

    def training_data(self) -> dict[str, str]:
        # Each day brings new labels. Corrections are found in the rows.
        context = self.context
        loads = context.loads.of(context.source(context.main_source).stored_with)
        return {
            "through": str(context.as_of),
            "source": context.main_source,
            "withdrawn": str([load.load_id for load in loads if load.is_withdrawn and load.data_from < context.as_of]),
        }

    def last_training_day(self) -> date:
        return self.horizon.before(self.context.as_of)

    def training_days(self) -> list[date]:
        if not self._training_days:
            raise ScoringError(self._too_short())
        return self._training_days

    @cached_property
    def _training_days(self) -> list[date]:
        """Days a horizon apart, or closer where the history is short."""
        last = self.horizon.before(self.last_window_end)
        last -= DAY if self.horizon.after(last) > self.last_window_end else 0 * DAY
        span, horizon = (last - self.first_day).days, self.settings.horizon_days
        step = min(horizon, max(math.ceil(horizon / 4), span // (_MOST_DAYS - 1)))
        days = [last - number * step * DAY for number in range(min(_MOST_DAYS, span // step + 1))]
        for end in self.renewal_days():
            # The model must see such a day from each edge of the window, or it cannot tell when it comes into it.
            near = (self.horizon.before(end), self.horizon.before(end) + DAY, end, end + DAY)
            days += [day for day in near if self.first_day <= day <= last]
        return [day for day in sorted(set(days)) if not self._meets_gap(day)]

    def _meets_gap(self, day: date) -> bool:
        return any(
            self.horizon.before(day) < after and before < self.horizon.after(day) for before, after in self.gaps()
        )

    def labelled(self) -> Labelled:
        warehouse, days = self.warehouse, self.training_days()
        everyone = warehouse.temp_table(
            "everyone",
            f"select customer_id, {stable_share('customer_id', 'training')} as lot "
            f"from (select distinct customer_id from {self.spells(self.all_rows)})",
        )
        share = min(1.0, _PILOT_CUSTOMERS / max(warehouse.count(everyone), 1))
        rows = self._labels(everyone, days, share)
        wanted = min(1.0, share * self.settings.max_training_rows / max(warehouse.count(rows), 1))
        if wanted > share:
            rows = self._labels(everyone, days, wanted)
        warehouse.execute(
            f"delete from {rows} where customer_id in (select customer_id from {everyone} where lot >= {wanted})"
        )
        notes = [
            f"Left out the days around the gap in {self.context.main_source} from {before + DAY} to {after - DAY}."
            for before, after in self.gaps()
            if after > days[0]
        ]
        return Labelled(rows, days, notes=[*notes, *guest_notes(self.guests)])

    def _labels(self, everyone: Relation, days: Sequence[date], share: float) -> Relation:
        windows = ", ".join(f"({literal(day)}, {literal(self.horizon.after(day))})" for day in days)
        spans = (
            f"(select customer_id, day, until from {everyone}, (values {windows}) as windows(day, until) where "
            f"lot < {share})"
        )
        return self.warehouse.temp_table(
            "labelled",
            f"select customer_id, list_position({literal(days)}, day) - 1 as {PERIOD}, churned as {LABEL} "
            f"from {self.outcomes(spans)}",
        )

    def _too_short(self) -> str:
        horizon, source, fits = self.settings.horizon, self.context.main_source, self.horizon_that_fits()
        lacking = (self.horizon.after(self.first_day) - self.last_window_end).days
        if lacking <= 0:
            return f"Every training window meets a gap in {source}. Load the missing days."
        shorter = (
            f'Set horizon = "{counted(fits, "day")}" or less in jobs/{self.context.job.name}.toml, or load'
            if fits > 0
            else "Load"
        )
        return (
            f"There is too little history in {source} to learn who leaves within {horizon}: "
            f"{counted(lacking, 'more day')} "
            f"would be enough. {shorter} older rows."
        )

    def outcomes(self, spans: Relation) -> Relation:
        is_member, has_stayed = self.conditions()
        spells = (
            f"(select *, true as is_scored from {self.spells(f'({self.context.known(self.context.main_source)})')})"
        )
        if self.settings.where:
            # The job's `where` says who is scored. A customer who moves out of it has not left.
            spells = f"({spells} union all by name select *, false as is_scored from {self.spells(self.all_rows)})"
        since = f"day - to_months({self.horizon.months}) - to_days({self.horizon.days})"
        return f"""(
            select customer_id, day, not coalesce({has_stayed}, false) as churned
            from (select customer_id, day, until, ({since})::date as since from {spans} where until <=
                {literal(self.last_window_end)})
            join {spells} using (customer_id)
            group by customer_id, day, until
            having bool_or(is_scored and {is_member}))"""

    def run_outcomes(self, run: Run) -> Relation | None:
        until = self.horizon.after(run.as_of)
        is_alike = (run.settings.get("activity"), run.settings["horizon"]) == (
            self.settings.activity,
            self.settings.horizon,
        )
        if not is_alike or until > self.last_window_end or self._meets_gap(run.as_of):
            return None
        scored = f"results.churn_scores where run_id = {run.run_id}"
        return self.outcomes(
            f"(select customer_id, {literal(run.as_of)} as day, {literal(until)} as until from {scored})"
        )

    def members(self) -> Relation:
        """The `customer_id` of those in the cohort."""
        rows, day = f"({self.context.known(self.context.main_source)})", self.context.as_of
        return f"""(
            select distinct customer_id
            from (select *, {literal(day)} as day, {literal(self.horizon.before(day))} as since from
                {self.spells(rows)})
            where {self.conditions()[0]})"""

    def scored_rows(self) -> tuple[str, dict[str, Relation]]:
        return "features semi join shared.cohort using (customer_id)", {"cohort": self.members()}

    def followed_span(self) -> tuple[date, date]:
        # Silence shows only a horizon after it began.
        last = self.horizon.before(self.last_window_end) if self.settings.activity else self.last_window_end
        return self.first_day, last

    def retained(self, months: Sequence[int]) -> Relation:
        # Each is judged on that day alone. Going by whether they ever came back would favour those followed longest.
        span = f"to_months({self.horizon.months}) + to_days({self.horizon.days})"
        mark = '" start" + to_months(months)'
        day = f"{mark} + ({span})" if self.settings.activity else mark
        own = self.spells(f"({self.context.known(self.context.main_source)})")
        return f"""(
            select any_value(" start") as " start", list(has_stayed order by months) as stayed from (
                select customer_id, months, any_value(" start") as " start",
                    bool_or({self.conditions()[0]}) as has_stayed
                from (
                    select *, ({mark})::date as since, ({day})::date as day
                    from (select *, unnest({literal(list(months))}) as months from {self.lifetimes()}
                        semi join {own} using (customer_id))
                ) join {self.spells(self.all_rows)} using (customer_id)
                group by 1, 2
            ) group by customer_id)"""

    def window_start(self) -> date:
        return self.context.as_of

    def movement(self, trained_on: date, input_: Input) -> Movement:
        is_own = input_.column in self.warehouse.types(self.all_rows)
        return "steady" if is_own and input_.type != "age" else "free"
