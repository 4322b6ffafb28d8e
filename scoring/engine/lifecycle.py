"""Which model a day uses, when a new one is trained, and pinning by hand."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from threadpoolctl import threadpool_limits

from scoring.engine import checks, ledger, registry
from scoring.engine.cut import Cut
from scoring.engine.jobs import job_files, read_job
from scoring.engine.kind import Model, Trained
from scoring.errors import ScoringError, unknown
from scoring.progress import log, working
from scoring.store import session
from scoring.workspace import Workspace


@dataclass(frozen=True)
class Choice:
    """A model to use, a reason to train, or both: a scheduled retrain, which keeps that model if it is the better."""

    model_id: int | None
    train_because: str | None = None


def choose(cut: Cut[Any]) -> Choice:
    warehouse, name, day = cut.warehouse, cut.job.name, cut.as_of
    live = registry.live_on(warehouse, name, day)
    model = registry.summary(warehouse, live.model_id) if live else registry.newest(warehouse, name, day)
    if live and live.action == "pinned" and model.kind == cut.job.kind.name:
        return Choice(live.model_id)
    choice = _judge(cut, model) if model else Choice(None, "there was no model")
    latest = ledger.latest(warehouse, name)
    if live and choice.train_because and latest and day < latest.as_of:
        # A backfill's models never go live, but they serve the backfill's following days.
        spare = registry.newest(warehouse, name, day, never_live=True)
        if spare and spare.cutoff >= model.cutoff and (second := _judge(cut, spare)).model_id:
            return second
    return choice


def _judge(cut: Cut[Any], model: Any) -> Choice:
    job = cut.job
    if model.settings != job.settings.for_training():
        return Choice(None, "its settings changed")
    if model.sql_hash != job.sql_hash:
        return Choice(None, "its SQL changed")
    then = job.kind.training_data(cut.at(model.cutoff))
    if any(then.get(part) != was for part, was in model.training_data.items()) or (
        model.cutoff == cut.as_of and then != model.training_data
    ):
        return Choice(None, "its training data was unloaded, replaced or corrected")
    rejected = registry.newest(cut.warehouse, job.name, cut.as_of, rejected=True)
    last_try = rejected if rejected and rejected.cutoff > model.cutoff else model
    is_due = (cut.as_of - last_try.cutoff).days >= job.settings.retrain_interval
    if is_due and job.kind.training_data(cut) != last_try.training_data:
        return Choice(model.model_id, "there was new training data")
    return Choice(model.model_id)


def fit(cut: Cut[Any], because: str, live: Model | None) -> Trained:
    log.info("%s %s: training, as %s.", cut.job.name, cut.as_of, because)
    # Linear algebra on one thread gives the same bits on any number of cores.
    # The limit holds for libraries already loaded.
    import scipy.linalg  # noqa: F401

    with working(f"Training {cut.job.name}"), threadpool_limits(1, user_api="blas"):
        trained = cut.job.kind.train(cut, live)
    for note in trained.notes:
        log.info("%s %s: %s", cut.job.name, cut.as_of, note)
    if trained.why_worse:
        log.warning("%s %s: the new model is rejected. %s", cut.job.name, cut.as_of, trained.why_worse)
    return trained


@dataclass(frozen=True)
class TrainedModel:
    model_id: int
    is_live: bool
    validation: dict[str, Any]


def refuse_future(workspace: Workspace, day: date) -> None:
    """Scores for a mistyped year would stand as the latest until then. Tomorrow is allowed, for other time zones."""
    if (day - workspace.today()).days > 1:
        raise ScoringError(f"{day} is in the future; today is {workspace.today()} in {workspace.settings.timezone}.")
    if day.year < 1800:
        raise ScoringError(f"{day} is before 1800. Check the year.")


def train(workspace: Workspace, job: str, as_of: date | None = None) -> TrainedModel:
    """Train a model now, without scoring. It goes live unless a later day is scored or another model is pinned."""
    day = as_of or workspace.today()
    refuse_future(workspace, day)
    with session.writing(workspace, f"train {job}") as warehouse:
        cut = Cut.current(warehouse, read_job(workspace, job), day)
        # Old data can be trained on, but a day cut short would teach wrong labels.
        checks.stop_on_failure([check for check in cut.job.kind.freshness(cut).checks if check.name != "freshness"], ())
        trained = fit(cut, "it was asked for", None)
        training_data = cut.job.kind.training_data(cut)
        with warehouse.transaction():
            model_id, is_live = registry.register(cut, trained, "it was asked for", training_data)
    return TrainedModel(model_id, is_live, trained.validation)


def promote(workspace: Workspace, model_id: int, from_day: date | None = None) -> tuple[str, date]:
    """Pin a model and suspend retraining. Returns its job, and the day from which it is used.

    By default that is the job's latest scored day, so that restating that day rolls its scores back too.
    """
    with session.writing(workspace, "promote") as warehouse:
        model = registry.summary(warehouse, model_id)
        latest = ledger.latest(warehouse, model.job)
        day = max(from_day or (latest.as_of if latest else model.cutoff), model.cutoff)
        registry.promote(warehouse, model.job, model_id, day, "pinned")
    return model.job, day


def release(workspace: Workspace, job: str) -> bool:
    """Let a pinned job retrain again. False if it was not pinned."""
    if job not in job_files(workspace):
        raise unknown("job", job, job_files(workspace))
    with session.writing(workspace, "promote --release") as warehouse:
        pin = registry.live_on(warehouse, job, date.max)
        if not pin or pin.action != "pinned":
            return False
        latest = ledger.latest(warehouse, job)
        registry.promote(
            warehouse, job, pin.model_id, max(pin.live_from, latest.as_of if latest else date.min), "released"
        )
    return True
