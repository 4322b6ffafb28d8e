"""One job on one day: whether it needs a run, and starting that."""

from datetime import date
from typing import Any

from scoring.base.errors import ScoringError, listed
from scoring.engine import jobs, lifecycle, lineage
from scoring.engine.attempt import Attempt, record_failure
from scoring.engine.kind import JobContext
from scoring.engine.requests import Request, RunOutcome
from scoring.store import models, runs
from scoring.store.runs import Run
from scoring.store.warehouse import Warehouse
from scoring.workspace.job_files import job_files


def current_hashes(warehouse: Warehouse, name: str, as_of: date) -> dict[str, str]:
    """The hashes that a run of the job would record now. A broken job has those of its file and its error."""
    try:
        return lineage.hashes(jobs.context_for(warehouse, jobs.read_job(warehouse.workspace, name), as_of))
    except ScoringError as error:
        text = job_files(warehouse.workspace)[name].read_bytes()
        return {"inputs_hash": "", "settings_hash": lineage.fingerprint([text, str(error)]), "sql_hash": ""}


def run_job(warehouse: Warehouse, name: str, as_of: date, request: Request) -> RunOutcome:
    """How the day went. A failure is recorded and not raised, unless the warehouse can no longer be written."""
    current = runs.current(warehouse, name, as_of)
    try:
        as_written = jobs.context_for(warehouse, jobs.read_job(warehouse.workspace, name), as_of)
        choice = lifecycle.choose(as_written)
        context = as_written.of(as_written.job.under(choice.model)) if choice.model else as_written
        changed = _changes(context, current, choice) if current else []
        facts = {**lineage.hashes(as_written), **lineage.visible_data(context), "sources": lineage.all_sources(context)}
    except ScoringError as error:
        if request.dry_run:
            return RunOutcome(name, as_of, "failed", str(error))
        kind = jobs.declared_kind(job_files(warehouse.workspace)[name])
        hashes = current_hashes(warehouse, name, as_of)
        run_id = runs.start(warehouse, name, as_of, request.trigger, kind=kind and kind.name, **hashes)
        record_failure(warehouse, run_id, error)
        return RunOutcome(name, as_of, "failed", str(error), run_id)

    if current and not changed:
        message = f"already scored by run {current.run_id}, and nothing has changed"
        return RunOutcome(name, as_of, "unchanged", message, current.run_id)
    if current and not request.restate:
        message = (
            f"already scored by run {current.run_id}; its {listed(changed)} changed since, "
            "and --restate would replace the scores"
        )
        return RunOutcome(name, as_of, "outdated", message, current.run_id)
    if request.dry_run:
        message = f"would restate run {current.run_id}" if current else "would be scored"
        return RunOutcome(name, as_of, "planned", message)
    facts |= {
        "kind": context.job.kind.name,
        "settings": context.settings.model_dump(),
        "rules_version": context.job.kind.rules_version,
    }
    run_id = runs.start(warehouse, name, as_of, request.trigger, **facts)
    return Attempt(run_id, context, as_written, request, choice, current).execute()


def _changes(context: JobContext[Any], run: Run, choice: lifecycle.Choice) -> list[str]:
    """In words, what a new run of the day would have that the current one had not."""
    job = context.job
    if run.kind != job.kind.name:
        return ["kind"]
    sources, its_sql = lineage.changed_since_run(context, run), models.summary(context.warehouse, run.model_id).sql
    has_changed = {
        f"data ({', '.join(sources)})": sources,
        "settings": job.kind.settings_type.model_validate(run.settings).model_dump() != job.settings.model_dump(),
        "checks": run.checks_hash not in (None, lineage.fingerprint(lineage.meanings(job.checks))),
        "SQL": lineage.meanings(its_sql) != lineage.meanings(job.sql),
        "model": choice.train_because or not choice.model or choice.model.model_id != run.model_id,
    }
    return [what for what, is_changed in has_changed.items() if is_changed]
