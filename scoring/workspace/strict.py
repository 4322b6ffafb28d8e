"""The base of every table of settings."""

from pydantic import BaseModel, ConfigDict


class StrictSettings(BaseModel):
    # A command builds the validators of only those settings that it reads.
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)
