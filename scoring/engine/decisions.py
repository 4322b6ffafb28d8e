"""The rule that turns a probability into a label."""

from collections.abc import Sequence
from typing import Self

from pydantic import Field, model_validator

from scoring.base.sqltext import Relation, literal, names
from scoring.engine.job_settings import JobSettings
from scoring.learning.arrays import Json
from scoring.store.database import Database


class DecisionSettings(JobSettings):
    retrain_days: int
    label_rule: str
    threshold: float | None = Field(None, ge=0, le=1)
    top_n: int | None = Field(None, ge=1)

    @model_validator(mode="after")
    def _has_rule_terms(self) -> Self:
        self.require_for("fixed", "threshold")
        self.require_for("top" if self.label_rule != "top_per_user" else self.label_rule, "top_n")
        return self

    def require_for(self, rule: str, *keys: str) -> None:
        """Raise unless these settings are given with that label rule, and only with it.

        Under another rule they would silently do nothing.
        """
        for key in keys:
            if self.label_rule == rule and getattr(self, key) is None:
                raise ValueError(f'label_rule = "{rule}" needs {key}.')
            if self.label_rule != rule and getattr(self, key) is not None:
                raise ValueError(f'{key} is used only with label_rule = "{rule}". Set that, or remove {key}.')

    @property
    def retrain_interval(self) -> int:
        return self.retrain_days


def label_sql(
    database: Database, scored: Relation, settings: DecisionSettings, key: Sequence[str], artifact: Json
) -> str:
    """SQL for the label of a row of `scored`. Ties in a top N go by key, so that they fall the same way every time."""
    order, count = f"order by probability desc, {names(key)}", settings.top_n
    if settings.label_rule == "tuned" and artifact.get("labels_by_base_rate"):
        count = database.value(f"select coalesce(floor(sum(probability)), 0)::bigint from {scored}")
    elif settings.label_rule in ("tuned", "fixed"):
        threshold = artifact["model"]["threshold"] if settings.threshold is None else settings.threshold
        return f"probability >= {literal(threshold)}"
    choice = (
        f"qualify row_number() over (partition by {names(key[:1])} {order}) <= {count}"
        if settings.label_rule == "top_per_user"
        else f"{order} limit {count}"
    )
    identity = f"[{names(key)}]::varchar"
    chosen = database.temp_table("labelled keys", f"select {identity} as identity from {scored} {choice}")
    return f"{identity} in (from {chosen})"
