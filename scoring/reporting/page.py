"""Putting the page together."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import jinja2

from scoring.base import calendar
from scoring.base.errors import ScoringError
from scoring.base.progress import log, track
from scoring.engine import answers, kinds, lifecycle
from scoring.engine.charts import Chart
from scoring.engine.jobs import context_of_run, read_job
from scoring.engine.kind import JobContext
from scoring.operations.status import JobStatus, status
from scoring.publishing import session
from scoring.reporting import data, plots
from scoring.reporting.health import health
from scoring.store import runs
from scoring.store.runs import Run
from scoring.store.warehouse import Warehouse
from scoring.workspace.paths import Workspace


def report(workspace: Workspace, output: str | Path | None = None) -> Path:
    """The path of the page, after writing it; by default report.html in the workspace.

    The page names no customer or user.
    """
    target = Path(output or workspace.path / "report.html").expanduser()
    if target.is_dir() or not target.parent.is_dir() or target.suffix.lower() not in (".html", ".htm"):
        raise ScoringError(f"{target} should be an .html file in an existing folder.")
    with session.writing(workspace, "report") as warehouse:
        session.publish_if_needed(warehouse)
        overall = status(workspace)
        jobs = [_job(warehouse, job) for job in track(overall.jobs, "Writing the report")]
        models = {job["status"].job: job["model"] for job in jobs if job["model"]}
        about_data = _laid_out(data.tables(warehouse, overall, models), [])
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("scoring.reporting", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    made_at = calendar.now().astimezone(ZoneInfo(workspace.settings.timezone))
    page = environment.get_template("page.html").render(
        name=workspace.path.name, made_at=made_at, overall=overall, jobs=jobs, data=about_data
    )
    target.write_text(page, encoding="utf-8")
    return target


def _job(warehouse: Warehouse, job: JobStatus) -> dict[str, Any]:
    run, notes = runs.latest(warehouse, job.job), list[str]()
    found: dict[str, Any] = {"status": job, "run": run, "model": None, "answer": None, "health": None, "notes": notes}
    if run and run.kind in kinds.names():
        context, model = _context(warehouse, run), lifecycle.load(warehouse, run.model_id)
        section = context.job.kind.section(context, model, run)
        notes += section.notes
        found |= {
            "model": model,
            "answer": answers.of_run(context, model, run),
            "findings": _laid_out(section.findings, notes),
            "diagnostics": _laid_out(section.diagnostics, notes),
            "small_charts_title": section.small_charts_title,
        }
    if job.last_run:
        own = health(warehouse, job.job, job.last_run["run_id"], run.run_id if run else None)
        found |= {"health": own, "health_charts": _laid_out(own.charts, notes)}
    return found


def _context(warehouse: Warehouse, run: Run) -> JobContext[Any]:
    """The run's context, with the report's own settings as the job's file has them now."""
    context = context_of_run(warehouse, run)
    # A job whose file is broken is reported as failing.
    with suppress(ScoringError):
        return context.of(context.job.with_settings(**read_job(warehouse.workspace, run.job).settings.for_report()))
    return context


def _laid_out(charts: Sequence[Chart], notes: list[str]) -> list[dict[str, Any]]:
    """The charts that have something to show. For one that cannot be drawn, `notes` gains the reason."""
    found = []
    for chart in charts:
        try:
            found.append(plots.layout(chart))
        except ScoringError as error:
            notes.append(f'"{chart.title}" cannot be drawn. {error}')
            log.warning("%s", notes[-1])
    return [plot for plot in found if plot]
