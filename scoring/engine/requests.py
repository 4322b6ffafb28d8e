"""What a caller asks of a run, and how it went."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from scoring.base.errors import Remedy, ScoringError
from scoring.engine.charts import Answer


@dataclass(frozen=True)
class Request:
    trigger: str = "run"
    restate: bool = False
    # Checks whose failure is a real change, and why.
    accept: Collection[str] = ()
    reason: str | None = None
    dry_run: bool = False

    def __post_init__(self) -> None:
        if self.accept and not (self.reason or "").strip():
            raise ScoringError("Accepting a failed check needs a --reason, which is recorded with it.")


@dataclass(frozen=True)
class RunOutcome:
    job: str
    as_of: date
    # 'outdated': the day has scores that --restate would replace. 'gap': it failed before, and would again.
    # 'planned': a dry run would score it.
    status: Literal["succeeded", "failed", "unchanged", "outdated", "gap", "planned"]
    message: str
    run_id: int | None = None
    # What a day that was scored found, where that was asked for.
    answer: Answer | None = field(default=None, repr=False)
    remedies: tuple[Remedy, ...] = field(default=(), repr=False)
