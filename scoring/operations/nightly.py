"""One night's work: load the inbox, then score each recent day that has no scores."""

from dataclasses import dataclass, field
from datetime import date

import sqlalchemy as sa

from scoring.base import calendar
from scoring.base.calendar import DAY
from scoring.base.errors import describe
from scoring.engine import jobs
from scoring.engine.run import Request, RunOutcome, current_hashes
from scoring.operations import webhook
from scoring.operations.inbox import Inbox, load_inbox
from scoring.operations.running import Report, run_each
from scoring.publishing import session
from scoring.store import runs, tables
from scoring.store.loads import Loads
from scoring.store.warehouse import Warehouse
from scoring.workspace.paths import Workspace


@dataclass(frozen=True)
class Night:
    inbox: Inbox
    day: date
    outcomes: list[RunOutcome]
    # For each job, the unscored days that are too old for a night to catch up on.
    older_holes: dict[str, list[date]] = field(default_factory=dict)

    @property
    def has_failed(self) -> bool:
        """Whether a file was refused or a run failed.

        An earlier day that had already failed is a recorded gap, and does not fail the night again.
        """
        statuses = [each.status for each in self.outcomes if each.status != "gap" or each.as_of == self.day]
        return bool(self.inbox.refused) or "failed" in statuses or "gap" in statuses


def nightly(workspace: Workspace, through: date | None = None, report: Report | None = None) -> Night:
    """The night's outcome, after loading the inbox and scoring each recent day that has no scores.

    `through` is the last day to score, for when today's data is not due yet. A job that has never run still starts
    today.
    """
    try:
        night = _night(workspace, through, report)
    except Exception as error:
        webhook.notify(workspace, {"nightly": describe(error)})
        raise
    problems = {"nightly": None, **webhook.by_job(night.outcomes)}
    if night.inbox.refused or night.inbox.loaded:
        problems["inbox"] = "\n".join(night.inbox.refusal_records) or None
    webhook.notify(workspace, problems)
    return night


def _night(workspace: Workspace, through: date | None, report: Report | None) -> Night:
    with session.writing(workspace, "nightly") as warehouse:
        inbox, today = load_inbox(warehouse), workspace.today()
        last = min(through or today, today)
        oldest = last - (workspace.settings.catch_up_days - 1) * DAY
        work, older_holes = [], {}
        for name in jobs.job_names(workspace, Loads.current(warehouse)):
            attempts = runs.attempts(warehouse, name)
            scored = {run.as_of for run in attempts if run.is_current}
            due = calendar.days(min(*(run.as_of for run in attempts), today), last) if attempts else [today]
            work += [(day, name) for day in due if day not in scored and day >= oldest]
            if holes := [day for day in due if day not in scored and day < oldest]:
                older_holes[name] = holes
        outcomes = run_each(
            warehouse,
            sorted(work),
            Request("nightly"),
            report,
            lambda day, name: _lasting_failure(warehouse, name, day),
        )
    return Night(inbox, last, outcomes, older_holes)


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
