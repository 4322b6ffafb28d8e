"""Commands that score, and that manage models."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import click

import scoring
from scoring.base.calendar import ranges
from scoring.base.cells import shown
from scoring.base.errors import ScoringError, listed
from scoring.base.progress import log
from scoring.cli import advice, completion
from scoring.cli.loading import print_loaded
from scoring.cli.options import ID, Command, as_of, day, example, in_workspace, output_format
from scoring.cli.output import print_rows, say
from scoring.cli.transfers import print_deliveries, print_pulls
from scoring.workspace.paths import Workspace
lazy from scoring.engine.requests import RunOutcome


def _print_outcome(outcome: RunOutcome) -> None:
    if outcome.status == "failed":
        log.info("%s %s: FAILED. %s", outcome.job, outcome.as_of, outcome.message)
    elif outcome.status == "gap":
        log.info(
            "%s %s: still a gap, and nothing has changed that could help. %s",
            outcome.job,
            outcome.as_of,
            outcome.message,
        )
    else:
        say(f"{outcome.job} {outcome.as_of}: {outcome.message}.")


def _failed(outcomes: Sequence[RunOutcome]) -> list[RunOutcome]:
    return [outcome for outcome in outcomes if outcome.status in ("failed", "gap")]


def _failures(outcomes: Sequence[RunOutcome]) -> str:
    days: dict[str, list[date]] = {}
    for outcome in _failed(outcomes):
        days.setdefault(outcome.job, []).append(outcome.as_of)
    return "; ".join(f"{job} failed for {listed(ranges(own))}" for job, own in days.items())


def _exit_on_failure(outcomes: Sequence[RunOutcome]) -> None:
    if failed := _failed(outcomes):
        raise ScoringError(f"{_failures(failed)}. Earlier scores stay current.", *failed[0].remedies)


def _run_options(command: Command) -> Command:
    for option in (
        click.option("--reason", help="Why the failed checks are accepted; it is recorded."),
        click.option("--accept", metavar="CHECK", multiple=True, help="Commit although this check fails."),
        click.option(
            "--restate", is_flag=True, help="Replace a day's scores if its data, settings or model have changed."
        ),
        click.argument("job_names", metavar="[JOB]...", nargs=-1, shell_complete=completion.jobs),
    ):
        command = option(command)
    return command


@click.command(epilog=example("run", "run churn --as-of 2025-01-31 --restate"))
@as_of("The day to score. Default: today.")
@_run_options
@in_workspace
def run(workspace: Workspace, **arguments: Any) -> None:
    """Train if needed, score, check, commit and publish one day."""
    outcomes = scoring.run(workspace, **arguments, report=_print_outcome, with_answers=True)
    answers = {outcome.job: outcome.answer for outcome in outcomes if outcome.answer}
    for job, answer in answers.items():
        lines = filter(None, (f"{job}: {answer.figure} {answer.claim}.", answer.detail, answer.trust))
        log.info("\n%s", "\n  ".join(lines))
    _exit_on_failure(outcomes)
    if answers:
        advice.say_next(*(advice.command("query", each.query) for each in answers.values()), advice.command("report"))
    elif outdated := [outcome for outcome in outcomes if outcome.status == "outdated"]:
        advice.say_next(*(advice.command("run", each.job, "--as-of", each.as_of, "--restate") for each in outdated))


@click.command(epilog=example("backfill purchase --from 2025-01-01 --to 2025-01-31 --dry-run"))
@click.option("--from", "first", type=day, required=True, help="The first day.")
@click.option("--to", "last", type=day, required=True, help="The last day, included.")
@click.option("--dry-run", is_flag=True, help="Show the plan, and change nothing.")
@_run_options
@in_workspace
def backfill(workspace: Workspace, **arguments: Any) -> None:
    """Score each day in a range that has no scores, oldest first."""
    _exit_on_failure(scoring.backfill(workspace, **arguments, report=_print_outcome))


@click.command(epilog=example("-w /srv/scores nightly"))
@click.option("--through", type=day, help="Catch up only to this day. Default: today.")
@in_workspace
def nightly(workspace: Workspace, through: date | None) -> None:
    """Pull, load the inbox, score today and any recently missed days, and deliver."""
    night = scoring.nightly(workspace, through, _print_outcome)
    pull_failures = print_pulls(night.pulls)
    for loaded in night.inbox.loaded:
        print_loaded(loaded)
    for job, holes in night.older_holes.items():
        say(
            f"{job} has no scores for {listed(ranges(holes))}. To fill them: scoring backfill {job} --from {holes[0]} "
            f"--to {holes[-1]}"
        )
    delivery_failures = print_deliveries([each for each in night.deliveries if each.status != "unchanged"])
    if night.has_failed:
        raise ScoringError(
            "\n".join(
                filter(None, [*pull_failures, *night.inbox.refused, _failures(night.outcomes), *delivery_failures])
            )
        )
    if not (
        night.outcomes
        or night.inbox.loaded
        or night.pulls
        or any(each.status == "succeeded" for each in night.deliveries)
    ):
        say("Nothing to do.")


@click.command(epilog=example("-w /srv/scores schedule"))
@in_workspace
def schedule(workspace: Workspace) -> None:
    """Stay up, and do `nightly` on the schedule in scoring.toml."""
    scoring.schedule(workspace)


@click.command(epilog=example("train churn"))
@click.argument("job", shell_complete=completion.jobs)
@as_of("The model's cutoff. Default: today.")
@in_workspace
def train(workspace: Workspace, job: str, as_of: date | None) -> None:
    """Train a model now, without scoring."""
    model = scoring.train(workspace, job, as_of)
    state = (
        "It is live." if model.is_live else "It is not live, since a later day is scored or another model is pinned."
    )
    say(f"Trained model {model.model_id}. {state}")
    say("Validation: " + ", ".join(f"{name} {shown(value)}" for name, value in model.validation.items()))


@click.command(epilog=example("models churn"))
@click.argument("job", required=False, shell_complete=completion.jobs)
@output_format("csv", "json")
@in_workspace
def models(workspace: Workspace, job: str | None, format_: str) -> None:
    """List the models, and when each was live."""
    table = scoring.models(workspace, job)
    print_rows(table.columns, table.rows, format_)


@click.command(epilog=example("promote 12", "promote --release churn"))
@click.argument("model_id", type=ID, required=False)
@click.option("--from", "from_day", type=day, help="The first day to use it for. Default: the latest scored day.")
@click.option(
    "--release",
    metavar="JOB",
    shell_complete=completion.jobs,
    help="Unpin the job's model, so that it is retrained again.",
)
@in_workspace
def promote(workspace: Workspace, model_id: int | None, from_day: date | None, release: str | None) -> None:
    """Pin a model and suspend retraining. Promoting an older model is the rollback."""
    if release and model_id is None:
        say(
            f"{release} will retrain again."
            if scoring.release(workspace, release)
            else f"{release} has no pinned model."
        )
    elif model_id is not None and not release:
        job, first = scoring.promote(workspace, model_id, from_day)
        say(f"Model {model_id} is pinned for {job} from {first}, until `scoring promote --release {job}`.")
        say(f"Scores already made stay. To replace that day's: scoring run {job} --as-of {first} --restate")
    else:
        raise click.UsageError("Give a MODEL_ID, or else --release JOB.")
