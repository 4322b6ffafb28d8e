"""The cohort of a workspace with snapshots."""

from datetime import date
from functools import cached_property

from scoring.base.calendar import DAY
from scoring.base.errors import ScoringError, counted
from scoring.base.sqltext import Relation, is_in, literal
from scoring.churn.cohorts.cohort import Cohort, Labelled
from scoring.churn.snapshots import labelling, labels, outcome_checks, population, snapshot_checks, windows
from scoring.churn.snapshots.movement import movement, with_changes_credited
from scoring.churn.snapshots.windows import Window
from scoring.engine.findings import Check, Freshness, SourceRows
from scoring.engine.input_checks import Movement
from scoring.engine.inputs import Input
from scoring.learning.arrays import Json
from scoring.store.loads import ids, own_columns
from scoring.store.runs import Run


class Snapshots(Cohort):
    """The newest snapshot, less those known to have left. Labels and files of outcomes say who leaves."""

    learnt_after = "the snapshots of"
    has_dated_columns = True

    @property
    def _newest(self) -> date:
        return labels.snapshot_dates(self.context)[-1]

    def variables(self) -> dict[str, object]:
        """What feature SQL needs to read the snapshots."""
        snapshots = self.context.loads.by_date("customers", self.context.as_of)
        newest = max(snapshots, default=self.context.as_of)
        types = own_columns(load for part in snapshots.values() for load in part)
        # A few days' slack, since monthly snapshots are seldom exactly a month apart.
        earlier = [day for day in snapshots if day < newest and self.horizon.after(day) <= newest + 3 * DAY]
        numbers = [column for column, type_ in types.items() if type_ == "number" and f"{column}_change" not in types]
        return {
            "snapshot_date": newest,
            "earlier_snapshot_date": max(earlier, default=date.min),
            "compared_columns": ["snapshot_date", *numbers],
        }

    def freshness(self) -> Freshness:
        context, limit = self.context, self.settings.max_age_days
        if not labels.snapshot_dates(context):
            raise ScoringError(
                f"There is no customer snapshot dated {context.as_of} or earlier. {self._what_to_load()}."
            )
        age = (context.as_of - self._newest).days
        seen = f"The newest customer snapshot is dated {self._newest}, {counted(age, 'day')} old; the limit is {limit}."
        check = Check("freshness", age <= limit, seen, "Load a newer one, or raise max_age_days.")
        return Freshness(self._newest, [check, *outcome_checks.freshness_check(context, self._newest)])

    def _what_to_load(self) -> str:
        loads = self.context.loads
        if later := min((load.data_from for load in loads.active("customers")), default=None):
            return f"The first is dated {later}; run for that day or later"
        log = next((source for source in ("orders", "events") if loads.active(source)), None)
        inactivity = (
            f', or set activity = "{log}" in jobs/{self.context.job.name}.toml to score who will stop' if log else ""
        )
        return f"Load one with `scoring load customers`, or use `scoring load subscriptions`{inactivity}"

    def _training_windows(self) -> list[Window]:
        return windows.training_windows(self.context.loads, self.context.as_of, self.horizon)

    def training_data(self) -> dict[str, str]:
        extracts = windows.training_extracts(self.context.loads, self.context.as_of)
        return {f"window from {window.start}": str(window.load_ids) for window in self._training_windows()} | {
            f"extract of {day}": str(ids(loads)) for day, loads in extracts.items()
        }

    def training_days(self) -> list[date]:
        return [window.start for window in self._training_windows()]

    def last_training_day(self) -> date:
        extracts = windows.training_extracts(self.context.loads, self.context.as_of)
        return max([*self.training_days(), *extracts], default=self.context.as_of)

    def labelled(self) -> Labelled:
        return labelling.labelled(self.context)

    def label_checks(self, faults: dict[str, float], accepted: Json) -> list[Check]:
        return [
            outcome_checks.match_check(faults["unmatched_share"], accepted.get("unmatched_share", 0)),
            outcome_checks.whole_check(faults["unexplained_share"], accepted.get("unexplained_share", 0)),
        ]

    def scored_rows(self) -> tuple[str, dict[str, Relation]]:
        return "features anti join shared.leavers using (customer_id)", {
            "leavers": population.leavers(self.context).rows
        }

    def window_start(self) -> date:
        return windows.outcomes_through(self.context.loads, self._newest, self.context.as_of)

    def source_rows(self) -> SourceRows:
        query = f"from ({self.context.known('customers')}) where snapshot_date = {literal(self._newest)}"
        return SourceRows(query, ("customer_id",), "snapshot_date")

    def movement(self, trained_on: date, input_: Input) -> Movement:
        return movement(self.context, trained_on, input_)

    def input_checks(self, artifact: Json) -> list[Check]:
        return [
            snapshot_checks.inputs_present(self.context, artifact, self._newest),
            *snapshot_checks.rows_aligned(self.context, with_changes_credited(artifact["importance"])),
        ]

    def _left(self) -> Relation:
        return f"(from {labels.outcomes_since(self.context, date.min)} where churned)"

    def _outcomes_through(self) -> date:
        ends = [load.data_through for load in self.context.loads.active("outcomes")]
        ends += [window.end for window in self._training_windows()]
        return min(max(ends, default=date.min), self.context.as_of)

    def outcomes(self, spans: Relation) -> Relation:
        return f"""(
            select customer_id, day, coalesce(bool_or(outcome_date between day and until), false) as churned
            from {spans} left join {self._left()} using (customer_id)
            where until <= {literal(self._outcomes_through())}
            group by customer_id, day
            having not coalesce(bool_or(outcome_date between day - (until - day) and day - 1), false))"""

    def run_outcomes(self, run: Run) -> Relation | None:
        context = self.context
        if not (window := self._ended_windows.get(run.data_through)):
            return None
        window_start = self.warehouse.value(
            f"select window_start from results.churn_scores where run_id = {run.run_id} limit 1"
        )
        if window_start and window_start > window.start:
            # The run's window began after its snapshot, so only outcome files can say who left in it.
            window = Window(window_start, self.horizon.after(window_start), True, [])
            if windows.outcomes_through(context.loads, window_start, context.as_of) < window.end:
                return None
        return labels.window_labels(context, window, run.data_through)

    @cached_property
    def _ended_windows(self) -> dict[date, Window]:
        return windows.ended_windows(self.context.loads, self.context.as_of, self.horizon)

    def lifetimes(self) -> Relation:
        return f"""(
            select customer_id, " start", left_on is not null as " left",
                coalesce(left_on, {literal(self._outcomes_through())}) as " end"
            from (select customer_id, min(snapshot_date) as " start" from ({self.context.known("customers")}) group
                by 1)
            left join (select customer_id, min(outcome_date) as left_on from {self._left()} group by 1) using
                (customer_id))"""

    def followed_span(self) -> tuple[date, date] | None:
        # Those in the first snapshot started at any time before it.
        dates = labels.snapshot_dates(self.context)
        return (dates[1], self._outcomes_through()) if len(dates) > 1 and self._training_windows() else None

    def source_loads(self, customer_id: str) -> list[int]:
        variables, snapshots = self.variables(), self.context.loads.by_date("customers", self.context.as_of)
        used = [day for day in snapshots if day in (variables["snapshot_date"], variables["earlier_snapshot_date"])]
        is_used = is_in("load_id", ids(load for day in used for load in snapshots[day]))
        return self.warehouse.column(
            f"select distinct load_id from raw.customers where {is_used} and {is_in('snapshot_date', used)} "
            "and customer_id = ?",
            [customer_id],
        )
