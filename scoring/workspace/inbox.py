"""The files that wait in the inbox."""

from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path

from scoring.workspace.paths import Workspace

_UNFINISHED = (".part", ".tmp")
_ARCHIVES = ("loaded", "refused")


def waiting_files(workspace: Workspace) -> list[Path]:
    """The files in the inbox's folders, but for hidden and unfinished ones and those already dealt with."""
    return [
        file
        for file in sorted(workspace.inbox.glob("[!.]*/*"))
        if file.is_file()
        and file.parent.name not in _ARCHIVES
        and not file.name.startswith((".", "~$"))
        and file.suffix.lower() not in _UNFINISHED
    ]


def misplaced_files(workspace: Workspace, sources: Collection[str]) -> list[str]:
    """A message for each folder that has files but is named after no source, so that no night will load them."""
    folders = sorted({file.parent.name for file in waiting_files(workspace) if file.parent.name.lower() not in sources})
    return [
        f"The files in inbox/{folder} are not loaded, since there is no such table. "
        + "".join(f"Did you mean inbox/{near}? " for near in get_close_matches(folder, list(sources), n=1))
        + "A table is made by `scoring load table FILE --name NAME`."
        for folder in folders
    ]
