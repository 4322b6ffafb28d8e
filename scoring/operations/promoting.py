"""Training a model by hand, pinning one, and releasing it."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from scoring.base.calendar import Day, as_day
from scoring.engine import checks, features, jobs, lifecycle
from scoring.operations.running import refuse_future
from scoring.publishing import session
from scoring.store import models, runs
from scoring.workspace.job_files import job_file
from scoring.workspace.paths import Workspace


@dataclass(frozen=True)
class TrainedModel:
    model_id: int
    is_live: bool
    validation: dict[str, Any]


def train(workspace: Workspace, job: str, as_of: Day | None = None) -> TrainedModel:
    """A model trained now, without scoring. It goes live unless a later day is scored or another model is pinned."""
    with session.writing(workspace, f"train {job}") as warehouse:
        day = workspace.day(as_of)
        refuse_future(workspace, day)
        context = jobs.context_for(warehouse, jobs.read_job(workspace, job), day)
        # Old data can be trained on, but a day cut short would teach wrong labels.
        found = context.job.kind.freshness(context).checks
        checks.stop_on_failure([check for check in found if check.name not in ("freshness", "outcomes_fresh")], ())
        context = features.completed(context)
        trained = lifecycle.fit(context, "it was asked for", None)
        checks.stop_on_failure(trained.checks, ())
        with warehouse.transaction():
            model_id, is_live = lifecycle.register(context, trained, "it was asked for")
    return TrainedModel(model_id, is_live, trained.validation)


def promote(workspace: Workspace, model_id: int, from_day: Day | None = None) -> tuple[str, date]:
    """The model's job and the day from which it is used, once it is pinned and retraining is suspended.

    By default that is the job's latest scored day, so that restating that day rolls its scores back too.
    """
    with session.writing(workspace, "promote") as warehouse:
        model = models.summary(warehouse, model_id)
        latest = runs.latest(warehouse, model.job)
        day = max(as_day(from_day or (latest.as_of if latest else model.cutoff)), model.cutoff)
        models.promote(warehouse, model.job, model_id, day, "pinned")
    return model.job, day


def release(workspace: Workspace, job: str) -> bool:
    """Whether the job had a pinned model. It now retrains again."""
    job_file(workspace, job)
    with session.writing(workspace, "promote --release") as warehouse:
        pin = models.live_on(warehouse, job, date.max)
        if not pin or pin.action != "pinned":
            return False
        latest = runs.latest(warehouse, job)
        models.promote(
            warehouse, job, pin.model_id, max(pin.live_from, latest.as_of if latest else date.min), "released"
        )
    return True
