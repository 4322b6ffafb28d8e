"""The files that wait in the inbox."""

from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path

from scoring.base.files import is_file
from scoring.workspace.paths import Workspace

_UNFINISHED = (".part", ".tmp", ".partial", ".filepart", ".crdownload")
_LITTER = ("thumbs.db", "desktop.ini", "_success")
_ARCHIVES = ("loaded", "refused")


def waiting_files(workspace: Workspace) -> list[Path]:
    """The files in the inbox's folders, but for hidden and unfinished ones and those already dealt with."""
    return [
        file
        for file in sorted(workspace.inbox.glob("[!.]*/*"))
        if is_file(file)
        and file.parent.name not in _ARCHIVES
        and not file.name.startswith((".", "~$"))
        and file.name.lower() not in _LITTER
        and file.suffix.lower() not in _UNFINISHED
    ]


def misplaced_files(workspace: Workspace, sources: Collection[str]) -> list[str]:
    """A message for each folder that no night will load: one named after no source, or one inside a source's."""
    folders = sorted({file.parent.name for file in waiting_files(workspace) if file.parent.name.lower() not in sources})
    nested = [
        f"inbox/{folder.parent.name}/{folder.name} is a folder, which no night loads. Drop its files, or a zip of it."
        for folder in sorted(workspace.inbox.glob("[!.]*/[!._]*"))
        if folder.parent.name.lower() in sources and folder.is_dir() and folder.suffix.lower() not in _UNFINISHED
    ]
    return nested + [
        f"The files in inbox/{folder} are not loaded, since there is no such table. "
        + "".join(f"Did you mean inbox/{near}? " for near in get_close_matches(folder, list(sources), n=1))
        + "A table is made by `scoring load table FILE --name NAME`."
        for folder in folders
    ]
