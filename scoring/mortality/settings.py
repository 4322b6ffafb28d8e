"""The settings of a mortality job."""

from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

from scoring.base.calendar import Cadence
from scoring.engine.job_settings import JobSettings
from scoring.engine.kind import JobContext


def _check_share(rate: float) -> float:
    if not -0.05 <= rate <= 0.3:
        raise ValueError("should be a share from -0.05 to 0.3, as in 0.03 for 3%")
    return rate


class MortalitySettings(JobSettings):
    training_keys: ClassVar[tuple[str, ...]] = (*JobSettings.training_keys, "history_years", "shock_years")

    method: Literal["default", "paper"] = "default"
    features: str = "features/mortality.sql"
    cadence: Cadence = "monthly"
    history_years: Literal["auto"] | Annotated[int, Field(ge=5, le=200)] = "auto"
    shock_years: Literal["auto"] | list[Annotated[int, Field(ge=1700, le=2200)]] = "auto"
    horizon_years: int = Field(3, ge=1, le=100)
    levels: list[Annotated[float, Field(gt=0, lt=1)]] = Field(default_factory=lambda: [0.95], min_length=1)
    interest_rate: Annotated[float, AfterValidator(_check_share)] = 0.03
    max_age_years: int = Field(6, ge=1)
    geojson: str | None = Field(None, exclude=True)


MortalityContext = JobContext[MortalitySettings]
