"""The `scoring` command, and the one place where an error becomes a message."""

import atexit
import gc
import os
import signal
import sys

import click

from scoring.base.cells import printable
from scoring.base.errors import describe
from scoring.base.version import VERSION
from scoring.cli import advice, asking, completion, loading, output, running, transfers, upkeep
from scoring.cli.options import example

_EXAMPLE = example(
    "demo",
    "init ws --timezone Asia/Shanghai",
    "-w ws load customers customers.csv",
    "-w ws run",
    '-w ws query "from churn_scores order by probability desc limit 10"',
)


@click.group(epilog=_EXAMPLE, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.option(
    "-w",
    "--workspace",
    metavar="DIR",
    shell_complete=completion.folders,
    help="The workspace. Default: $SCORING_WORKSPACE, else this folder.",
)
@click.version_option(VERSION, prog_name="batch-scoring")
@click.pass_context
def scoring(context: click.Context, workspace: str | None) -> None:
    """Nightly churn, purchase and mortality scores in DuckDB, with a full audit history."""
    context.obj = workspace
    advice.remember_workspace(workspace)


def _add_commands() -> None:
    # In a function, since a global that held one of the modules' lazy imports would carry it out.
    for module in (loading, running, asking, transfers, upkeep, completion):
        for command in vars(module).values():
            if isinstance(command, click.Command):
                scoring.add_command(command)


_add_commands()


def main() -> None:
    # Searching the numerical libraries' objects for garbage, while they load and at exit, would take half a second.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    # Idle BLAS threads would spin, and slow the work beside them.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    output.set_up()
    # Stop on SIGTERM as on Ctrl-C: roll back, publish what was committed, and release the lock.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        scoring.main(prog_name="scoring")
    except Exception as error:
        if os.environ.get("SCORING_DEBUG"):
            raise
        print(f"Error: {printable(describe(error))}", file=sys.stderr)
        print(advice.after_error(error, list(scoring.commands)), file=sys.stderr)
        sys.exit(1)
