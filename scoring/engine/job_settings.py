"""The settings that every kind of job has."""

from typing import Any, ClassVar

from pydantic import Field

from scoring.calendar import Horizon
from scoring.settings import StrictSettings


class JobSettings(StrictSettings):
    # A model keeps these, and is replaced when they change. The others belong to the run.
    training_keys: ClassVar[tuple[str, ...]] = ("kind", "method", "features", "shared_features", "where")

    kind: str
    method: str
    features: str
    shared_features: dict[str, str] = Field(default_factory=dict)
    where: str | None = None
    keep_columns: list[str] = Field(default_factory=list)
    checks: str | None = None
    min_count_share: float = Field(0.55, ge=0, le=1)

    def for_training(self) -> dict[str, Any]:
        return self.model_dump(include=set(self.training_keys))

    @property
    def outcome_horizon(self) -> Horizon:
        """How long after its row's date a panel's label is known."""
        return Horizon(months=1)

    @property
    def retrain_interval(self) -> int:
        """Days between retrains; 0 refits whenever the training data changes."""
        return 0
