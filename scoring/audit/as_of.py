"""What a job would see on a given day, for `query --as-of`."""

from datetime import date

from scoring.calendar import Horizon
from scoring.engine import features, jobs
from scoring.engine.cut import Cut
from scoring.sqltext import name
from scoring.store import known
from scoring.store.loads import Loads
from scoring.store.warehouse import Warehouse
from scoring.workspace import SOURCES


def expose(warehouse: Warehouse, as_of: date, sql: str) -> None:
    """Define `known.*`, unfiltered, and compute `features.<job>` for the jobs that the query may name."""
    workspace, loads = warehouse.workspace, Loads.current(warehouse)
    warehouse.execute("attach ':memory:' as features (read_write)")
    files, text = jobs.job_files(workspace), sql.lower()
    named = [job for job in files if job.lower() in text] or jobs.job_names(workspace, loads)
    for job in named if "features" in text else ():
        cut = Cut.current(warehouse, jobs.read_job(workspace, job), as_of)
        features.define(cut)
        with features.explaining_errors(cut):
            warehouse.execute(f"create table features.main.{name(job)} as from temp.features")
    churn_jobs = [job for job, file in files.items() if jobs.declared_kind(file) == "churn"]
    horizon = jobs.read_job(workspace, churn_jobs[0]).settings.outcome_horizon if churn_jobs else Horizon(months=1)
    for source in SOURCES:
        query = known.query(warehouse, source, loads, known.Moment(as_of, workspace.settings.timezone, horizon))
        warehouse.execute(f"create or replace view known.{source} as {query}")
    warehouse.set_variables({"as_of": as_of})
