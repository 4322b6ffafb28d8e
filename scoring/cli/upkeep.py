"""Commands that look after a workspace."""

import click

import scoring
from scoring.base.errors import ScoringError, adding, listed
from scoring.base.progress import working
from scoring.cli import completion
from scoring.cli.options import example, in_workspace, is_confirmed
from scoring.cli.output import print_table, say
from scoring.cli.transfers import finish_deliveries
from scoring.workspace.paths import Workspace


@click.command(epilog=example("publish"))
@in_workspace
def publish(workspace: Workspace) -> None:
    """Rebuild results.duckdb and history/ from the warehouse."""
    scoring.publish(workspace)
    say(f"Published {workspace.results_file}")


@click.command(epilog=example("backup /mnt/backups/scores-2025-01-31"))
@click.argument("folder", metavar="[DIR]", required=False, shell_complete=completion.folders)
@in_workspace
def backup(workspace: Workspace, folder: str | None) -> None:
    """Make a consistent copy, which is itself a workspace. By default it goes beside this one."""
    with working("Backing up"):
        copy = scoring.backup(workspace, folder)
    say(f"Backed up to {copy}")


@click.command(epilog=example("prune", "prune --yes"))
@click.option("--retention-days", type=click.IntRange(0, 36500), help="Default: retention_days in scoring.toml.")
@click.option("--yes", is_flag=True, help="Do it without asking.")
@in_workspace
def prune(workspace: Workspace, retention_days: int | None, yes: bool) -> None:
    """Drop the scores of old days. Audit rows and the latest scores stay."""
    planned = scoring.prune(workspace, retention_days, dry_run=True)
    if not planned.plan.rows:
        say(f"There is no history from before {planned.before} to drop.")
        return
    print_table(planned.plan.titled(f"History from before {planned.before}"))
    if yes or is_confirmed("Drop it?"):
        with working("Pruning"):
            scoring.prune(workspace, retention_days)
        say("Dropped.")
    else:
        say("Nothing was dropped. Add --yes to drop it.")


@click.command(epilog=example("erase --customer C00042 --user 98047837 --yes"))
@click.option("--customer", "customers", metavar="ID", multiple=True, help="A customer to remove.")
@click.option("--user", "users", metavar="ID", multiple=True, help="A user of the event log to remove.")
@click.option("--yes", is_flag=True, help="Do it without asking.")
@in_workspace
def erase(workspace: Workspace, customers: tuple[str, ...], users: tuple[str, ...], yes: bool) -> None:
    """Remove people from every table and file, for good. Later loads skip them."""
    if not customers and not users:
        raise click.UsageError("Give --customer ID or --user ID.")
    if not yes:
        say(f"This would remove {_rows(scoring.erase(workspace, customers, users, dry_run=True).rows)}.")
        if not is_confirmed("Erase for good?"):
            raise ScoringError("Nothing was erased. Add --yes to erase.", adding("To erase for good", "--yes"))
    with working("Erasing"):
        erasure = scoring.erase(workspace, customers, users)
    say(f"Erased {_rows(erasure.rows)}. Later loads skip these ids.")
    for file in erasure.files_rewritten:
        say(f"Rewrote {file} without them.")
    for table in erasure.namesakes:
        say(
            f"Not reached: {table} has such an id too. If it is the same person, give it as both --customer and --user."
        )
    for file in erasure.files_left:
        say(f"Not reached: {file} may still hold them. Edit or delete it.")
    for folder in erasure.backups:
        say(f"Not reached: the backup {folder}. Run the same command with -w on it, or delete it.")
    finish_deliveries(erasure.deliveries, "It still holds them. Mend it, and run `scoring deliver`.")


def _rows(rows: dict[str, int]) -> str:
    return (
        listed(f"{count:,} from {table}" for table, count in rows.items())
        or "no rows, since no table has such an id (check its spelling)"
    )
