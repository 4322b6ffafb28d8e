"""One night's work: pull, load the inbox, score each recent day that is due, and deliver."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

import sqlalchemy as sa

from scoring.base import calendar
from scoring.base.calendar import DAY, Day
from scoring.base.errors import ScoringError, describe
from scoring.engine import cadence, jobs, lineage
from scoring.engine.requests import Request, RunOutcome
from scoring.engine.run import current_hashes
from scoring.loading.pulling import PullOutcome, pull_each
from scoring.operations import transfers, webhook
from scoring.operations.delivering import DeliveryOutcome, deliver_each
from scoring.operations.inbox import Inbox, load_inbox
from scoring.operations.running import Report, run_each
from scoring.publishing import session
from scoring.store import runs, tables
from scoring.store.loads import Loads
from scoring.store.warehouse import Warehouse
from scoring.workspace.job_files import job_files
from scoring.workspace.paths import Workspace


@dataclass(frozen=True)
class Night:
    inbox: Inbox
    day: date
    outcomes: list[RunOutcome]
    # For each job, the unscored days that are too old for a night to catch up on.
    older_holes: dict[str, list[date]] = field(default_factory=dict)
    pulls: list[PullOutcome] = field(default_factory=list)
    deliveries: list[DeliveryOutcome] = field(default_factory=list)

    @property
    def failures(self) -> list[str]:
        """Why each pull, file, day or delivery failed.

        An earlier day that had already failed is a recorded gap, and does not fail the night again.
        """
        days = (
            each for each in self.outcomes if each.status == "failed" or (each.status, each.as_of) == ("gap", self.day)
        )
        return [
            *(each.message for each in self.pulls if each.status == "failed"),
            *self.inbox.refused,
            *(f"{each.job} {each.as_of}: {each.message}" for each in days),
            *(each.message for each in self.deliveries if each.status == "failed"),
        ]

    @property
    def has_failed(self) -> bool:
        return bool(self.failures)

    def raise_on_failure(self) -> None:
        """Fail an orchestrator's task, so that it is tried again."""
        if self.failures:
            raise ScoringError("\n".join(self.failures))


def nightly(workspace: Workspace, through: Day | None = None, report: Report | None = None) -> Night:
    """The night's outcome, after pulling, loading the inbox, scoring what is due and delivering.

    `through` is the last day to score, for when today's data is not due yet. A job that has never run still starts
    today.
    """
    try:
        night = _night(workspace, None if through is None else calendar.as_day(through), report)
    except Exception as error:
        webhook.notify(workspace, {"nightly": describe(error)})
        raise
    problems = {"nightly": None, **webhook.by_job(night.outcomes), **transfers.problems(night.pulls, night.deliveries)}
    if night.inbox.refused or night.inbox.loaded:
        problems["inbox"] = "\n".join(night.inbox.refusal_records) or None
    webhook.notify(workspace, problems)
    return night


def _night(workspace: Workspace, through: date | None, report: Report | None) -> Night:
    with session.writing(workspace, "nightly") as warehouse:
        pulls, inbox, today = pull_each(warehouse), load_inbox(warehouse), workspace.today()
        last = min(through or today, today)
        oldest = last - (workspace.settings.catch_up_days - 1) * DAY
        work, older_holes = [], {}
        for name in jobs.job_names(workspace, Loads.current(warehouse)):
            due = _due(warehouse, name, oldest, last)
            work += [(day, name) for day in due if day >= oldest]
            if holes := [day for day in due if day < oldest]:
                older_holes[name] = holes
        outcomes = run_each(
            warehouse,
            sorted(work),
            Request("nightly"),
            report,
            lambda day, name: _lasting_failure(warehouse, name, day),
        )
        # Where tonight's run has failed, an old day that was backfilled by hand may be the latest.
        deliveries = deliver_each(warehouse, is_held=lambda run: run.trigger == "backfill" and run.as_of < oldest)
    return Night(inbox, last, outcomes, older_holes, pulls, deliveries)


def _due(warehouse: Warehouse, name: str, oldest: date, last: date) -> list[date]:
    """A day in each of the job's periods that has no scores. It is one from `oldest` on, where the period has any."""
    attempts, today = runs.attempts(warehouse, name), warehouse.workspace.today()
    if not attempts:
        return [today]
    every = cadence.of_job(job_files(warehouse.workspace)[name])
    # The days before a change of cadence were never due by this one.
    changed = warehouse.value(
        "select max(as_of) from audit.runs where job = ? and is_current and coalesce(settings ->> 'cadence', "
        "'daily') <> ?",
        [name, every],
    )
    days = calendar.days(changed or min(*(run.as_of for run in attempts), today), last)
    scored, tried = {run.as_of for run in attempts if run.is_current}, {run.as_of for run in attempts}
    due = []
    for day in cadence.firsts(days, every, scored):
        end = min(calendar.period_end(day, every), last)
        # A period whose first day failed is not left empty: a later one may have the data.
        due.append(day if end < oldest or (day >= oldest and day not in tried) else end)
    if days and not due and max(scored) < last and _has_new_training_data(warehouse, name, last):
        return [last]
    return due


def _has_new_training_data(warehouse: Warehouse, name: str, day: date) -> bool:
    """Whether a job that refits on any change, as mortality does, has had one. It need not wait for its next period."""
    latest = runs.latest(warehouse, name)
    with suppress(ScoringError):
        context = jobs.context_for(warehouse, jobs.read_job(warehouse.workspace, name), day)
        if latest and not context.settings.retrain_interval:
            return bool(lineage.changed_since_run(context.at(latest.as_of), latest))
    return False


def _lasting_failure(warehouse: Warehouse, name: str, day: date) -> RunOutcome | None:
    """A 'gap' outcome if the day failed and nothing has changed that could help; otherwise None."""
    last = runs.last_attempt(warehouse, name, day)
    if (
        not last
        or last.is_retryable
        or any(getattr(last, key) != value for key, value in current_hashes(warehouse, name, day).items())
    ):
        return None
    attempts, promotions = tables.runs.c, tables.promotions.c
    # Checks compare a day with the scores before it, and depend on the model.
    earlier_success = sa.select(attempts.run_id).where(
        attempts.job == name, attempts.is_current, attempts.as_of < day, attempts.run_id > last.run_id
    )
    other_model = sa.select(promotions.model_id).where(
        promotions.job == name, promotions.live_from <= day, promotions.made_at > last.started_at
    )
    if warehouse.first(earlier_success) or warehouse.first(other_model):
        return None
    return RunOutcome(name, day, "gap", last.error or "", last.run_id)
