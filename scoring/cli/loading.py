"""Commands that make a workspace and put data in it."""

import shlex
from typing import TYPE_CHECKING, Any

import click

import scoring
from scoring.base.errors import counted, listed
from scoring.cli.options import ID, day, example, in_workspace, pairs, repeated_pairs
from scoring.cli.output import print_table, say
from scoring.workspace.paths import Workspace

if TYPE_CHECKING:
    from scoring.loading.recording import Loaded


@click.command(epilog=example("init ws --timezone Asia/Shanghai"))
@click.argument("folder", metavar="DIR")
@click.option("--timezone", metavar="ZONE", help="The zone in which days start. Default: this machine's.")
def init(folder: str, timezone: str | None) -> None:
    """Make a workspace."""
    workspace = scoring.init(folder, timezone)
    say(
        f"Made the workspace {workspace.path}, in {workspace.settings.timezone}. "
        f"Next: scoring -w {shlex.quote(folder)} load subscriptions FILE"
    )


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
@click.argument("kind")
@click.argument("files", metavar="FILE...", nargs=-1)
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


def print_loaded(loaded: "Loaded", is_dry_run: bool = False) -> None:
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
@click.argument("folder", metavar="[DIR]", default="scoring-demo")
def demo(folder: str) -> None:
    """Make a workspace of synthetic data, run every job and show the results."""
    result = scoring.demo(folder)
    for table in result.tables:
        print_table(table)
    say("\nAll of this data is synthetic. Try next:")
    for line in result.suggestions:
        say(f"  scoring -w {shlex.quote(folder)} {line}")
