"""The stored models, and which one is live on which day."""

from datetime import date
from typing import Any

import sqlalchemy as sa

from scoring import calendar
from scoring.engine import ledger
from scoring.engine.cut import Cut
from scoring.engine.kind import Model, Trained
from scoring.errors import unknown
from scoring.store.tables import feature_importance, models, promotions
from scoring.store.warehouse import Warehouse, user_name

_SUMMARY = [column for column in models.c if column.name not in ("artifact", "sql")]


def summary(warehouse: Warehouse, model_id: int) -> Any:
    """A model's row without its bulky parts."""
    if row := warehouse.first(sa.select(*_SUMMARY).where(models.c.model_id == model_id)):
        return row
    raise unknown(
        "model", str(model_id), warehouse.column("select model_id::varchar from audit.models order by model_id desc")
    )


def load(warehouse: Warehouse, model_id: int) -> Model:
    columns = models.c["model_id", "cutoff", "settings", "sql", "artifact"]
    return Model(*warehouse.first(sa.select(*columns).where(models.c.model_id == model_id)))


def newest(warehouse: Warehouse, job: str, through: date, *, rejected: bool = False, never_live: bool = False) -> Any:
    query = sa.select(*_SUMMARY).where(
        models.c.job == job, models.c.cutoff <= through, models.c.rejected_because.is_not(None) == rejected
    )
    if never_live:
        query = query.where(models.c.model_id.not_in(sa.select(promotions.c.model_id)))
    return warehouse.first(query.order_by(models.c.cutoff.desc(), models.c.model_id.desc()))


def live_on(warehouse: Warehouse, job: str, day: date) -> Any:
    """The promotion in force on a day: a pin that has not been released, else the latest."""
    so_far = sa.select(promotions).where(promotions.c.job == job, promotions.c.live_from <= day)
    by_hand = warehouse.first(so_far.where(promotions.c.action != "trained").order_by(promotions.c.promotion_id.desc()))
    if by_hand and by_hand.action == "pinned":
        return by_hand
    unpinned = so_far.where(promotions.c.action != "pinned")
    return warehouse.first(unpinned.order_by(promotions.c.live_from.desc(), promotions.c.promotion_id.desc()))


def promote(warehouse: Warehouse, job: str, model_id: int, live_from: date, action: str) -> None:
    warehouse.add(
        promotions,
        job=job,
        model_id=model_id,
        live_from=live_from,
        action=action,
        made_at=calendar.now(),
        made_by=user_name(),
    )


def register(cut: Cut[Any], trained: Trained, because: str, training_data: dict[str, str]) -> tuple[int, bool]:
    """Store a model. Returns its id, and whether it went live."""
    warehouse, job = cut.warehouse, cut.job
    model_id = warehouse.add(
        models,
        job=job.name,
        kind=job.kind.name,
        cutoff=cut.as_of,
        method=job.settings.method,
        trained_at=calendar.now(),
        trained_because=because,
        rejected_because=trained.why_worse,
        validation=trained.validation,
        notes=trained.notes,
        sql=job.sql,
        sql_hash=job.sql_hash,
        settings=job.settings.for_training(),
        training_data=training_data,
        artifact=trained.artifact,
    )
    importance = [
        {"model_id": model_id, "feature": name, "importance": share} for name, share in trained.importance.items()
    ]
    warehouse.add_all(feature_importance, importance)
    latest, live = ledger.latest(warehouse, job.name), live_on(warehouse, job.name, cut.as_of)
    goes_live = not (trained.why_worse or (latest and cut.as_of < latest.as_of) or (live and live.action == "pinned"))
    if goes_live:
        promote(warehouse, job.name, model_id, cut.as_of, "trained")
    return model_id, goes_live
