"""The arguments that several commands share."""

import sys
from collections.abc import Callable
from datetime import date
from functools import wraps
from typing import Any

import click

from scoring.cli import advice, completion
from scoring.workspace.paths import Workspace


def day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a date such as 2025-01-31.") from None


ID = click.IntRange(0, 2**31 - 1)
Command = Callable[..., None]


def as_of(help_: str) -> Callable[[Command], Command]:
    return click.option("--as-of", type=day, help=help_)


def output_format(*formats: str) -> Callable[[Command], Command]:
    return click.option(
        "--format", "format_", type=click.Choice(["table", *formats]), default="table", help="How to print."
    )


def pairs(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    if wrong := [value for value in values if "=" not in value]:
        raise click.BadParameter(f"{wrong[0]!r} should look like {param.metavar}.")
    return {name.strip(): value.strip() for name, _, value in (value.partition("=") for value in values)}


def repeated_pairs(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, list[str]]:
    """As `pairs`, where a name may have several values."""
    found: dict[str, list[str]] = {}
    for value in values:
        ((name, own),) = pairs(ctx, param, (value,)).items()
        found.setdefault(name, []).append(own)
    return found


def in_workspace(command: Command) -> Command:
    """Pass the workspace first. `-w` is taken before or after the command's name."""

    @click.option("-w", "--workspace", "workspace_folder", hidden=True, shell_complete=completion.folders)
    @wraps(command)
    def with_workspace(workspace_folder: str | None, **arguments: Any) -> None:
        advice.remember_workspace(workspace_folder)
        command(Workspace.open(workspace_folder or click.get_current_context().obj), **arguments)

    return with_workspace


def is_confirmed(question: str) -> bool:
    """Ask on a terminal. Elsewhere nobody can answer, so the answer is no."""
    return sys.stdin.isatty() and click.confirm(question, err=True)


def example(*lines: str) -> str:
    return "\b\nExample:\n" + "\n".join(f"  scoring {line}" for line in lines)
