"""Listing the models, and comparing methods on the user's own data."""

from datetime import date

from scoring.calendar import DAY
from scoring.errors import ScoringError, unknown
from scoring.store.published import open_published
from scoring.table import Table
from scoring.workspace import Workspace


def models(workspace: Workspace, job: str | None = None) -> Table:
    with open_published(workspace) as database:
        names = {
            *database.column("select distinct job from models"),
            *(file.stem for file in workspace.jobs_folder.glob("*.toml")),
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


def evaluate(workspace: Workspace, job: str, as_of: date | None = None, *, sweep: bool = False) -> list[Table]:
    """Compare the default with the paper's method and the baselines, on all that is known by a day.

    Nothing is stored.
    """
    from scoring.engine.cut import Cut
    from scoring.engine.jobs import read_job
    from scoring.store import session

    definition = read_job(workspace, job)
    if sweep and definition.kind.name != "purchase":
        raise ScoringError("--sweep is for purchase jobs.")
    with session.reading(workspace, f"evaluate {job}") as warehouse:
        cut = Cut.current(warehouse, definition, as_of or workspace.today())
        through = definition.kind.freshness(cut).data_through
        # A log that ended long ago is evaluated as of its end.
        return definition.kind.evaluate(
            cut.at(min(cut.as_of, through + DAY)) if definition.kind.name == "purchase" else cut, sweep
        )
