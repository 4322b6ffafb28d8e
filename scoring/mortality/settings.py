"""The settings of a mortality job."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from scoring.base.calendar import Cadence
from scoring.engine.job_settings import JobSettings
from scoring.engine.kind import JobContext


class MortalitySettings(JobSettings):
    training_keys: ClassVar[tuple[str, ...]] = (*JobSettings.training_keys, "history_years", "shock_years")

    method: Literal["default", "paper"] = "default"
    features: str = "features/mortality.sql"
    cadence: Cadence = "monthly"
    history_years: Literal["auto"] | Annotated[int, Field(ge=5, le=200)] = "auto"
    shock_years: Literal["auto"] | list[Annotated[int, Field(ge=1700, le=2200)]] = "auto"
    horizon_years: int = Field(3, ge=1, le=100)
    levels: list[Annotated[float, Field(gt=0, lt=1)]] = Field(default_factory=lambda: [0.95], min_length=1)
    # As a share, so that 3 for 3% is refused.
    interest_rate: float = Field(0.03, ge=-0.05, le=0.3)
    max_age_years: int = Field(6, ge=1)


MortalityContext = JobContext[MortalitySettings]
