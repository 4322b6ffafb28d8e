"""Finding the user's own files, such as exports, that still hold an erased person."""

import mmap
import re
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from scoring.base.errors import ScoringError
from scoring.base.sqltext import is_in, literal
from scoring.ingest import headers
from scoring.ingest.options import LoadOptions
from scoring.ingest.readers import archives, files
from scoring.ingest.sheet import Reading
from scoring.store import erased
from scoring.store.warehouse import Warehouse

_TABLES = (".csv", ".tsv", ".xlsx", ".xls", ".parquet", ".json", ".jsonl", ".gz", ".zip")


def files_with(warehouse: Warehouse, people: Mapping[str, Sequence[str]]) -> list[Path]:
    """The files in the workspace, and those that `export` wrote anywhere, that hold one of the people."""
    workspace = warehouse.workspace
    rebuilt = (
        workspace.warehouse_file,
        workspace.results_file,
        workspace.history_folder,
        workspace.migration_backups,
        workspace.state_folder,
    )
    archived = (workspace.inbox / "loaded", workspace.inbox / "refused")
    ids, found = erased.distinctive(id_ for own in people.values() for id_ in own), []
    for file in {*workspace.path.rglob("*"), *workspace.exports()}:
        with suppress(OSError):
            if file.is_file() and file.stat().st_size and not any(map(file.is_relative_to, rebuilt)):
                # The archived tables have just been read.
                is_table = any(suffix.lower() in _TABLES for suffix in file.suffixes) and not any(
                    map(file.is_relative_to, archived)
                )
                if _has_bytes(file, ids) or (is_table and _has_row(warehouse, file, people, ids)):
                    found.append(file)
    return found


def _has_bytes(file: Path, ids: Sequence[str]) -> bool:
    pattern = re.compile(
        b"|".join(rb"(?<![0-9A-Za-z])(?<![a-z][.])" + re.escape(id_.encode()) + rb"(?![0-9A-Za-z])" for id_ in ids)
    )
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return any(content.find(id_.encode()) >= 0 for id_ in ids) and bool(pattern.search(content))


def _has_row(warehouse: Warehouse, file: Path, people: Mapping[str, Sequence[str]], distinctive: Sequence[str]) -> bool:
    """Whether a table has one of the people, which packing or a short id hides from a search of its bytes."""
    with tempfile.TemporaryDirectory(dir=warehouse.workspace.scratch) as folder:
        reading = Reading(warehouse, Path(folder), LoadOptions(), headers.Vocabulary(people))
        try:
            with files.blaming_the_file():
                for part in archives.unpacked(file, reading.folder):
                    sheet = files.read_part(part, reading)
                    tests = [
                        is_in(f"ltrim({sheet.cell(column)}, chr(39))", ids)
                        for space, ids in people.items()
                        if (column := headers.find(space, sheet.header))
                    ]
                    if distinctive:
                        tests.append(
                            f"regexp_matches({sheet.row_text}, {literal(erased.mention_pattern(distinctive))})"
                        )
                    if tests and warehouse.count(f"{sheet.cells} where {' or '.join(tests)}"):
                        return True
        except ScoringError:
            # What cannot be read, and is not plain text, may hold anyone.
            return file.suffix.lower() not in (".csv", ".tsv", ".json", ".jsonl")
    return False
