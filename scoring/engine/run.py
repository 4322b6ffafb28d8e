"""One job on one day: train if needed, score, check, and commit in one transaction."""

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal

from scoring import calendar
from scoring.engine import checks, features, jobs, ledger, lifecycle, registry, scores
from scoring.engine.checks import Check
from scoring.engine.cut import Cut
from scoring.engine.kind import Metric, Trained
from scoring.errors import ScoringError, counted, describe, is_interruption, is_machine_fault, listed
from scoring.progress import log
from scoring.store import tables
from scoring.store.loads import ids
from scoring.store.warehouse import Warehouse


@dataclass(frozen=True)
class Request:
    trigger: str = "run"
    restate: bool = False
    # Checks whose failure is a real change, and why.
    accept: Collection[str] = ()
    reason: str | None = None
    dry_run: bool = False

    def __post_init__(self) -> None:
        if self.accept and not (self.reason or "").strip():
            raise ScoringError("Accepting a failed check needs a --reason, which is recorded with it.")


@dataclass(frozen=True)
class Outcome:
    job: str
    as_of: date
    # 'outdated': the day has scores that --restate would replace. 'gap': it failed before, and would again.
    # 'planned': a dry run would score it.
    status: Literal["succeeded", "failed", "unchanged", "outdated", "gap", "planned"]
    message: str
    run_id: int | None = None


def hashes(cut: Cut[Any]) -> dict[str, str]:
    """What a run's result depends on, besides its model."""
    job = cut.job
    return {
        "inputs_hash": jobs.fingerprint([ids(job.kind.inputs(cut)), cut.zone]),
        "settings_hash": job.settings_hash,
        "sql_hash": job.sql_hash,
    }


def current_hashes(warehouse: Warehouse, name: str, as_of: date) -> dict[str, str]:
    try:
        return hashes(Cut.current(warehouse, jobs.read_job(warehouse.workspace, name), as_of))
    except ScoringError as error:
        text = jobs.job_files(warehouse.workspace)[name].read_bytes()
        return {"inputs_hash": "", "settings_hash": jobs.fingerprint([text, str(error)]), "sql_hash": ""}


def run_job(warehouse: Warehouse, name: str, as_of: date, request: Request) -> Outcome:
    """A failure is recorded and returned, not raised, unless the warehouse itself can no longer be written."""
    try:
        cut = Cut.current(warehouse, jobs.read_job(warehouse.workspace, name), as_of)
        choice = lifecycle.choose(cut)
    except ScoringError as error:
        if request.dry_run:
            return Outcome(name, as_of, "failed", str(error))
        kind = jobs.declared_kind(jobs.job_files(warehouse.workspace)[name])
        run_id = ledger.start(
            warehouse, name, as_of, request.trigger, kind=kind, **current_hashes(warehouse, name, as_of)
        )
        _record_failure(warehouse, run_id, error)
        return Outcome(name, as_of, "failed", str(error), run_id)

    current = ledger.current(warehouse, name, as_of)
    if current:
        changed = _changes(cut, current, choice)
        if not changed:
            return Outcome(
                name,
                as_of,
                "unchanged",
                f"already scored by run {current.run_id}, and nothing has changed",
                current.run_id,
            )
        if not request.restate:
            message = (
                f"already scored by run {current.run_id}; its {listed(changed)} changed since, "
                "and --restate would replace the scores"
            )
            return Outcome(name, as_of, "outdated", message, current.run_id)
    if request.dry_run:
        return Outcome(name, as_of, "planned", f"would restate run {current.run_id}" if current else "would be scored")
    return _Run(cut, request, choice, current).execute()


def _changes(cut: Cut[Any], current: Any, choice: lifecycle.Choice) -> list[str]:
    words = {"inputs_hash": "data", "settings_hash": "settings", "sql_hash": "SQL"}
    changed = [words[key] for key, value in hashes(cut).items() if getattr(current, key) != value]
    return changed + (["model"] if choice.train_because or choice.model_id != current.model_id else [])


def _record_failure(warehouse: Warehouse, run_id: int, error: Exception, **known: Any) -> None:
    retryable = is_machine_fault(error)
    ledger.update(
        warehouse,
        run_id,
        status="failed",
        error=describe(error),
        is_retryable=retryable,
        finished_at=calendar.now(),
        **known,
    )


@dataclass
class _Run:
    cut: Cut[Any]
    request: Request
    choice: lifecycle.Choice
    # The run whose scores this one restates, if any.
    replaced: Any
    run_id: int = 0
    data_through: date | None = None
    checks: list[Check] = field(default_factory=list)

    def execute(self) -> Outcome:
        cut, warehouse, job = self.cut, self.cut.warehouse, self.cut.job
        self.run_id = ledger.start(
            warehouse,
            job.name,
            cut.as_of,
            self.request.trigger,
            kind=job.kind.name,
            settings=job.settings.model_dump(),
            newest_load_id=cut.loads.newest_id,
            withdrawn_load_ids=cut.loads.withdrawn_ids,
            **hashes(cut),
        )
        try:
            return Outcome(job.name, cut.as_of, "succeeded", self._score_and_commit(), self.run_id)
        except Exception as error:
            if os.environ.get("SCORING_DEBUG") or is_interruption(error):
                raise
            with suppress(Exception):
                warehouse.connection.abort()
            try:
                # A commit can report an error although it went through, and then the run must stay a success.
                is_committed = ledger.get(warehouse, self.run_id).status == "succeeded"
                if not is_committed:
                    with warehouse.transaction():
                        self._record_checks()
                        _record_failure(warehouse, self.run_id, error, data_through=self.data_through)
            except Exception:
                raise error from None
            if is_committed:
                raise
            return Outcome(job.name, cut.as_of, "failed", describe(error), self.run_id)

    def _check(self, *found: Check) -> None:
        self.checks += found
        checks.stop_on_failure(found, self.request.accept)
        for check in found:
            if not check.passed:
                log.warning(
                    "%s %s: %s%s",
                    self.cut.job.name,
                    self.cut.as_of,
                    "" if check.is_warning else "accepted: ",
                    check.seen,
                )

    def _score_and_commit(self) -> str:
        warehouse, kind, choice = self.cut.warehouse, self.cut.job.kind, self.choice
        model = registry.load(warehouse, choice.model_id) if choice.model_id else None
        cut = self.cut.of(self.cut.job.under(model)) if model else self.cut
        features.tables_read(cut)
        freshness = kind.freshness(cut)
        self.data_through = freshness.data_through
        self._check(*freshness.checks)

        trained = lifecycle.fit(cut, choice.train_because, model) if choice.train_because else None
        artifact = trained.artifact if trained and not trained.why_worse else model.artifact if model else {}
        scored, kept = scores.compute(cut, artifact)
        found, metrics = checks.check_scores(cut)
        self._check(*scored.checks, *found)
        for table, query in (summaries := kind.summaries(cut, artifact)).items():
            warehouse.execute(f"create or replace temp table new_{table} as {query}")
        realised = kind.realised(cut, ledger.unmeasured(warehouse, cut.job.name, kind.name, cut.as_of))
        training_data = kind.training_data(cut) if trained else {}

        with warehouse.unordered(), warehouse.transaction():
            model_id = self._register(trained, training_data)
            count = warehouse.value(
                f"insert into results.{kind.table} by name select {self.run_id} as run_id, * "
                f"from ({scores.stored_rows(kept)})"
            )
            for table in summaries:
                warehouse.execute(
                    f"insert into results.{table} by name select {self.run_id} as run_id, * from new_{table}"
                )
            self._record_checks()
            ledger.add_metrics(warehouse, self.run_id, [*metrics, *scored.metrics])
            for measured_id, figures in realised.items():
                ledger.add_metrics(warehouse, measured_id, [Metric(name, value) for name, value in figures.items()])
                ledger.update(warehouse, measured_id, measured_by_run_id=self.run_id)
            if self.replaced:
                ledger.update(warehouse, self.replaced.run_id, is_current=False)
            ledger.update(
                warehouse,
                self.run_id,
                status="succeeded",
                is_current=True,
                error=None,
                is_retryable=None,
                row_count=count,
                model_id=model_id,
                data_through=self.data_through,
                settings=cut.settings.model_dump(),
                kept_columns=kept,
                finished_at=calendar.now(),
            )
        return f"{counted(count, 'row')} in {kind.table} (run {self.run_id}, model {model_id})"

    def _register(self, trained: Trained | None, training_data: dict[str, str]) -> int | None:
        """Store a new model with the scores, so that one trained on data that fails a check is never kept."""
        if not trained:
            return self.choice.model_id
        model_id, _ = registry.register(self.cut, trained, self.choice.train_because or "", training_data)
        return self.choice.model_id if trained.why_worse else model_id

    def _record_checks(self) -> None:
        rows = [
            {
                "run_id": self.run_id,
                "name": check.name,
                "passed": bool(check.passed),
                "severity": "warning" if check.is_warning else "error",
                "seen": check.seen,
                "accepted_because": self.request.reason if check.is_accepted(self.request.accept) else None,
            }
            for check in self.checks
        ]
        self.cut.warehouse.add_all(tables.checks, rows)
