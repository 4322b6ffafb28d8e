"""Commands that make a workspace and put data in it."""

from datetime import timedelta
from typing import Any

import click

import scoring
from scoring.base.errors import counted, listed
from scoring.cli import advice, completion
from scoring.cli.options import ID, day, example, in_workspace, pairs, repeated_pairs
from scoring.cli.output import print_table, say
from scoring.workspace.paths import Workspace, default_folder
lazy from scoring.loading.recording import Loaded

# How old each source may be for a run of today, under the default settings.
_FRESH_DAYS = {"subscriptions": 45, "customers": 45, "events": 1, "orders": 1, "mortality": 6 * 365}


@click.command(epilog=example("init ws --timezone Asia/Shanghai"))
@click.argument("folder", metavar="DIR", shell_complete=completion.folders)
@click.option("--timezone", metavar="ZONE", help="The zone in which days start. Default: this machine's.")
def init(folder: str, timezone: str | None) -> None:
    """Make a workspace."""
    workspace = scoring.init(folder, timezone)
    say(f"Made the workspace {workspace.path}. Its days start at midnight in {workspace.settings.timezone}.")
    say("Load subscriptions, orders, customers, events or mortality. With no files at hand, start with synthetic ones.")
    advice.remember_workspace(None if workspace.path == default_folder().resolve() else folder)
    advice.say_next("scoring sample subscriptions", advice.command("load", "subscriptions", "subscriptions.csv"))


@click.command(
    epilog=example(
        "load subscriptions stripe.csv",
        "load customers export.xlsx --date 2025-01-31 --col label=Cancelled",
        "load table invoices.csv --name invoices --planned due_on",
        "load events clicks-*.csv.gz",
        "load mortality Deaths_1x1.txt Exposures_1x1.txt",
        'load customers --from-url postgresql://me@db/crm --query "select * from customers"',
    )
)
@click.argument("kind", shell_complete=completion.kinds_of_load)
@click.argument("files", metavar="FILE...", nargs=-1, shell_complete=completion.files)
@click.option("--name", help="With `load table`, the table's name.")
@click.option("--date", type=day, help="The date of the snapshot or export, or the last day that outcomes cover.")
@click.option("--col", "columns", metavar="ROLE=COLUMN", multiple=True, callback=pairs, help="Name a role's column.")
@click.option("--replace", is_flag=True, help="Supersede earlier loads of the same dates.")
@click.option("--dry-run", is_flag=True, help="Show what was understood, and store nothing.")
@click.option("--from-url", metavar="URL", envvar="SCORING_FROM_URL", help="Read from this database instead of files.")
@click.option("--query", metavar="SQL", help="What to read from that database.")
@click.option("--sheet", help="The workbook's sheet.")
@click.option("--encoding", help="The text's encoding, such as gbk.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="Whether the day or the month comes first.")
@click.option("--year", type=click.IntRange(1800, 2199), help="The year of dates that have none.")
@click.option("--text", "text_columns", metavar="COLUMN", multiple=True, help="Keep this column as text.")
@click.option("--planned", metavar="COLUMN", multiple=True, help="This date is known in advance, as a due date is.")
@click.option("--label-means", type=click.Choice(["left", "leaves-next"]), help="How to read a customer file's label.")
@click.option(
    "--churned", "churned_value", metavar="VALUE", multiple=True, help="A value of the label that marks a leaver."
)
@click.option(
    "--behavior",
    "behaviors",
    metavar="VALUE=pv|fav|cart|buy|skip",
    multiple=True,
    callback=pairs,
    help="Map a behaviour.",
)
@click.option("--per", type=click.FloatRange(0, 1e9, min_open=True), help="How many people mortality rates are for.")
@click.option(
    "--only",
    metavar="COLUMN=VALUE",
    multiple=True,
    callback=repeated_pairs,
    help="Read only these rows of a mortality table.",
)
@click.option(
    "--set", "constants", metavar="region|sex=NAME", multiple=True, callback=pairs, help="Whose mortality a file holds."
)
@in_workspace
def load(
    workspace: Workspace, kind: str, files: tuple[str, ...], from_url: str | None, query: str | None, **given: Any
) -> None:
    """Load files, or a query on a database.

    KIND is subscriptions, orders, customers, outcomes, contacts, events or mortality; `table`, to make a table of your
    own with --name; or the name of one that you have made.
    """
    given["churned_value"] = given["churned_value"] or None
    options = scoring.LoadOptions(**given)
    if bool(files) == bool(query) or (query and not from_url):
        raise click.UsageError("Give files, or else both --from-url and --query.")
    if from_url and query:
        results = [scoring.load_query(workspace, kind, from_url, query, options)]
    else:
        results = scoring.load(workspace, kind, *files, options=options)
    for loaded in results:
        print_loaded(loaded, options.dry_run)
    if not options.dry_run and not any(workspace.history_folder.glob("*/*")):
        _advise_first_run(workspace)


def _advise_first_run(workspace: Workspace) -> None:
    status = scoring.status(workspace)
    if not status.jobs:
        say("No job can run on this alone. Load subscriptions, orders, customers, events or mortality too.")
        return advice.say_next(advice.command("load", "--help"))
    today, newest = workspace.today(), {each.source: each.data_through for each in status.sources}
    ends = [newest[source] for source in _FRESH_DAYS if source in newest]
    is_old = ends and all((today - newest[each]).days > days for each, days in _FRESH_DAYS.items() if each in newest)
    return advice.say_next(advice.command("run", *(["--as-of", max(ends) + timedelta(days=1)] if is_old else [])))


def print_loaded(loaded: Loaded, is_dry_run: bool = False) -> None:
    if not loaded.is_new:
        say(f"{loaded.name} is already load {loaded.load_id}. Nothing changed.")
        return
    rows = counted(loaded.row_count, "row")
    say(
        f"{loaded.name} would load {rows}. Nothing was stored."
        if is_dry_run
        else f"Loaded {rows} from {loaded.name} as load {loaded.load_id}."
    )
    say("  Roles: " + (", ".join(f"{role} = {column}" for role, column in loaded.roles.items()) or "none"))
    for type_ in dict.fromkeys(loaded.types.values()):
        columns = [column for column, own in loaded.types.items() if own == type_]
        say(f"  As {type_}: {listed(columns, most=len(columns) if is_dry_run else 8)}")
    for note in loaded.notes:
        say(f"  {note}")
    if loaded.preview:
        print_table(loaded.preview.titled("The first rows"))


@click.command(epilog=example('query "select load_id, file_name from loads"', "unload 7"))
@click.argument("load_id", type=ID)
@in_workspace
def unload(workspace: Workspace, load_id: int) -> None:
    """Withdraw a bad load from future runs."""
    if scoring.unload(workspace, load_id):
        say(f"Withdrew load {load_id}. Scores that used it stay until you run their days with --restate.")
    else:
        say(f"Load {load_id} was already withdrawn.")


@click.command(epilog=example("demo"))
@click.argument("folder", metavar="[DIR]", default="scoring-demo", shell_complete=completion.folders)
def demo(folder: str) -> None:
    """Make a workspace of synthetic data, run every job and show the results."""
    result = scoring.demo(folder)
    for table in result.tables:
        print_table(table)
    say("\nAll of this data is synthetic. Try next:")
    for line in result.suggestions:
        say(f"  {advice.command('-w', folder)} {line}")


@click.command(epilog=example("sample subscriptions", "sample shop data"))
@click.argument("name", type=click.Choice(["subscriptions", "shop", "actuary"]))
@click.argument("folder", metavar="[DIR]", default=".", shell_complete=completion.folders)
def sample(name: str, folder: str) -> None:
    """Write a tutorial's synthetic files, which end today."""
    say(f"Wrote {listed(scoring.sample(name, folder))}. Their data is synthetic.")
