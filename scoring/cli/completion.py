"""Shell completion: the script for each shell, and the names that a workspace offers."""

from collections.abc import Callable, Iterable

import click
from click.shell_completion import CompletionItem, get_completion_class

from scoring.workspace.job_files import job_files, unvalidated
from scoring.workspace.paths import Workspace, default_folder

Completer = Callable[[click.Context, click.Parameter, str], list[CompletionItem]]
_EXAMPLE = '\b\nExample, for ~/.bashrc:\n  eval "$(scoring completion bash)"'


def _from_workspace(names: Callable[[Workspace], Iterable[str]]) -> Completer:
    def complete(context: click.Context, parameter: click.Parameter, start: str) -> list[CompletionItem]:
        folder = context.params.get("workspace_folder") or context.find_root().params.get("workspace")
        found = names(Workspace(folder or default_folder()))
        return [CompletionItem(name) for name in sorted(found) if name.startswith(start)]

    return complete


def _kinds_of_load(workspace: Workspace) -> list[str]:
    # Each source has a folder in the inbox, which is far quicker to list than the catalog is to import.
    return ["table", *{folder.name for folder in workspace.inbox.glob("*/")} - {"loaded", "refused"}]


def _tables_of(step: str) -> Completer:
    return _from_workspace(lambda workspace: unvalidated(workspace.settings_file).get(step, ()))


def _paths(type_: str) -> Completer:
    return lambda context, parameter, start: [CompletionItem(start, type=type_)]


jobs, kinds_of_load = _from_workspace(job_files), _from_workspace(_kinds_of_load)
pulls, deliveries = _tables_of("pull"), _tables_of("deliver")
files, folders = _paths("file"), _paths("dir")


@click.command(epilog=_EXAMPLE)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that makes the Tab key complete commands, options, jobs and files."""
    script = get_completion_class(shell)
    assert script
    print(script(context.find_root().command, {}, "scoring", "_SCORING_COMPLETE").source())
