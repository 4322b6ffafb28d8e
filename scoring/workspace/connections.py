"""The pulls and deliveries in scoring.toml."""

from string import Formatter
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from scoring.base.calendar import duration
from scoring.workspace.strict import StrictSettings

# The name of a variable, so that an address pasted here by mistake is refused.
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


def _check_look_back(value: str | int) -> str | int:
    if isinstance(value, str):
        duration(value)
    elif value < 0:
        raise ValueError("should be 0 or more")
    return value


class Pull(StrictSettings):
    url_env: Variable
    query: str
    # The kind of load or own table, if that is not the pull's name.
    into: str | None = None
    cursor: str | None = None
    look_back: Annotated[str | int, AfterValidator(_check_look_back)] | None = None
    # The rest are the options of `load`.
    columns: dict[str, str] | None = None
    replace: bool = False
    planned: list[str] = Field(default_factory=list)
    text: list[str] = Field(default_factory=list)
    churned: str | list[str] | None = None
    label_means: Literal["left", "leaves-next"] | None = None
    behaviors: dict[str, str] = Field(default_factory=dict)
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None
    per: float | None = Field(None, gt=0)

    @model_validator(mode="after")
    def _check_cursor(self) -> Self:
        if self.look_back is not None and not self.cursor:
            raise ValueError("look_back needs a cursor")
        if self.replace and self.cursor:
            raise ValueError("replace would drop the rows that a cursor does not fetch again; use one or the other")
        return self


def _check_file(path: str) -> str:
    if {field for _, field, _, _ in Formatter().parse(path)} - {None, "as_of", "run_id"}:
        raise ValueError("may hold only {as_of} and {run_id}")
    if not path.lower().endswith((".csv", ".parquet", ".xlsx")):
        raise ValueError("should end in .csv, .parquet or .xlsx")
    return path


class Delivery(StrictSettings):
    job: str | None = None
    query: str | None = None
    url_env: Variable | None = None
    table: str | None = Field(None, min_length=1)
    file: Annotated[str, AfterValidator(_check_file)] | None = None

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        if not (self.job or self.query):
            raise ValueError("needs a job, or a query on the published results")
        if bool(self.file) == bool(self.table) or bool(self.table) != bool(self.url_env):
            raise ValueError("needs a file, or else both url_env and table")
        return self


def check_targets(deliveries: dict[str, Delivery]) -> dict[str, Delivery]:
    targets = [(each.file, each.url_env, (each.table or "").lower()) for each in deliveries.values()]
    if len(set(targets)) < len(targets):
        raise ValueError("has two deliveries to one table or file, which would overwrite each other")
    return deliveries
