"""`run` and `backfill`."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date

from scoring.base import calendar
from scoring.base.arguments import Names, as_names
from scoring.base.calendar import Day, as_day
from scoring.base.errors import ScoringError, running
from scoring.base.progress import track
from scoring.engine import answers, cadence, jobs, lifecycle
from scoring.engine.requests import Request, RunOutcome
from scoring.engine.run import run_job
from scoring.operations import webhook
from scoring.publishing import building, session
from scoring.store import runs
from scoring.store.loads import Loads
from scoring.store.warehouse import Warehouse
from scoring.workspace.job_files import job_files
from scoring.workspace.paths import Workspace

Report = Callable[[RunOutcome], None]
# A long backfill shows its progress to readers this often.
_PUBLISH_SECONDS = 120


def run(
    workspace: Workspace,
    job_names: Names = (),
    as_of: Day | None = None,
    *,
    restate: bool = False,
    accept: Names = (),
    reason: str | None = None,
    report: Report | None = None,
    with_answers: bool = False,
) -> list[RunOutcome]:
    """Each job's outcome from scoring one day, by default today.

    With no job names, every job that has data is run. One job's failure stops no other. `with_answers` gives each
    outcome that was scored its `answer` in words.
    """
    return _run_days(
        workspace,
        as_names(job_names),
        [workspace.day(as_of)],
        Request("run", restate, as_names(accept), reason),
        report,
        with_answers,
    )


def backfill(
    workspace: Workspace,
    job_names: Names,
    first: Day,
    last: Day,
    *,
    restate: bool = False,
    dry_run: bool = False,
    accept: Names = (),
    reason: str | None = None,
    report: Report | None = None,
) -> list[RunOutcome]:
    """The outcome for each day and job, from scoring the days that have no scores, oldest first.

    A failed day does not stop the later ones.
    """
    first, last = as_day(first), as_day(last)
    if first > last:
        raise ScoringError(f"--from {first} is after --to {last}. Swap them.")
    refuse_future(workspace, first)
    return _run_days(
        workspace,
        as_names(job_names),
        calendar.days(first, last),
        Request("backfill", restate, as_names(accept), reason, dry_run),
        report,
    )


def refuse_future(workspace: Workspace, day: date) -> None:
    """Refuse a mistyped year, whose scores would stand as the latest. Tomorrow is allowed, for other time zones."""
    if (day - workspace.today()).days > 1:
        raise ScoringError(
            f"{day} is in the future; today is {workspace.today()} in {workspace.fixed_settings.timezone}."
        )
    if day.year < 1800:
        raise ScoringError(f"{day} is before 1800. Check the year.")


def _run_days(
    workspace: Workspace,
    wanted: Sequence[str],
    days: Sequence[date],
    request: Request,
    report: Report | None,
    with_answers: bool = False,
) -> list[RunOutcome]:
    refuse_future(workspace, days[-1])
    purpose = f"{request.trigger} {' to '.join(dict.fromkeys(map(str, (days[0], days[-1]))))}"
    with (session.reading if request.dry_run else session.writing)(workspace, purpose) as warehouse:
        names = jobs.job_names(workspace, Loads.current(warehouse), wanted)
        if not names:
            raise ScoringError(
                "No job has any data yet. Load some first, as in `scoring load subscriptions FILE`.",
                running("To see what can be loaded", "load", "--help"),
            )
        due = {name: _due(warehouse, name, days) if request.trigger == "backfill" else set(days) for name in names}
        outcomes = run_each(
            warehouse, [(day, name) for day in days for name in names if day in due[name]], request, report
        )
        if with_answers:
            outcomes = [_with_answer(warehouse, outcome) for outcome in outcomes]
    if not request.dry_run:
        webhook.notify(workspace, webhook.by_job(outcomes))
    return outcomes


def _with_answer(warehouse: Warehouse, outcome: RunOutcome) -> RunOutcome:
    if outcome.status != "succeeded" or not outcome.run_id:
        return outcome
    run = runs.get(warehouse, outcome.run_id)
    model = lifecycle.load(warehouse, run.model_id)
    return replace(outcome, answer=answers.of_run(jobs.context_of_run(warehouse, run), model, run))


def _due(warehouse: Warehouse, name: str, days: Sequence[date]) -> set[date]:
    """A backfill's days for one job: one in each period with no scores, and those that it may restate."""
    scored = {run.as_of for run in runs.attempts(warehouse, name) if run.is_current}
    return scored | set(cadence.firsts(days, cadence.of_job(job_files(warehouse.workspace)[name]), scored))


def run_each(
    warehouse: Warehouse,
    work: Sequence[tuple[date, str]],
    request: Request,
    report: Report | None,
    instead: Callable[[date, str], RunOutcome | None] = lambda day, name: None,
) -> list[RunOutcome]:
    """The outcome of running each (day, job) in order. `instead` may give an outcome in place of a run."""
    outcomes, published_at = [], time.monotonic()
    for day, name in track(work, request.trigger.capitalize()):
        if time.monotonic() - published_at > _PUBLISH_SECONDS and not request.dry_run:
            building.publish(warehouse)
            published_at = time.monotonic()
        outcomes.append(instead(day, name) or run_job(warehouse, name, day, request))
        if report:
            report(outcomes[-1])
    return outcomes
