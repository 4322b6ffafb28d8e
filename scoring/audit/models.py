"""Listing the models, printing their features, and comparing methods on the user's own data."""

from scoring.base.calendar import Day
from scoring.base.errors import ScoringError, unknown
from scoring.base.table import Table
from scoring.publishing.reader import open_published
from scoring.workspace.job_files import job_files
from scoring.workspace.paths import Workspace
lazy from scoring.engine import jobs
lazy from scoring.engine.features import with_chosen_settings
lazy from scoring.publishing import session


def models(workspace: Workspace, job: str | None = None) -> Table:
    with open_published(workspace) as database:
        names = {
            *database.column("select distinct job from models"),
            *job_files(workspace),
        }
        if job and job not in names:
            raise unknown("job", job, sorted(names))
        return database.table(
            """select model_id, job, cutoff, method, state, live_from, live_until,
                (validation ->> 'roc_auc')::double as roc_auc,
                (validation ->> 'mse')::double as mse, coalesce(rejected_because, trained_because) as why
            from models where job = coalesce(?, job) order by model_id""",
            [job],
        )


def evaluate(workspace: Workspace, job: str, as_of: Day | None = None, *, sweep: bool = False) -> list[Table]:
    """Tables that compare the default with the paper's method and the baselines, on all that is known by a day.

    Nothing is stored.
    """
    with session.reading(workspace, f"evaluate {job}") as warehouse:
        context = jobs.context_for(warehouse, jobs.read_job(workspace, job), workspace.day(as_of))
        kind = context.job.kind
        if sweep and not kind.can_sweep:
            raise ScoringError(f"--sweep is not for {kind.name} jobs.")
        # This refuses a day that knows no data, and says why.
        kind.freshness(context)
        return kind.evaluate(context, sweep)


def features(workspace: Workspace, job: str, as_of: Day | None = None) -> str:
    """The feature SQL that the job's kind writes from the tables known on a day, by default today."""
    with session.reading(workspace, f"features {job}") as warehouse:
        context = jobs.context_for(warehouse, jobs.read_job(workspace, job), workspace.day(as_of))
        kind = context.job.kind
        kind.freshness(context)
        return (
            kind.automatic_features(with_chosen_settings(context)).sql
            or kind.separable_sql
            or context.job.feature_query
        )
