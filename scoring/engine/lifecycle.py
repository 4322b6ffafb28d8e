"""Which model a day uses, when a new one is trained, and whether it goes live."""

import json
from dataclasses import dataclass, replace
from typing import Any

from threadpoolctl import threadpool_limits

from scoring.base import calendar
from scoring.base.errors import ScoringError, listed
from scoring.base.progress import log, working
from scoring.engine import kinds, lineage
from scoring.engine.findings import Trained
from scoring.engine.job_settings import AS_WRITTEN
from scoring.engine.kind import TABLES, JobContext
from scoring.store import models, runs, tables
from scoring.store.models import Model, ModelSummary
from scoring.store.warehouse import Warehouse


@dataclass(frozen=True)
class Choice:
    """A model to use, a reason to train, or both: a scheduled retrain, which keeps that model if it is the better."""

    model: ModelSummary | None
    train_because: str | None = None


def choose(context: JobContext[Any]) -> Choice:
    warehouse, name, day = context.warehouse, context.job.name, context.as_of
    live = models.live_on(warehouse, name, day)
    model = models.summary(warehouse, live.model_id) if live else models.newest(warehouse, name, day)
    if not model:
        return Choice(None, "there was no model")
    if live and live.action == "pinned" and model.kind == context.job.kind.name:
        return Choice(model)
    choice, latest = _judge(context, model), runs.latest(warehouse, name)
    if live and choice.train_because and latest and day < latest.as_of:
        # A backfill's models never go live, but they serve the backfill's following days.
        spare = models.newest(warehouse, name, day, never_live=True)
        if spare and spare.cutoff >= model.cutoff and (second := _judge(context, spare)).model:
            return second
    return choice


def _judge(context: JobContext[Any], model: ModelSummary) -> Choice:
    if because := _why_outdated(context, model):
        return Choice(None, because)
    job = context.job
    rejected = models.newest(context.warehouse, job.name, context.as_of, rejected=True)
    last_try = rejected if rejected and rejected.cutoff > model.cutoff else model
    is_due = (context.as_of - last_try.cutoff).days >= job.settings.retrain_interval
    if is_due and job.kind.training_data(context) != last_try.training_data:
        return Choice(model, "there was new training data")
    return Choice(model)


def _why_outdated(context: JobContext[Any], model: ModelSummary) -> str | None:
    """Why the model can no longer stand for the job, if it cannot."""
    job = context.job
    if job.settings.completed(model.settings) | model.settings.get(AS_WRITTEN, {}) != job.settings.for_training():
        return "its settings changed"
    if lineage.meanings(model.sql) != lineage.meanings(job.sql):
        return "its SQL changed"
    if model.method_version != job.kind.method_version(model.method):
        return "its method changed"
    then = job.kind.training_data(context.at(model.cutoff))
    if then.get(TABLES) != model.training_data.get(TABLES):
        return "the tables that it can learn from changed"
    if any(then.get(part) != was for part, was in model.training_data.items()) or (
        model.cutoff == context.as_of and then != model.training_data
    ):
        return "its training data was unloaded, replaced or corrected"
    if changed := lineage.changed_since_training(context, model):
        return f"its training data in {listed(changed)} was unloaded, replaced or corrected"
    return None


def load(warehouse: Warehouse, model_id: int) -> Model:
    """A stored model, with its artifact in the format that its kind reads today."""
    model = models.with_artifact(warehouse, model_id)
    kind = kinds.named(model.kind)
    if model.format_version > kind.format_version:
        raise ScoringError(
            f"Model {model_id} has format {model.format_version}, and this release of the kind {kind.name} reads up to "
            f"{kind.format_version}. Upgrade it to use the model."
        )
    if model.format_version < kind.format_version:
        return replace(model, artifact=kind.upgraded(model.artifact, model.format_version))
    return model


def fit(context: JobContext[Any], because: str, live: Model | None) -> Trained:
    title = f"{context.job.name} {context.as_of}"
    log.info("%s: training, as %s.", title, because)
    # Linear algebra on one thread gives the same bits on any number of cores.
    # The limit holds for libraries already loaded.
    import scipy.linalg  # noqa: F401

    with working(f"Training {context.job.name}"), threadpool_limits(1, user_api="blas"):
        trained = context.job.kind.train(context, live)
    if chosen := [f"{key} = {json.dumps(getattr(context.settings, key))}" for key in context.job.as_written]:
        trained = replace(trained, notes=[f"Chose {listed(chosen)} from the data.", *trained.notes])
    if automatic := context.job.automatic:
        trained = replace(trained, notes=[*trained.notes, *automatic.notes])
    for note in trained.notes:
        log.info("%s: %s", title, note)
    if trained.why_worse:
        log.warning("%s: the new model is rejected. %s", title, trained.why_worse)
    return trained


def register(context: JobContext[Any], trained: Trained, because: str) -> tuple[int, bool]:
    """The id of the model once stored, and whether it went live."""
    warehouse, job = context.warehouse, context.job
    model_id = warehouse.add(
        tables.models,
        job=job.name,
        kind=job.kind.name,
        cutoff=context.as_of,
        method=job.settings.method,
        method_version=job.kind.method_version(job.settings.method),
        format_version=job.kind.format_version,
        trained_at=calendar.now(),
        trained_because=because,
        rejected_because=trained.why_worse,
        validation=trained.validation,
        notes=trained.notes,
        sql=job.sql,
        sql_hash=lineage.fingerprint(lineage.meanings(job.sql)),
        settings=job.settings.for_training() | ({AS_WRITTEN: job.as_written} if job.as_written else {}),
        training_data=job.kind.training_data(context),
        artifact=trained.artifact,
        **lineage.visible_data(context),
    )
    warehouse.add_all(
        tables.feature_importance,
        [{"model_id": model_id, "feature": name, "importance": share} for name, share in trained.importance.items()],
    )
    latest, live = runs.latest(warehouse, job.name), models.live_on(warehouse, job.name, context.as_of)
    is_backfill, is_pinned = latest and context.as_of < latest.as_of, live and live.action == "pinned"
    if goes_live := not (trained.why_worse or is_backfill or is_pinned):
        models.promote(warehouse, job.name, model_id, context.as_of, "trained")
    return model_id, goes_live
