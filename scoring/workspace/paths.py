"""A workspace: the folder that holds one user's settings, warehouse and published results."""

import os
from contextlib import suppress
from datetime import date
from functools import cached_property
from pathlib import Path

from scoring.base import calendar
from scoring.base.errors import ScoringError, running
from scoring.base.files import is_file
lazy from scoring.workspace.settings import FixedSettings, Settings, read_toml, validated


class Workspace:
    """The paths in a workspace. It holds nothing open."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().resolve()
        self.settings_file = self.path / "scoring.toml"
        self.jobs_folder = self.path / "jobs"
        self.sql_folder = self.path / "sql"
        self.inbox = self.path / "inbox"
        self.warehouse_file = self.path / "warehouse.duckdb"
        self.results_file = self.path / "results.duckdb"
        self.history_folder = self.path / "history"
        self.migration_backups = self.path / "backups"
        self.state_folder = self.path / ".scoring"
        self.scratch = self.state_folder / "scratch"
        # Present from before a change to the warehouse until that change is published.
        self.unpublished_marker = self.state_folder / "unpublished"

    def __repr__(self) -> str:
        return f"Workspace({str(self.path)!r})"

    @classmethod
    def open(cls, path: str | Path | None = None) -> Workspace:
        """The workspace at `path`, else at $SCORING_WORKSPACE, else in the current folder."""
        workspace = cls(path or default_folder())
        if not is_file(workspace.settings_file):
            raise ScoringError(
                f"{workspace.path} is not a workspace: it has no scoring.toml. "
                "Name one with -w DIR, or make one with `scoring init DIR`.",
                running("To make one there", "init", workspace.path),
            )
        return workspace

    @cached_property
    def settings(self) -> Settings:
        return validated(Settings, read_toml(self.settings_file), self.settings_file)

    @cached_property
    def fixed_settings(self) -> FixedSettings:
        return validated(FixedSettings, read_toml(self.settings_file), self.settings_file)

    def forget_settings(self) -> None:
        """Read them anew when they are next needed, so that a notebook's next call sees an edit."""
        for name in ("settings", "fixed_settings"):
            vars(self).pop(name, None)

    def exports(self) -> list[Path]:
        """Where `export` has written files."""
        listing = self.state_folder / "exports"
        return (
            [Path(os.fsdecode(name)) for name in listing.read_bytes().split(b"\0") if name] if listing.exists() else []
        )

    def note_export(self, file: Path) -> None:
        # Someone who may only read the workspace can export too.
        with suppress(OSError):
            if file not in self.exports():
                with (self.state_folder / "exports").open("ab") as listing:
                    listing.write(os.fsencode(file) + b"\0")

    def today(self) -> date:
        return calendar.today(self.fixed_settings.timezone)

    def day(self, given: calendar.Day | None) -> date:
        """The day that was given, else today."""
        return self.today() if given is None else calendar.as_day(given)


def default_folder() -> Path:
    return Path(os.environ.get("SCORING_WORKSPACE") or ".")
