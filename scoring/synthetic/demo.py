"""A workspace of synthetic data, scored up to today."""

import json
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from scoring.audit.query import query
from scoring.base import calendar
from scoring.base.calendar import DAY
from scoring.base.errors import ScoringError
from scoring.base.progress import log
from scoring.base.table import Table
from scoring.engine.lineage import fingerprint
from scoring.engine.requests import Request
from scoring.ingest.options import LoadOptions
from scoring.loading.loading import load
from scoring.operations.creation import init
from scoring.operations.running import run_each
from scoring.publishing import session
from scoring.sources import catalog
from scoring.synthetic import data, samples
from scoring.workspace.paths import Workspace

_SCORED_DAYS, _LOAD_COUNT = 2, 6
_FILE_PREFIX = "synthetic_"
_SHOWN = {
    "churn_scores": (
        "select customer_id, probability, revenue_at_risk, reasons from churn_scores order by probability desc limit 5"
    ),
    "purchase_scores": (
        "select user_id, item_id, probability, label from purchase_scores order by probability desc limit 5"
    ),
    "life_tables": (
        "select region, sex, year, life_expectancy, life_expectancy_lower, life_expectancy_upper from life_tables "
        "where age = 65 order by year, region, sex limit 6"
    ),
}


@dataclass(frozen=True)
class Demo:
    workspace: Workspace
    tables: list[Table]
    suggestions: list[str]


def demo(path: str | Path = "scoring-demo") -> Demo:
    """A new workspace of synthetic data scored up to today, with sample results and commands to try."""
    _clear(Workspace(path))
    workspace = init(path)
    (workspace.path / "regions.geojson").write_text(samples.region_shapes(), encoding="utf-8")
    job = workspace.jobs_folder / "mortality.toml"
    job.write_text(job.read_text(encoding="utf-8").replace("# geojson =", "geojson ="), encoding="utf-8")
    _marker(workspace).write_text(json.dumps(_own_files(workspace)), encoding="utf-8")
    today = workspace.today()
    days = calendar.days(today - (_SCORED_DAYS - 1) * DAY, today)
    frames = {
        **samples.subscription_tables(today),
        "events": data.events(400, 16, today),
        "mortality": samples.deaths(today),
    }
    with tempfile.TemporaryDirectory() as folder:
        for kind, frame in frames.items():
            file = Path(folder) / f"{_FILE_PREFIX}{kind}.csv"
            frame.to_csv(file, index=False)
            is_own = kind not in catalog.built_in()
            (loaded,) = load(
                workspace, "table" if is_own else kind, file, options=LoadOptions(name=kind if is_own else None)
            )
            log.info("Loaded %s synthetic rows of %s.", f"{loaded.row_count:,}", kind)
    with session.writing(workspace, "demo") as warehouse:
        work = [*((day, job) for day in days for job in ("churn", "purchase")), (today, "mortality")]
        outcomes = run_each(warehouse, work, Request("demo"), None)
    for outcome in outcomes:
        if outcome.status == "failed":
            raise ScoringError(f"The demo's {outcome.job} job failed for {outcome.as_of}. {outcome.message}")
    tables = [query(workspace, sql).titled(name) for name, sql in _SHOWN.items()]
    suggestions = [
        "status",
        f"explain churn {tables[0].rows[0][0]}",
        'query "from churn_segments"',
        "features churn",
        "evaluate churn",
        "report",
    ]
    return Demo(workspace, tables, suggestions)


def _marker(workspace: Workspace) -> Path:
    return workspace.state_folder / "demo"


def _own_files(workspace: Workspace) -> dict[str, str]:
    """A fingerprint, by path, of every file that the product would not make again by itself."""
    derived = (workspace.state_folder, workspace.warehouse_file, workspace.results_file, workspace.path / "report.html")
    files = (
        file for file in workspace.path.rglob("*") if not file.is_dir() and not any(map(file.is_relative_to, derived))
    )
    return {
        str(file.relative_to(workspace.path)): fingerprint(file.read_bytes())
        if file.is_file() and file.stat().st_size < 2**20
        else ""
        for file in files
        if not (file.is_relative_to(workspace.history_folder) and file.suffix == ".parquet")
        and file.suffix != ".wal"
        and file.name != ".DS_Store"
    }


def _clear(workspace: Workspace) -> None:
    """Empty the folder if it is an earlier demo with nothing added, and refuse any other that has files."""
    if not workspace.path.exists() or (workspace.path.is_dir() and not any(workspace.path.iterdir())):
        return
    refusal = ScoringError(
        f"{workspace.path} holds something other than an untouched demo, so it was left alone. Name another folder."
    )
    marker = _marker(workspace)
    if not marker.is_file() or json.loads(marker.read_text(encoding="utf-8")) != _own_files(workspace):
        raise refusal
    names = query(workspace, "select file_name from audit.loads", warehouse=True).rows
    if len(names) > _LOAD_COUNT or not all(name.startswith(_FILE_PREFIX) for (name,) in names):
        raise refusal
    with session.locked(workspace, "demo"):
        for entry in workspace.path.iterdir():
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
