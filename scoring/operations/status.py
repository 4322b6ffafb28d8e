"""Whether each job is healthy, from the published copy alone. It never waits for a writer."""

import json
import math
from dataclasses import dataclass, field
from datetime import date, datetime
from shlex import quote
from typing import Any, cast

from scoring.base import calendar
from scoring.base.errors import ScoringError, counted, listed
from scoring.publishing.reader import open_published
from scoring.store.database import Database
from scoring.store.published import Publication, is_sound
from scoring.workspace.inbox import misplaced_files
from scoring.workspace.job_files import job_files, unvalidated
from scoring.workspace.paths import Workspace
lazy from scoring.store.lock import current_writer

# Realised performance is raised when it is this much below validation, and also beyond chance.
_AUC_DROP, _COVERAGE_DROP = 0.05, 0.1


@dataclass
class JobStatus:
    job: str
    # 'ok', 'failing', 'stale', 'outdated' or 'not scored'.
    state: str = "not scored"
    scored_through: date | None = None
    data_through: date | None = None
    last_run: dict[str, Any] | None = None
    live_model: dict[str, Any] | None = None
    gaps: list[str] = field(default_factory=list)
    alerts: list[str] = field(default_factory=list)


@dataclass
class SourceStatus:
    source: str
    load_count: int
    data_through: date
    # The jobs whose latest scores rest on it.
    read_by: list[str]


@dataclass
class TransferStatus:
    """The last recorded attempt of a pull or a delivery."""

    # 'pull' or 'delivery'.
    step: str
    name: str
    status: str
    row_count: int | None
    finished_at: datetime | None
    error: str | None


@dataclass
class Status:
    is_published: bool
    jobs: list[JobStatus] = field(default_factory=list)
    sources: list[SourceStatus] = field(default_factory=list)
    alerts: list[str] = field(default_factory=list)
    # The command that holds the workspace with changes still to publish.
    writer: str | None = None
    transfers: list[TransferStatus] = field(default_factory=list)

    @property
    def is_healthy(self) -> bool:
        return (
            self.is_published
            and all(job.state == "ok" for job in self.jobs)
            and not any(each.error for each in self.transfers)
        )


def status(workspace: Workspace) -> Status:
    try:
        database = open_published(workspace, repair=False, upgrade=True)
    except ScoringError as error:
        return Status(is_published=False, alerts=[str(error)])
    with database:
        return _read_status(workspace, database)


def _read_status(workspace: Workspace, database: Database) -> Status:
    settings, publication = unvalidated(workspace.settings_file), Publication.of(database)
    zone, limit = publication.timezone, settings.get("stale_after_days", 1)
    if settings.get("timezone") != zone or not isinstance(limit, int):
        zone, limit = workspace.settings.timezone, workspace.settings.stale_after_days
    result, today = Status(is_published=True), calendar.today(zone)
    if workspace.unpublished_marker.exists():
        result.writer = current_writer(workspace)
        if not result.writer and workspace.unpublished_marker.exists():
            result.is_published = False
            result.alerts.append("The last command stopped before it published. Run `scoring publish`.")
    elif not is_sound(workspace, publication) and not workspace.unpublished_marker.exists():
        result.is_published = False
        result.alerts.append("A published file is missing or damaged. Run `scoring publish`.")

    sources = database.rows("select source, load_count, data_through, read_by from sources")
    result.sources = [SourceStatus(*row) for row in sources if row[1]]
    without_data = database.column(
        "select kind from kinds anti join loads on source in (loads.kind, mapping ->> 'stored_with')"
    )
    heads = {head["job"]: head for head in database.table("from jobs").records()}
    for file in job_files(workspace).values():
        if file.stem in heads:
            result.jobs.append(_job_status(database, heads[file.stem], today, limit, unvalidated(file).get("cadence")))
        elif unvalidated(file).get("kind") not in without_data:
            result.jobs.append(JobStatus(file.stem, alerts=["It has never run. Run `scoring run`."]))
    for step, table, key in (("pull", "pulls", "pull"), ("delivery", "deliveries", "deliver")):
        last = (
            f"select name, status, row_count, finished_at, error from {table} qualify {step}_id = max({step}_id) "
            f"over (partition by name)"
        )
        result.transfers += [
            TransferStatus(step, *row)
            for row in database.rows(f"{last} order by name")
            if row[0] in (settings.get(key) or ())
        ]
    result.alerts += [f"The {each.step} {each.name} failed. {each.error}" for each in result.transfers if each.error]
    for name, why in database.rows(
        "select subject, detail from actions where action = 'refused file' order by action_id desc limit 5"
    ):
        if (workspace.inbox / name).exists():
            result.alerts.append(f"inbox/{name} waits for you: {why}")
    result.alerts += misplaced_files(workspace, [row[0] for row in sources])
    return result


def _job_status(database: Database, head: dict[str, Any], today: date, limit: int, cadence: str | None) -> JobStatus:
    name, run_id, as_of = head["job"], head["run_id"] or 0, head["as_of"]
    job = JobStatus(name, scored_through=as_of)
    runs = database.table(
        "select run_id, as_of, status, row_count, error, data_through from runs "
        f"where run_id in ({run_id}, {head['last_run_id']}) order by run_id"
    ).records()
    job.last_run, job.data_through = runs[-1], runs[-1]["data_through"] or runs[0]["data_through"]
    models = database.table(
        """select model_id, cutoff, method, state, rejected_because from models
        where job = ? and state in ('live', 'pinned', 'rejected') order by model_id desc""",
        [name],
    ).records()
    in_use = [
        {key: model[key] for key in ("model_id", "cutoff", "method", "state")}
        for model in models
        if model["state"] != "rejected"
    ]
    job.live_model = min(in_use, key=lambda model: model["state"] != "pinned", default=None)

    if runs[-1]["status"] != "succeeded":
        job.state = "failing"
        job.alerts.append(
            f"The run for {runs[-1]['as_of']} {'failed' if runs[-1]['status'] == 'failed' else 'was interrupted'}: "
            f"{runs[-1]['error']}"
        )
    elif (today - calendar.period_end(as_of, str(cadence or _cadence_of(database, run_id)))).days > limit:
        job.state = "stale"
        job.alerts.append(
            f"Its latest scores are for {as_of}, {counted((today - as_of).days, 'day')} ago. "
            "Is the nightly run scheduled?"
        )
    else:
        job.state = "outdated" if head["changed_sources"] else "ok"
    if head["changed_sources"]:
        job.alerts.append(
            f"Its scores for {as_of} rest on data in {listed(head['changed_sources'])} that has changed since. "
            f"To replace them: scoring run {quote(name)} --as-of {as_of} --restate"
        )
    if head["gap_count"]:
        days = database.column("select as_of from gaps where job = ? order by 1", [name])
        job.gaps = calendar.ranges(days)
        job.alerts.append(
            f"No scores for {listed(job.gaps[::-1], most=4)}. The table `gaps` has the causes. "
            f"To fill them: scoring backfill {quote(name)} --from {days[0]} --to {days[-1]}"
        )
    if models and models[0]["state"] == "rejected":
        job.alerts.append(f"The retrained model {models[0]['model_id']} was rejected. {models[0]['rejected_because']}")
    job.alerts += database.column(
        f"select seen || coalesce(' Accepted: ' || accepted_because, '') from checks where run_id = {run_id} "
        "and not passed"
    )
    if head["measured_run_id"]:
        job.alerts += _performance_alerts(database, head["measured_run_id"])
    return job


def _cadence_of(database: Database, run_id: int) -> str | None:
    return cast(str | None, database.value(f"select settings ->> 'cadence' from runs where run_id = {run_id}"))


def _performance_alerts(database: Database, run_id: int) -> list[str]:
    """From the latest run whose outcomes are known."""
    found = dict(
        database.rows(f"select name[10:], value from metrics where run_id = {run_id} and name like 'realised%'")
    )
    ((as_of, validation),) = database.rows(
        f"select as_of, validation from runs join models using (model_id) where run_id = {run_id}"
    )
    expected, alerts = json.loads(validation), []
    if "roc_auc" in found and "roc_auc" in expected:
        area, positives = found["roc_auc"], found["positive_count"]
        error = math.sqrt(0.15 / min(positives, found["row_count"] - positives))
        if expected["roc_auc"] - area > max(_AUC_DROP, 2 * error):
            alerts.append(
                f"Realised ROC AUC for {as_of} was {area:.3f}, down from {expected['roc_auc']:.3f} in validation."
            )
        if abs(math.log(found["calibration"])) > max(math.log(2), 3 / math.sqrt(positives)):
            alerts.append(f"The scores for {as_of} predicted {found['calibration']:.2f} times the actual rate.")
    if "coverage" in found and found["level"] - found["coverage"] > max(_COVERAGE_DROP, 1.5 / found["row_count"]):
        alerts.append(
            f"Only {found['coverage']:.0%} of actual rates fell inside the {found['level']:.0%} intervals of {as_of}."
        )
    return alerts
