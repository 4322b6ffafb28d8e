"""The settings of a churn job."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from scoring.base.calendar import Horizon
from scoring.engine.decisions import DecisionSettings
from scoring.engine.kind import JobContext


def _check_horizon(text: str) -> str:
    Horizon.parse(text)
    return text


class ChurnSettings(DecisionSettings):
    training_keys: ClassVar[tuple[str, ...]] = (
        *DecisionSettings.training_keys, "horizon", "activity", "grace_days", "include", "exclude",
        "max_training_rows", "guest_ids",
    )  # fmt: skip

    method: Literal["default", "paper", "raw"] = "default"
    features: str = "features/churn.sql"
    horizon: Annotated[str, AfterValidator(_check_horizon)] = "1 month"
    activity: Annotated[str, AfterValidator(str.lower)] | None = None
    guest_ids: list[str] | None = None
    grace_days: int = Field(1, ge=0, le=366)
    include: list[str] = Field(default_factory=list)
    exclude: list[str] = Field(default_factory=list)
    max_training_rows: int = Field(100_000, ge=100)
    retrain_days: int = Field(30, ge=1)
    max_age_days: int = Field(45, ge=0)
    label_rule: Literal["tuned", "fixed", "top", "profit"] = "tuned"
    customer_value: float | str | None = None
    offer_cost: float | None = Field(None, ge=0)
    save_rate: float | None = Field(None, gt=0, le=1)
    holdout_share: float = Field(0, ge=0, lt=1)
    reason_count: int = Field(1000, ge=0)

    @model_validator(mode="after")
    def _has_profit_terms(self) -> Self:
        # A value also serves revenue_at_risk, so it may stand under any rule.
        self.require_for(
            "profit", *(["customer_value"] if self.label_rule == "profit" else []), "offer_cost", "save_rate"
        )
        return self

    @property
    def outcome_horizon(self) -> Horizon:
        return Horizon.parse(self.horizon)

    @property
    def horizon_days(self) -> int:
        """The horizon as a round number of days."""
        return self.outcome_horizon.days or 30 * self.outcome_horizon.months

    @property
    def trusted_columns(self) -> Sequence[str]:
        return self.include


ChurnContext = JobContext[ChurnSettings]
