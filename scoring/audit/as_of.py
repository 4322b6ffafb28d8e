"""What a job would see on a given day, for `query --as-of`."""

from datetime import date
from functools import cache, partial

from scoring.base.sqltext import name
from scoring.engine import features, jobs, lifecycle
from scoring.sources import catalog
from scoring.sources.source import PointInTime
from scoring.store import models
from scoring.store.loads import Loads
from scoring.store.warehouse import Warehouse
from scoring.workspace.job_files import job_files


def expose(warehouse: Warehouse, as_of: date, sql: str) -> None:
    """Define `known.*`, unfiltered, and compute `features.<job>` for the jobs that the query may name."""
    workspace, loads, text = warehouse.workspace, Loads.current(warehouse), sql.lower()
    warehouse.execute("attach ':memory:' as features (read_write)")
    named = [job for job in job_files(workspace) if job.lower() in text] or jobs.job_names(workspace, loads)
    for job in named if "features" in text else ():
        context = jobs.context_for(warehouse, jobs.read_job(workspace, job), as_of)
        # Automatic features and settings are those of the day's model, if it has one and is not pinned.
        model, pin = lifecycle.choose(context).model, models.live_on(warehouse, job, as_of)
        is_current = model and not (pin and pin.action == "pinned")
        context = context.of(context.job.under(model)) if model and is_current else features.completed(context)
        rows = features.define(context)
        with features.explaining_errors(context):
            warehouse.execute(f"create table features.main.{name(job)} as from {rows}")
    horizons = cache(partial(jobs.panel_horizons, workspace))
    point = PointInTime(warehouse, loads, as_of, workspace.settings.timezone, horizons)
    for source in catalog.sources(loads).values():
        warehouse.execute(f"create or replace view known.{name(source.name)} as {catalog.known(source, point)}")
    warehouse.set_variables({"as_of": as_of})
