"""Removing people from every table and file of a workspace."""

import csv
import mmap
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from scoring.errors import ScoringError, counted
from scoring.ingest.screening import ID_COLUMNS
from scoring.operations.erasing_files import scrub_file
from scoring.sqltext import is_in, literal, name
from scoring.store import erased, publishing, session
from scoring.store.compaction import compact
from scoring.store.tables import SCORE_TABLES
from scoring.store.warehouse import Warehouse
from scoring.workspace import Workspace

# The id column of each table that has people in it.
_TABLES = {
    "customer_id": ("raw.customers", "raw.outcomes", "results.churn_scores"),
    "user_id": ("raw.events", "raw.repeated_events", "results.purchase_scores"),
}
# Text that can quote an id: messages, and the levels that a model knows for a column such as 'referred by'.
_PROSE = {
    "audit.runs": ("error",),
    "audit.checks": ("seen", "accepted_because"),
    "audit.actions": ("detail",),
    "audit.loads": ("file_name",),
    "raw.set_aside": ("reason",),
    "results.churn_scores": ("reasons", "main_reason"),
}
People = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Erasure:
    # Rows removed, by table.
    rows: dict[str, int]
    files_rewritten: list[Path]
    # Files in the workspace that may still hold an id, and backups outside it.
    files_left: list[Path]
    backups: list[Path]


def erase(
    workspace: Workspace, customers: Sequence[str] = (), users: Sequence[str] = (), *, dry_run: bool = False
) -> Erasure:
    """Remove these people, and have later loads skip them. If it is cut short, running it again finishes it."""
    given = {"customer_id": customers, "user_id": users}
    people = {
        column: [unicodedata.normalize("NFC", id_.strip()) for id_ in ids] for column, ids in given.items() if ids
    }
    if not people or not all(id_ for ids in people.values() for id_ in ids):
        raise ScoringError("Name whom to erase, with --customer ID or --user ID.")
    with session.locked(workspace, "erase"):
        with Warehouse(workspace, read_only=dry_run) as warehouse:
            rows = {
                table: count
                for column, ids in people.items()
                for table in _TABLES[column]
                if (count := warehouse.count(f"{table} where {is_in(column, ids)}"))
            }
            backups = [
                Path(path)
                for path in warehouse.column(
                    "select distinct subject from audit.actions where action = 'backup' order by 1"
                )
            ]
            backups = [path for path in backups if path != workspace.path]
            if dry_run:
                return Erasure(rows, [], [], backups)
            rewritten, unreadable = _scrub_inbox(warehouse, people)
        for old_warehouse in workspace.migration_backups.glob("*.duckdb"):
            compact(workspace, old_warehouse, lambda old: _remove(old, people))
        compact(workspace, workspace.warehouse_file, lambda current: _remove_and_record(current, people, rows))
        with Warehouse(workspace) as warehouse:
            publishing.publish(warehouse, rewrite_history=True)
        left = sorted({*unreadable, *_files_with(workspace, _distinctive(people))})
    return Erasure(rows, rewritten, left, backups)


def _distinctive(people: People) -> list[str]:
    return erased.distinctive(id_ for ids in people.values() for id_ in ids)


def _scrub_inbox(warehouse: Warehouse, people: People) -> tuple[list[Path], list[Path]]:
    inbox, rewritten, unreadable = warehouse.workspace.inbox, [], []
    for kind, column in ID_COLUMNS.items():
        files = [file for folder in ("loaded", "refused") for file in sorted((inbox / folder / kind).glob("*"))]
        for file in files if column in people else ():
            try:
                before = file.stat().st_ino
                if scrub_file(warehouse, file, kind, people[column]) != [file] or file.stat().st_ino != before:
                    rewritten.append(file)
            except (ScoringError, csv.Error):
                unreadable.append(file)
    return rewritten, unreadable


def _remove_and_record(warehouse: Warehouse, people: People, rows: Mapping[str, int]) -> None:
    # A history file's name has this count, so even after a kill the next publish writes these runs' files anew.
    for table, column in (("churn_scores", "customer_id"), ("purchase_scores", "user_id")):
        warehouse.execute(f"""
            update audit.runs set erased_count = erased_count + gone.count
            from (select run_id, count(*) as count from results.{table} where {is_in(column, people.get(column, ()))}
            group by 1) as gone
            where gone.run_id = runs.run_id""")
    _remove(warehouse, people)
    for column, ids in people.items():
        erased.remember(warehouse, column, ids)
    who = " and ".join(counted(len(ids), column.removesuffix("_id")) for column, ids in people.items())
    warehouse.record("erase", who, f"{counted(sum(rows.values()), 'row')} removed")


def _remove(warehouse: Warehouse, people: People) -> None:
    for column, ids in people.items():
        for table in _TABLES[column]:
            warehouse.execute(f"delete from {table} where {is_in(column, ids)}")
        kinds = [kind for kind, own in ID_COLUMNS.items() if own == column]
        warehouse.execute(
            "delete from raw.set_aside where regexp_matches(content, ?) and load_id in (select load_id "
            f"from audit.loads where {is_in('kind', kinds)})",
            [erased.mention_pattern(ids)],
        )
    if ids := _distinctive(people):
        _blank_mentions(warehouse, ids)


def _blank_mentions(warehouse: Warehouse, ids: Sequence[str]) -> None:
    """Where an id stands in someone else's row, or in a message, that row stays and the id goes."""
    pattern = literal(erased.mention_pattern(ids))
    present = warehouse.column("select table_schema || '.' || table_name from information_schema.tables")
    columns = {table: list(names) for table, names in _PROSE.items() if table in present}
    for table in ("raw.customers", "raw.events", "raw.repeated_events"):
        types = list(warehouse.types(table).items())
        own = types[[column for column, _ in types].index("load_id") + 1 :]
        columns[table] = [column for column, type_ in own if type_ == "VARCHAR"]

    def without(text: str) -> str:
        return rf"regexp_replace({text}, {pattern}, '\1erased\2', 'g')"

    for table, names in columns.items():
        for column in map(name, names):
            warehouse.execute(
                f"update {table} set {column} = {without(column)} where regexp_matches({column}, {pattern})"
            )
    for table in SCORE_TABLES.values():
        warehouse.execute(
            f"update results.{table} set kept = [{without('text')} for text in kept] "
            f"where regexp_matches(kept::varchar, {pattern})"
        )
    for number, id_ in enumerate(ids):
        level, stand_in = f'"{id_.lower()}"', f'"erased {number} {warehouse.count("audit.runs")}"'
        warehouse.execute(
            "update audit.models set artifact = replace(artifact, $1, $2) where kind = 'churn' "
            "and contains(artifact ->> 'inputs', $1)",
            [level, stand_in],
        )


def _files_with(workspace: Workspace, ids: Sequence[str]) -> list[Path]:
    """The user's own files in the workspace, such as exports and unloaded inbox files, that hold an id."""
    pattern = re.compile(b"|".join(rb"(?<![0-9A-Za-z])" + re.escape(id_.encode()) + rb"(?![0-9A-Za-z])" for id_ in ids))
    rebuilt = (
        workspace.warehouse_file,
        workspace.results_file,
        workspace.history_folder,
        workspace.migration_backups,
        workspace.state_folder,
    )
    found = []
    for file in workspace.path.rglob("*") if ids else ():
        if file.is_file() and file.stat().st_size and not any(map(file.is_relative_to, rebuilt)):
            with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
                found += (
                    [file] if any(content.find(id_.encode()) >= 0 for id_ in ids) and pattern.search(content) else []
                )
    return found
