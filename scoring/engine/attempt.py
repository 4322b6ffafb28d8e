"""A run that has started: train if needed, score, check, and commit in one transaction."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from scoring.base import calendar
from scoring.base.errors import (
    Remedy,
    ScoringError,
    counted,
    describe,
    is_interruption,
    is_machine_fault,
    running,
)
from scoring.base.progress import log
from scoring.base.sqltext import Relation
from scoring.engine import checks, features, feeds, lifecycle, lineage, scores
from scoring.engine.findings import Check, Trained
from scoring.engine.kind import JobContext
from scoring.engine.requests import Request, RunOutcome
from scoring.store import runs, tables
from scoring.store.runs import Metric, Run
from scoring.store.warehouse import Warehouse


def record_failure(warehouse: Warehouse, run_id: int, error: Exception, **known: Any) -> None:
    retryable = is_machine_fault(error)
    runs.update(
        warehouse,
        run_id,
        status="failed",
        error=describe(error),
        is_retryable=retryable,
        finished_at=calendar.now(),
        **known,
    )


@dataclass
class Attempt:
    """A run that has started."""

    run_id: int
    # The job with the SQL and settings of the chosen model, and as its files have it.
    context: JobContext[Any]
    as_written: JobContext[Any]
    request: Request
    choice: lifecycle.Choice
    # The run whose scores this one restates, if any.
    replaced: Run | None
    data_through: date | None = None
    checks: list[Check] = field(default_factory=list)

    def execute(self) -> RunOutcome:
        context, warehouse, job = self.context, self.context.warehouse, self.context.job
        try:
            return RunOutcome(job.name, context.as_of, "succeeded", self._score_and_commit(), self.run_id)
        except Exception as error:
            if os.environ.get("SCORING_DEBUG") or is_interruption(error):
                raise
            with suppress(Exception):
                warehouse.connection.abort()
            try:
                # A commit can report an error although it went through, and then the run must stay a success.
                is_committed = runs.get(warehouse, self.run_id).status == "succeeded"
                if not is_committed:
                    with warehouse.transaction():
                        self._record_checks()
                        record_failure(warehouse, self.run_id, error, data_through=self.data_through)
            except Exception:
                raise error from None
            if is_committed:
                raise
            return RunOutcome(
                job.name, context.as_of, "failed", describe(error), self.run_id, None, self._remedies(error)
            )

    def _remedies(self, error: Exception) -> tuple[Remedy, ...]:
        """The commands that could score the day, or a day that the data reaches."""
        context, failed = self.context, checks.stopping(self.checks, self.request.accept)
        if not failed:
            return error.remedies if isinstance(error, ScoringError) else ()
        again = ("run", context.job.name, "--as-of")
        is_first = not runs.latest(context.warehouse, context.job.name)
        if is_first and self.data_through and any(check.name == "freshness" for check in failed):
            return (running("To score the day after the data ends", *again, self.data_through + calendar.DAY),)
        if is_first and self.data_through and [check.name for check in failed] == ["last_day_whole"]:
            return (running("To score that day, from the whole days before it", *again, self.data_through),)
        retry = running("Once that is put right", *again, context.as_of, *["--restate"] * self.request.restate)
        if not checks.can_be_accepted(failed):
            return (retry,)
        names = (*self.request.accept, *(check.name for check in failed))
        accepting = (*retry.words, *(word for name in names for word in ("--accept", name)), "--reason", "")
        return running("If the change is real, with your reason between the quotes", *accepting), retry

    def _check(self, *found: Check) -> None:
        self.checks += found
        checks.stop_on_failure(found, self.request.accept)
        for check in found:
            if not check.passed:
                log.warning(
                    "%s %s: %s%s",
                    self.context.job.name,
                    self.context.as_of,
                    "" if check.is_warning else "accepted: ",
                    check.seen,
                )

    def _score_and_commit(self) -> str:
        context, warehouse, kind, choice = self.context, self.context.warehouse, self.context.job.kind, self.choice
        model = lifecycle.load(warehouse, choice.model.model_id) if choice.model else None
        features.vet(context)
        freshness = kind.freshness(context)
        self.data_through = freshness.data_through
        self._check(*freshness.checks)
        if not model:
            context = self.as_written = features.completed(self.as_written)
        feed_checks, feed_metrics = feeds.check_feeds(context)
        self._check(*feed_checks)

        for output in kind.outputs:
            output.create(warehouse)
        if model and choice.train_because:
            self.as_written = features.completed(self.as_written)
        trained = lifecycle.fit(self.as_written, choice.train_because, model) if choice.train_because else None
        self._check(*(trained.checks if trained else ()))
        artifact = model.artifact if model else {}
        if trained and not trained.why_worse:
            context, artifact = self.as_written, trained.artifact
        computed = scores.compute(context, artifact)
        scored = computed.from_kind
        found, metrics = checks.check_scores(context, computed.rows, scored.count)
        self._check(*scored.checks, *found)
        summaries = {
            table: warehouse.temp_table(f"new {table}", query)
            for table, query in scored.summaries(computed.rows).items()
        }
        realised = kind.realised(context, runs.unmeasured(warehouse, context.job.name, kind.name, context.as_of))

        with warehouse.unordered(), warehouse.transaction():
            model_id = self._register(trained)
            count = self._insert(kind.scores.name, f"({computed.as_stored})")
            for table, rows in summaries.items():
                self._insert(table, rows)
            self._record_checks()
            runs.add_metrics(warehouse, self.run_id, [*metrics, *freshness.metrics, *feed_metrics, *scored.metrics])
            for measured_id, figures in realised.items():
                runs.add_metrics(warehouse, measured_id, [Metric(name, value) for name, value in figures.items()])
                runs.update(warehouse, measured_id, measured_by_run_id=self.run_id)
            if self.replaced:
                runs.update(warehouse, self.replaced.run_id, is_current=False)
            runs.update(
                warehouse,
                self.run_id,
                status="succeeded",
                is_current=True,
                error=None,
                is_retryable=None,
                row_count=count,
                model_id=model_id,
                sources=lineage.all_sources(context),
                settings=context.settings.model_dump(),
                data_through=self.data_through,
                kept_columns=computed.kept,
                finished_at=calendar.now(),
            )
        return f"{counted(count, 'row')} in {kind.scores.name} (run {self.run_id}, model {model_id})"

    def _insert(self, table: str, rows: Relation) -> int:
        """How many rows went into the result table."""
        statement = f"insert into results.{table} by name select {self.run_id} as run_id, * from {rows}"
        return int(self.context.warehouse.value(statement))

    def _register(self, trained: Trained | None) -> int | None:
        """The id of the model that scored. A new one is stored only now, so that a failed check keeps it out."""
        chosen_id = self.choice.model.model_id if self.choice.model else None
        if not trained:
            return chosen_id
        model_id, _ = lifecycle.register(self.as_written, trained, self.choice.train_because or "")
        return chosen_id if trained.why_worse else model_id

    def _record_checks(self) -> None:
        rows = [
            {
                "run_id": self.run_id,
                "name": check.name,
                "passed": bool(check.passed),
                "severity": "warning" if check.is_warning else "error",
                "seen": check.seen,
                "accepted_because": self.request.reason if checks.is_accepted(check, self.request.accept) else None,
            }
            for check in self.checks
        ]
        self.context.warehouse.add_all(tables.checks, rows)
