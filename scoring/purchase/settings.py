"""The settings of a purchase job."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, WrapValidator

from scoring.engine.decisions import DecisionSettings

# No window is chosen shorter than this, and it stands in until one has been chosen.
WEEK_DAYS = 7


def _number_or_auto(low: int, high: int) -> WrapValidator:
    def validate(value: object, _: object) -> object:
        if value == "auto" or (type(value) is int and low <= value <= high):
            return value
        raise ValueError(f'should be "auto", or a whole number from {low} to {high}')

    return WrapValidator(validate)


Auto = int | Literal["auto"]


class PurchaseSettings(DecisionSettings):
    training_keys: ClassVar[tuple[str, ...]] = (
        *DecisionSettings.training_keys, "grain", "window_days", "horizon_days", "lookback_days", "sequence_length",
        "training_days", "training_step_days", "max_candidates", "guest_ids",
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
    window_days: Annotated[Auto, _number_or_auto(1, 732)] = "auto"
    horizon_days: int = Field(1, ge=1, le=92)
    lookback_days: Annotated[Auto, _number_or_auto(1, 732)] = "auto"
    sequence_length: int = Field(10, ge=1, le=100)
    training_days: Annotated[Auto, _number_or_auto(2, 92)] = "auto"
    training_step_days: Annotated[Auto, _number_or_auto(1, 92)] = "auto"
    max_candidates: Annotated[Auto, _number_or_auto(0, 100_000)] = "auto"
    guest_ids: list[str] | None = None
    retrain_days: int = Field(1, ge=1)
    max_age_days: int = Field(1, ge=1, le=28)
    label_rule: Literal["tuned", "fixed", "top", "top_per_user"] = "tuned"
    recommend_bought: bool = True
    unavailable_items: str | None = None

    def number(self, key: str) -> int:
        """A setting that may be "auto", as it was chosen, or as it would be for a short log."""
        value = getattr(self, key)
        return int(value) if value != "auto" else {"training_step_days": 1, "max_candidates": 0}.get(key, WEEK_DAYS)

    @property
    def candidate_days(self) -> int:
        return self.number("window_days")

    @property
    def seen_days(self) -> int:
        """How many days of events before the as-of day the feature SQL sees."""
        return max(self.number("lookback_days"), self.candidate_days)

    @property
    def scored_days(self) -> int:
        """A user has rows of features if they have an event in this many days before the as-of day."""
        return self.seen_days if self.grain == "user" else self.candidate_days

    @property
    def is_long(self) -> bool:
        """Whether the look-back is long enough to show habits."""
        return self.seen_days > 2 * WEEK_DAYS

    @property
    def has_stages(self) -> bool:
        """Whether one model says if a user buys at all, and another what. Among recent clicks, one does better."""
        return self.candidate_days > 2 * WEEK_DAYS and self.method == "default" and self.grain != "user"

    @property
    def recent_days(self) -> int:
        """The last days, in which a missing one fails the run, and which the funnel shows."""
        return self.candidate_days if self.candidate_days < 4 * WEEK_DAYS else 2 * WEEK_DAYS

    @property
    def reach_days(self) -> int:
        """How far back a run looks for training days and for earlier weeks to compare with."""
        return 28 + self.number("training_days") * self.number("training_step_days") + 2 * self.horizon_days

    @property
    def row_key(self) -> tuple[str, ...]:
        """The columns that say what a row is about."""
        return {"item": ("user_id", "item_id"), "category": ("user_id", "category_id"), "user": ("user_id",)}[
            self.grain
        ]
