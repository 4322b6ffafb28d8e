"""Commands that fetch from, and send to, other systems."""

from collections.abc import Sequence

import click

import scoring
from scoring.base.errors import ScoringError
from scoring.cli import completion
from scoring.cli.loading import print_loaded
from scoring.cli.options import example, in_workspace
from scoring.cli.output import say
from scoring.workspace.paths import Workspace
lazy from scoring.loading.pulling import PullOutcome
lazy from scoring.operations.delivering import DeliveryOutcome


def print_pulls(outcomes: Sequence[PullOutcome], is_dry_run: bool = False) -> list[str]:
    """The failures' messages, after printing the rest."""
    for outcome in outcomes:
        if outcome.loaded:
            print_loaded(outcome.loaded, is_dry_run)
        elif outcome.status == "unchanged":
            say(f"pull {outcome.name}: nothing is new.")
    return [outcome.message for outcome in outcomes if outcome.status == "failed"]


def print_deliveries(outcomes: Sequence[DeliveryOutcome]) -> list[str]:
    """The failures' messages, after printing the rest."""
    for outcome in outcomes:
        if outcome.status != "failed":
            say(f"delivery {outcome.name}: {outcome.message}.")
    return [outcome.message for outcome in outcomes if outcome.status == "failed"]


def finish_deliveries(outcomes: Sequence[DeliveryOutcome], advice: str) -> None:
    if failures := print_deliveries(outcomes):
        raise ScoringError("\n".join([*failures, advice]))


@click.command(epilog=example("pull", "pull tickets --dry-run"))
@click.argument("names", metavar="[NAME]...", nargs=-1, shell_complete=completion.pulls)
@click.option("--dry-run", is_flag=True, help="Show what was understood, and store nothing.")
@in_workspace
def pull(workspace: Workspace, names: tuple[str, ...], dry_run: bool) -> None:
    """Load what is new from the databases in scoring.toml."""
    if failures := print_pulls(scoring.pull(workspace, names, dry_run=dry_run), dry_run):
        raise ScoringError("\n".join(failures))


@click.command(epilog=example("deliver", "deliver crm --again"))
@click.argument("names", metavar="[NAME]...", nargs=-1, shell_complete=completion.deliveries)
@click.option("--again", is_flag=True, help="Also send what was delivered already.")
@in_workspace
def deliver(workspace: Workspace, names: tuple[str, ...], again: bool) -> None:
    """Send the latest results to the tables and files in scoring.toml."""
    finish_deliveries(
        scoring.deliver(workspace, names, again=again), "The scores are kept, and the next night tries again."
    )
