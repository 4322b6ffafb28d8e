"""The settings that every kind of job has."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from pydantic import Field

from scoring.base.calendar import Cadence
from scoring.workspace.strict import StrictSettings

# In a model's settings, those that its kind chose from the data, as the job's file had them.
AS_WRITTEN = "as_written"


class JobSettings(StrictSettings):
    # A model keeps these, and is replaced when they change. The others belong to the run.
    training_keys: ClassVar[tuple[str, ...]] = ("kind", "method", "features", "shared_features", "separable", "where")

    kind: str
    method: str = "default"
    features: str
    cadence: Cadence = "daily"
    shared_features: dict[str, str] = Field(default_factory=dict)
    separable: bool = False
    where: str | None = None
    keep_columns: list[str] = Field(default_factory=list)
    checks: str | None = None
    min_count_share: float = Field(0.55, ge=0, le=1)

    def for_training(self) -> dict[str, Any]:
        return self.model_dump(include=set(self.training_keys))

    def for_report(self) -> dict[str, Any]:
        """The settings that only the report reads. They are declared with `exclude`, so that no run depends on them."""
        return {key: getattr(self, key) for key, field in type(self).model_fields.items() if field.exclude}

    @classmethod
    def completed(cls, kept: Mapping[str, Any]) -> dict[str, Any]:
        """A model's training settings, with the defaults of those that came after it."""
        later = {key: cls.model_fields[key].get_default(call_default_factory=True) for key in cls.training_keys}
        return later | {key: value for key, value in kept.items() if key != AS_WRITTEN}

    @property
    def trusted_columns(self) -> Sequence[str]:
        """The columns to use although they look like hindsight."""
        return ()

    @property
    def retrain_interval(self) -> int:
        """Days between retrains; 0 refits whenever the training data changes."""
        return 0
