"""The history folder: one immutable Parquet file for each committed run."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from scoring.base import sqltext
from scoring.base.version import REVISION
from scoring.engine.outputs import Output, ScoreTable
from scoring.store.files import move_into_place
from scoring.store.runs import RunSummary
from scoring.store.warehouse import Warehouse

# At its lowest level zstd is as quick as the default, and halves the file.
_PARQUET = "compression zstd, compression_level 1, dictionary_size_limit 2000, write_bloom_filter false"


def run_rows(table: Output, run: RunSummary | None) -> str:
    """A query for one run's rows of a result table as users see them; with no run, for the empty table."""
    if run is None:
        head = "null::varchar as job, run_id, null::date as as_of, null::integer as model_id"
    else:
        head = (
            f"{sqltext.literal(run.job)} as job, run_id, {sqltext.literal(run.as_of)} as as_of, "
            f"{run.model_id} as model_id"
        )
    stored = "columns(lambda name: name not in ('run_id', 'kept'))"
    return (
        f"select {head}, {stored}{_kept(table, run)} from results.{table.name} where run_id = "
        f"{run.run_id if run else 0}"
    )


def _kept(table: Output, run: RunSummary | None) -> str:
    columns = run.kept_columns if run and isinstance(table, ScoreTable) else []
    return "".join(
        f", cast(kept[{position}] as {type_}) as {sqltext.name(name)}"
        for position, (name, type_) in enumerate(columns, 1)
    )


def file_name(run: RunSummary) -> str:
    # The start time tells apart runs that share an id after a restore. The count changes when rows are erased, and the
    # revision when a table gains a column.
    started = f"{int(run.started_at.timestamp() * 1000):x}"
    return f"{run.kind}/{run.as_of}-run{run.run_id}-{started}-{run.erased_count}-{REVISION}.parquet"


def write_missing(warehouse: Warehouse, table: Output, runs: Sequence[RunSummary], *, rewrite: bool) -> None:
    workspace = warehouse.workspace
    for run in runs:
        target = workspace.history_folder / file_name(run)
        if rewrite or not _is_whole(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            aside = workspace.scratch / "history.parquet"
            warehouse.write_parquet(run_rows(table, run), aside, _PARQUET)
            readers = workspace.results_file if workspace.results_file.exists() else workspace.warehouse_file
            move_into_place(aside, target, like=readers)


def _is_whole(file: Path) -> bool:
    try:
        with file.open("rb") as stream:
            stream.seek(-4, 2)
            return stream.read() == b"PAR1"
    except OSError:
        return False


def view_sql(folder: Path, table: Output, runs: Sequence[RunSummary]) -> str:
    """The query behind `<table>_history`. Files are listed, since a pattern could meet a half-written one."""
    files_by_columns = defaultdict(list)
    for run in runs:
        files_by_columns[str(run.kept_columns)].append(folder / file_name(run))
    parts = [f"select * from {sqltext.parquet(*files)}" for files in files_by_columns.values()]
    rows = " union all by name ".join(parts or [f"select * from {table.name} where false"])
    is_current = sqltext.is_in("run_id", [run.run_id for run in runs if not run.is_current])
    return f"select *, not ({is_current}) as is_current from ({rows})"


def remove_others(folder: Path, runs: Sequence[RunSummary]) -> None:
    wanted = {folder / file_name(run) for run in runs}
    for file in folder.glob("*/*.parquet"):
        if file not in wanted:
            file.unlink()
