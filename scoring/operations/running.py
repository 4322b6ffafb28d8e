"""`run` and `backfill`."""

import time
from collections.abc import Callable, Collection, Sequence
from datetime import date

from scoring import calendar
from scoring.engine import jobs, lifecycle
from scoring.engine.run import Outcome, Request, run_job
from scoring.errors import ScoringError
from scoring.operations import webhook
from scoring.progress import track
from scoring.store import publishing, session
from scoring.store.loads import Loads
from scoring.store.warehouse import Warehouse
from scoring.workspace import Workspace

Report = Callable[[Outcome], None]
# A long backfill shows its progress to readers this often.
_PUBLISH_SECONDS = 120


def run(
    workspace: Workspace,
    job_names: Sequence[str] = (),
    as_of: date | None = None,
    *,
    restate: bool = False,
    accept: Collection[str] = (),
    reason: str | None = None,
    report: Report | None = None,
) -> list[Outcome]:
    """Score one day, by default today, for the given jobs or all that have data. One job's failure stops no other."""
    return _run_days(
        workspace, job_names, [as_of or workspace.today()], Request("run", restate, accept, reason), report
    )


def backfill(
    workspace: Workspace,
    job_names: Sequence[str],
    first: date,
    last: date,
    *,
    restate: bool = False,
    dry_run: bool = False,
    accept: Collection[str] = (),
    reason: str | None = None,
    report: Report | None = None,
) -> list[Outcome]:
    """Score each day that has no scores, oldest first. A failed day does not stop the later ones."""
    if first > last:
        raise ScoringError(f"--from {first} is after --to {last}. Swap them.")
    lifecycle.refuse_future(workspace, first)
    return _run_days(
        workspace, job_names, calendar.days(first, last), Request("backfill", restate, accept, reason, dry_run), report
    )


def _run_days(
    workspace: Workspace, wanted: Sequence[str], days: Sequence[date], request: Request, report: Report | None
) -> list[Outcome]:
    lifecycle.refuse_future(workspace, days[-1])
    purpose = f"{request.trigger} {' to '.join(dict.fromkeys(map(str, (days[0], days[-1]))))}"
    with (session.reading if request.dry_run else session.writing)(workspace, purpose) as warehouse:
        names = jobs.job_names(workspace, Loads.current(warehouse), wanted)
        if not names:
            raise ScoringError("No job has any data yet. Load some first, as in `scoring load customers FILE`.")
        outcomes = run_each(warehouse, [(day, name) for day in days for name in names], request, report)
    if not request.dry_run:
        webhook.notify(workspace, webhook.by_job(outcomes))
    return outcomes


def run_each(
    warehouse: Warehouse,
    work: Sequence[tuple[date, str]],
    request: Request,
    report: Report | None,
    instead: Callable[[date, str], Outcome | None] = lambda day, name: None,
) -> list[Outcome]:
    """`instead` may give a day's outcome without running it."""
    outcomes, published_at = [], time.monotonic()
    for day, name in track(work, request.trigger.capitalize()):
        if time.monotonic() - published_at > _PUBLISH_SECONDS and not request.dry_run:
            publishing.publish(warehouse)
            published_at = time.monotonic()
        outcomes.append(instead(day, name) or run_job(warehouse, name, day, request))
        if report:
            report(outcomes[-1])
    return outcomes
