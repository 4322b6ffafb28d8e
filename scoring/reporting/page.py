"""Putting the page together."""

from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import jinja2

from scoring.base import calendar
from scoring.base.errors import ScoringError
from scoring.engine import kinds, lifecycle
from scoring.engine.jobs import context_of_run
from scoring.operations.status import JobStatus, status
from scoring.publishing import session
from scoring.reporting import plots
from scoring.reporting.health import health
from scoring.store import runs
from scoring.store.models import Model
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
        jobs = [_job(warehouse, job) for job in overall.jobs]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("scoring.reporting", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["laid_out"] = lambda charts: [plot for plot in map(plots.layout, charts) if plot]
    made_at = calendar.now().astimezone(ZoneInfo(workspace.settings.timezone))
    page = environment.get_template("page.html").render(
        name=workspace.path.name, made_at=made_at, overall=overall, jobs=jobs
    )
    target.write_text(page, encoding="utf-8")
    return target


def _job(warehouse: Warehouse, job: JobStatus) -> dict[str, Any]:
    run, section, trust = runs.latest(warehouse, job.job), None, ""
    if run and run.kind in kinds.names():
        context, model = context_of_run(warehouse, run), lifecycle.load(warehouse, run.model_id)
        rows = f"(from results.{context.job.kind.scores.name} where run_id = {run.run_id})"
        section, trust = context.job.kind.section(context, model.artifact, rows), _trust(model)
    own_health = (
        health(warehouse, job.job, job.last_run["run_id"], run.run_id if run else None) if job.last_run else None
    )
    return {"status": job, "run": run, "section": section, "trust": trust, "health": own_health}


def _trust(model: Model) -> str:
    """How good the model was in validation, in a manager's words."""
    validation = model.validation
    if model.artifact.get("is_at_chance"):
        return "In testing, the model was no better than chance."
    if "lift" in validation:
        # Lift is over the scored rows, which need not hold every buy.
        found = validation["lift"] / 10 * validation.get("share_of_buys_covered", 1)
        return f"In testing, the top tenth by score held {found:.0%} of all cases."
    if "coverage" in validation:
        return f"In testing, {validation['coverage']:.0%} of actual rates fell inside the 95% intervals."
    return ""
