"""Scores as a file for a campaign tool."""

import math
import tempfile
from collections.abc import Callable
from datetime import date, datetime
from pathlib import Path

lazy import xlsxwriter

from scoring.audit import query
from scoring.base.calendar import Day, as_day
from scoring.base.cells import inert, inert_sql
from scoring.base.errors import ScoringError, unknown
from scoring.base.sqltext import literal, name
from scoring.store.database import Database
from scoring.store.files import move_into_place
from scoring.workspace.paths import Workspace

FORMATS = ("csv", "parquet", "xlsx")
_SHEET_ROWS = 2**20 - 1


def export(
    workspace: Workspace, job: str, output: str | Path, where: str | None = None, as_of: Day | None = None
) -> int:
    """The number of rows written: a job's latest scores, or a day's, in the format that the extension names."""
    day = None if as_of is None else as_day(as_of)
    return write(workspace, Path(output).expanduser().resolve(), lambda database: scores(database, job, where, day))


def write(workspace: Workspace, target: Path, choose_rows: Callable[[Database], str]) -> int:
    """The number of rows written of a query on the published results. A reader sees the old file or the new."""
    format_ = target.suffix.lower().removeprefix(".")
    if format_ not in FORMATS:
        raise ScoringError(f"{target.name} should end in .csv, .parquet or .xlsx.")
    if not target.parent.is_dir() or target.is_relative_to(workspace.history_folder):
        raise ScoringError(f"{target.parent} is not a folder to export to. Choose another.")
    with (
        tempfile.TemporaryDirectory(prefix=".export-", dir=target.parent) as folder,
        query.confined(workspace, Path(folder)) as database,
    ):
        rows = query.one_query(database, choose_rows(database))
        count, aside = database.count(f"({rows})"), Path(folder) / f"export.{format_}"
        if format_ == "parquet":
            database.write_parquet(rows, aside)
        elif format_ == "csv":
            _write_csv(database, rows, aside)
        elif count > _SHEET_ROWS:
            raise ScoringError(
                f"{count:,} rows are more than a sheet holds ({_SHEET_ROWS:,}). Filter with --where, or use CSV."
            )
        else:
            _write_workbook(database, rows, aside)
        workspace.note_export(target)
        move_into_place(aside, target)
    return count


def scores(
    database: Database, job: str, where: str | None = None, as_of: date | None = None, *, is_ordered: bool = True
) -> str:
    """A query for a job's latest scores, or a day's."""
    heads = {
        row[0]: row[1:]
        for row in database.rows(
            "select job, score_table, score_order, as_of from jobs join kinds using (kind) where run_id is not null"
        )
    }
    if job not in heads:
        raise unknown("job with scores", job, heads)
    table, order, latest = heads[job]
    day = as_of or latest
    run_id = database.value(
        "select run_id from runs where job = ? and as_of = ? and is_current and pruned_at is null", [job, day]
    )
    if run_id is None:
        raise ScoringError(f"{job} has no scores for {day}; its latest are for {latest}.")
    source = table if day == latest else f"(select * exclude (is_current) from {table}_history)"
    return (
        f"select * from (from {source} where run_id = {run_id}) where ({where or 'true'}\n)"
        + f" order by {order}" * is_ordered
    )


def _write_csv(database: Database, rows: str, file: Path) -> None:
    types = database.types(f"({rows})").items()
    cells = ", ".join(
        f"{inert_sql(name(column)) if type_ == 'VARCHAR' else name(column)} as {name(inert(column))}"
        for column, type_ in types
    )
    database.execute(f"copy (select {cells} from ({rows})) to {literal(file)} (format csv, header)")


def _write_workbook(database: Database, rows: str, file: Path) -> None:
    result = database.connection.execute(rows)
    options = {"constant_memory": True, "tmpdir": str(file.parent), "remove_timezone": True}
    with xlsxwriter.Workbook(file, options) as book:
        sheet, number = book.add_worksheet("scores"), 0
        formats = {
            date: book.add_format({"num_format": "yyyy-mm-dd"}),
            datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
        }
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(result.description) - 1, 14)
        batch = [tuple(column[0] for column in result.description)]
        while batch:
            for row in batch:
                for position, value in enumerate(row):
                    # Written as a string, text is never a formula, a link or a rounded number.
                    if isinstance(value, str):
                        sheet.write_string(number, position, value)
                    elif not isinstance(value, float) or math.isfinite(value):
                        sheet.write(number, position, value, formats.get(type(value)))
                number += 1
            batch = result.fetchmany(10_000)
