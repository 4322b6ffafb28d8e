"""The workspace's settings, and how any settings file is read and validated."""

import os
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BaseModel, ByteSize, ConfigDict, Field, ValidationError

from scoring.base.errors import ScoringError, listed
from scoring.workspace.connections import Delivery, Pull, check_targets
from scoring.workspace.strict import StrictSettings
lazy from scoring.workspace.cron import cron_trigger


def check_zone(zone: str) -> str:
    try:
        ZoneInfo(zone)
    except KeyError, ValueError, OSError:
        near = get_close_matches(zone.title(), available_timezones(), cutoff=0.5) or ["Asia/Shanghai", "UTC"]
        raise ValueError(f"should be an IANA time zone, such as {listed(near, 'or')}") from None
    return zone


def _check_cron(expression: str) -> str:
    cron_trigger(expression, "UTC")
    return expression


def _check_memory(size: ByteSize) -> ByteSize:
    if size < 256 * 10**6:
        raise ValueError("should be at least '256MB'")
    return size


_Name = Annotated[str, Field(pattern=r"^[\w-]+$")]


class FixedSettings(StrictSettings):
    """The settings that are read before a migration can rename any, and so keep their names."""

    model_config = ConfigDict(extra="ignore")

    timezone: Annotated[str, AfterValidator(check_zone)]
    lock_timeout_seconds: float = Field(3600, ge=0)


class Settings(FixedSettings):
    model_config = ConfigDict(extra="forbid")

    schedule: Annotated[str, AfterValidator(_check_cron)] = "0 2 * * *"
    catch_up_days: int = Field(14, ge=1, le=3660)
    retries: int = Field(3, ge=0, le=100)
    retry_minutes: float = Field(20, gt=0)
    stale_after_days: int = Field(1, ge=0)
    webhook_url: str | None = Field(None, pattern=r"^https?://\S+$")
    memory_limit: Annotated[ByteSize, AfterValidator(_check_memory)] = ByteSize(3 * 10**9)
    threads: int = Field(0, ge=0, le=1024)
    max_bad_row_share: float = Field(0.01, ge=0, le=1)
    retention_days: int = Field(730, ge=0, le=36500)
    dask_scheduler: str | None = None
    pull: dict[_Name, Pull] = Field(default_factory=dict)
    deliver: Annotated[dict[_Name, Delivery], AfterValidator(check_targets)] = Field(default_factory=dict)

    @property
    def sql_memory(self) -> int:
        """DuckDB's bytes of the limit. The rest is for Python, Arrow and the models."""
        return max(256 * 10**6, int(0.3 * self.memory_limit))

    @property
    def thread_count(self) -> int:
        return self.threads or os.cpu_count() or 1


_TABLES: dict[str, type[BaseModel]] = {"pull": Pull, "deliver": Delivery}


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ScoringError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise ScoringError(f'{path} is not valid TOML: {error}. A setting is written as key = "value".') from None


def validated[Model: BaseModel](model: type[Model], values: Mapping[str, Any], path: Path) -> Model:
    """The settings, or one error that lists everything wrong with them."""
    try:
        return model.model_validate(values)
    except ValidationError as invalid:
        problems = [_problem(model, error) for error in invalid.errors()]
        raise ScoringError(f"{path} has wrong settings:\n  " + "\n  ".join(problems)) from None


def _problem(model: type[BaseModel], error: Mapping[str, Any]) -> str:
    message = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if not error["loc"]:
        return str(message)
    key, is_within = str(error["loc"][0]), error["loc"][0] in _TABLES and model is Settings
    if is_within:
        model, key = _TABLES[key], ".".join(map(str, error["loc"][:3]))
    if error["type"] == "extra_forbidden":
        near = get_close_matches(str(error["loc"][-1]).lower(), model.model_fields, n=1)
        guess = f" Did you mean {near[0]}?" if near else ""
        # In TOML, a key below a table's heading belongs to that table.
        guess += " Put it above the first [table]." * (is_within and error["loc"][-1] in Settings.model_fields)
        return f"{key} is not a setting.{guess} Allowed: {', '.join(model.model_fields)}."
    if error["type"] == "missing":
        return f"{key} is missing."
    if key.endswith(".url_env"):
        return f"{key} should be the name of an environment variable that holds the address, such as CRM_URL."
    # An address is often a secret.
    return f"{key}: {message}." if key == "webhook_url" or is_within else f"{key} = {error['input']!r}: {message}."
