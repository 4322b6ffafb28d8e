"""The stored models, and which one is live on which day."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

import sqlalchemy as sa

from scoring.base import calendar
from scoring.base.errors import unknown
from scoring.store.tables import models, promotions
from scoring.store.warehouse import Warehouse, user_name


@dataclass(frozen=True)
class ModelSummary:
    """A stored model, without its bulky artifact."""

    model_id: int
    job: str
    kind: str
    # The as-of day that it was trained at.
    cutoff: date
    method: str
    method_version: int
    format_version: int
    trained_at: datetime
    trained_because: str
    validation: dict[str, Any]
    notes: list[str]
    sql: dict[str, str]
    settings: dict[str, Any]
    training_data: dict[str, str]
    newest_load_id: int
    withdrawn_load_ids: list[int]
    label_horizons: list[str]


@dataclass(frozen=True)
class Model(ModelSummary):
    # Everything that scoring needs.
    artifact: dict[str, Any]


@dataclass(frozen=True)
class Promotion:
    model_id: int
    live_from: date
    # 'trained', 'pinned' or 'released'.
    action: str


def summary(warehouse: Warehouse, model_id: int) -> ModelSummary:
    if found := warehouse.records(ModelSummary, models, sa.select(models).where(models.c.model_id == model_id)):
        return found[0]
    raise unknown(
        "model", str(model_id), warehouse.column("select model_id::varchar from audit.models order by model_id desc")
    )


def with_artifact(warehouse: Warehouse, model_id: int) -> Model:
    return warehouse.records(Model, models, sa.select(models).where(models.c.model_id == model_id))[0]


def newest(
    warehouse: Warehouse, job: str, through: date, *, rejected: bool = False, never_live: bool = False
) -> ModelSummary | None:
    """The job's accepted, or rejected, model with the latest cutoff up to a day."""
    query = sa.select(models).where(
        models.c.job == job, models.c.cutoff <= through, models.c.rejected_because.is_not(None) == rejected
    )
    if never_live:
        query = query.where(models.c.model_id.not_in(sa.select(promotions.c.model_id)))
    query = query.order_by(models.c.cutoff.desc(), models.c.model_id.desc()).limit(1)
    return next(iter(warehouse.records(ModelSummary, models, query)), None)


def live_on(warehouse: Warehouse, job: str, day: date) -> Promotion | None:
    """The promotion in force on a day: a pin that has not been released, else the latest."""
    so_far = sa.select(promotions).where(promotions.c.job == job, promotions.c.live_from <= day).limit(1)
    by_hand = so_far.where(promotions.c.action != "trained").order_by(promotions.c.promotion_id.desc())
    unpinned = so_far.where(promotions.c.action != "pinned").order_by(
        promotions.c.live_from.desc(), promotions.c.promotion_id.desc()
    )
    pins = [each for each in warehouse.records(Promotion, promotions, by_hand) if each.action == "pinned"]
    return next(iter(pins or warehouse.records(Promotion, promotions, unpinned)), None)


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
