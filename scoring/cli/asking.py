"""Commands that ask about the results."""

import sys
from dataclasses import asdict
from datetime import date

import click

import scoring
from scoring.base.errors import counted
from scoring.base.progress import working
from scoring.base.table import Table
from scoring.cli import completion
from scoring.cli.options import ID, as_of, example, in_workspace, output_format
from scoring.cli.output import print_table, print_tables, say, to_json
from scoring.workspace.paths import Workspace
lazy from scoring.audit.comparison import Differences
lazy from scoring.audit.query import checked
lazy from scoring.cli.streaming import print_result


@click.command(
    epilog=example(
        'query "from churn_scores where label" --format csv', 'query --as-of 2025-01-31 "from features.churn limit 5"'
    )
)
@click.argument("sql")
@output_format("csv", "json")
@click.option("--warehouse", is_flag=True, help="Query the warehouse: raw.*, results.* and audit.*.")
@as_of("Query the warehouse, with known.* and features.<job> as of this day.")
@in_workspace
def query(workspace: Workspace, sql: str, format_: str, warehouse: bool, as_of: date | None) -> None:
    """Run read-only SQL on the published results."""
    with checked(workspace, sql, warehouse=warehouse, as_of=as_of) as database:
        print_result(database, sql, format_)


@click.command(epilog=example("status --format json"))
@output_format("json")
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
@in_workspace
def status(workspace: Workspace, format_: str, as_json: bool) -> None:
    """Show each job's health. Exits 1 if one is failing, stale or not published, or a pull or delivery failed."""
    found = scoring.status(workspace)
    if as_json or format_ == "json":
        print(to_json({"is_healthy": found.is_healthy, **asdict(found)}, indent=2))
        sys.exit(not found.is_healthy)
    rows = [
        {
            "job": job.job,
            "state": job.state,
            "scored_through": job.scored_through,
            "data_through": job.data_through,
            "last_run": job.last_run and "{run_id} ({status})".format(**job.last_run),
            "live_model": job.live_model and "{model_id} ({state}, cutoff {cutoff})".format(**job.live_model),
        }
        for job in found.jobs
    ]
    if rows:
        print_table(Table.of(rows))
    elif found.is_published:
        say("No job has any data yet.")
    if found.sources:
        sources = (asdict(source) | {"read_by": ", ".join(source.read_by)} for source in found.sources)
        say()
        print_table(Table.of(sources))
    if found.transfers:
        say()
        print_table(
            Table.of({key: value for key, value in asdict(each).items() if key != "error"} for each in found.transfers)
        )
    for alert in [*found.alerts, *(f"{job.job}: {alert}" for job in found.jobs for alert in job.alerts)]:
        say(f"! {alert}")
    if found.writer:
        say(f"{found.writer} is at work; this is the state at the last publish.")
    sys.exit(not found.is_healthy)


@click.command(
    epilog=example(
        "explain churn C00042", "explain purchase USER ITEM --as-of 2025-01-31", "explain mortality 北京市 2026"
    )
)
@click.argument("job", shell_complete=completion.jobs)
@click.argument("key", nargs=-1, required=True)
@as_of("The day of the score. Default: the latest.")
@output_format("json")
@in_workspace
def explain(workspace: Workspace, job: str, key: tuple[str, ...], as_of: date | None, format_: str) -> None:
    """Trace a score to its inputs, model, run and source files."""
    with working("Explaining"):
        tables = scoring.explain(workspace, job, *key, as_of=as_of)
    print_tables(tables, format_)


def _print_differences(found: Differences) -> None:
    say(
        f"{found.added:,} added, {found.gone:,} gone, {found.moved:,} moved, {found.relabelled:,} relabelled and "
        f"{found.otherwise_changed:,} otherwise changed, with {counted(found.compared, 'row')} in both."
    )
    for note in found.notes:
        say(note)
    if found.largest.rows:
        print_table(found.largest)


@click.command(epilog=example("replay 42"))
@click.argument("run_id", type=ID)
@in_workspace
def replay(workspace: Workspace, run_id: int) -> None:
    """Recompute a run from what it used. Exits 1 if the result differs."""
    with working("Replaying"):
        found = scoring.replay(workspace, run_id)
    if found.is_identical:
        say("\n".join(["identical", *found.notes]))
        return
    if found.has_method_changed:
        say("\n".join(["method", *found.notes]))
        sys.exit(1)
    say(f"Run {run_id} differs: old is what was stored, and new is the replay.")
    _print_differences(found)
    sys.exit(1)


@click.command(epilog=example("diff 41 42"))
@click.argument("old_run_id", type=ID)
@click.argument("new_run_id", type=ID)
@in_workspace
def diff(workspace: Workspace, old_run_id: int, new_run_id: int) -> None:
    """Compare two runs, and give the cause."""
    with working("Comparing"):
        found = scoring.diff(workspace, old_run_id, new_run_id)
    _print_differences(found)


@click.command(epilog=example("evaluate churn", "evaluate purchase --sweep"))
@click.argument("job", shell_complete=completion.jobs)
@as_of("Use only what is known by this day. Default: today.")
@click.option("--sweep", is_flag=True, help="For purchases, also try the paper's method with sequences of 7 to 30.")
@output_format("json")
@in_workspace
def evaluate(workspace: Workspace, job: str, as_of: date | None, sweep: bool, format_: str) -> None:
    """Compare the default with the paper's method and baselines, on your data."""
    with working(f"Evaluating {job}"):
        tables = scoring.evaluate(workspace, job, as_of, sweep=sweep)
    print_tables(tables, format_)


@click.command(epilog=example("features churn > sql/features/churn.sql"))
@click.argument("job", shell_complete=completion.jobs)
@as_of("Write it from what is known by this day. Default: today.")
@in_workspace
def features(workspace: Workspace, job: str, as_of: date | None) -> None:
    """Print the feature SQL that is written for a job from your tables, to copy and edit."""
    with working("Reading the tables"):
        sql = scoring.features(workspace, job, as_of)
    print(sql, end="")


@click.command(epilog=example("report --output report.html"))
@click.option(
    "-o", "--output", metavar="FILE", shell_complete=completion.files, help="Default: report.html in the workspace."
)
@in_workspace
def report(workspace: Workspace, output: str | None) -> None:
    """Write one self-contained HTML page about the scores and their health."""
    say(f"Wrote {scoring.report(workspace, output)}")


@click.command(epilog=example('export churn --where "label and not is_holdout" --output campaign.xlsx'))
@click.argument("job", shell_complete=completion.jobs)
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    shell_complete=completion.files,
    required=True,
    help="A .csv, .parquet or .xlsx file.",
)
@click.option("--where", metavar="SQL", help="Only the rows that meet this condition.")
@as_of("The day of the scores. Default: the latest.")
@in_workspace
def export(workspace: Workspace, job: str, output: str, where: str | None, as_of: date | None) -> None:
    """Write a job's scores to a file."""
    with working("Exporting"):
        count = scoring.export(workspace, job, output, where, as_of)
    say(f"Wrote {counted(count, 'row')} to {output}.")
