"""The settings of a purchase job."""

from typing import ClassVar, Literal

from pydantic import Field

from scoring.engine.decisions import DecisionSettings


class PurchaseSettings(DecisionSettings):
    training_keys: ClassVar[tuple[str, ...]] = (
        *DecisionSettings.training_keys, "grain", "window_days", "horizon_days", "lookback_days", "sequence_length",
        "training_days",
    )  # fmt: skip

    method: Literal["default", "paper"] = "default"
    features: str = "features/purchase.sql"
    shared_features: dict[str, str] = Field(
        default_factory=lambda: {
            "items": "features/purchase_items.sql",
            "categories": "features/purchase_categories.sql",
        }
    )
    grain: Literal["item", "category", "user"] = "item"
    window_days: int = Field(7, ge=1, le=366)
    horizon_days: int = Field(1, ge=1, le=92)
    lookback_days: int = Field(7, ge=1, le=732)
    sequence_length: int = Field(10, ge=1, le=100)
    training_days: int = Field(7, ge=2, le=92)
    retrain_days: int = Field(1, ge=1)
    max_age_days: int = Field(1, ge=1, le=28)
    label_rule: Literal["tuned", "fixed", "top", "top_per_user"] = "tuned"

    @property
    def seen_days(self) -> int:
        """How many days of events before the as-of day the feature SQL sees."""
        return max(self.lookback_days, self.window_days)

    @property
    def reach_days(self) -> int:
        """How far back a run looks for training days and for earlier weeks to compare with."""
        return 28 + self.training_days + 2 * self.horizon_days

    @property
    def row_key(self) -> tuple[str, ...]:
        """The columns that identify a scored row at the job's grain."""
        return {"item": ("user_id", "item_id"), "category": ("user_id", "category_id"), "user": ("user_id",)}[
            self.grain
        ]
