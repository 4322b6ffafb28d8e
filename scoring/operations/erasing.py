"""Removing people from every table and file of a workspace."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from scoring.base.arguments import Names, as_names
from scoring.base.errors import ScoringError, counted
from scoring.base.sqltext import is_in, qualified
from scoring.engine import kinds
from scoring.operations.delivering import DeliveryOutcome, deliver_after_erasure
from scoring.operations.erasing_exports import files_with
from scoring.operations.erasing_files import scrub_file
from scoring.operations.erasing_mentions import blank_mentions, drop_quoted_rows, forget_levels, own_texts
from scoring.publishing import building, session
from scoring.sources import catalog
from scoring.sources.source import Source
from scoring.store import erased
from scoring.store.compaction import compact
from scoring.store.erased import CUSTOMER, USER
from scoring.store.loads import Loads
from scoring.store.warehouse import Warehouse
from scoring.workspace.paths import Workspace

People = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Erasure:
    # Rows removed, by table.
    rows: dict[str, int]
    files_rewritten: list[Path]
    # Files in the workspace that may still hold an id, and backups outside it.
    files_left: list[Path]
    backups: list[Path]
    # Tables that have one of the ids as a customer where a user was named, or the other way round.
    namesakes: list[str] = field(default_factory=list)
    # Each target that was filled again without them, or could not be.
    deliveries: list[DeliveryOutcome] = field(default_factory=list)


def erase(workspace: Workspace, customers: Names = (), users: Names = (), *, dry_run: bool = False) -> Erasure:
    """What was removed of these people, whom later loads skip. If it is cut short, running it again finishes it."""
    given = {CUSTOMER: as_names(customers), USER: as_names(users)}
    people: People = {
        column: [unicodedata.normalize("NFC", id_.strip()) for id_ in ids] for column, ids in given.items() if ids
    }
    if not people or not all(id_ for ids in people.values() for id_ in ids):
        raise ScoringError("Name whom to erase, with --customer ID or --user ID.")
    with session.locked(workspace, "erase"):
        with Warehouse(workspace, read_only=dry_run) as warehouse:
            if _has_one_space(warehouse):
                people = dict.fromkeys(given, _ids_in(list(people), people))
            people = _with_other_spellings(warehouse, people)
            rows, namesakes = _count(warehouse, people)
            backups = [
                Path(path)
                for path in warehouse.column(
                    "select distinct subject from audit.actions where action = 'backup' order by 1"
                )
            ]
            backups = [path for path in backups if path != workspace.path]
            if dry_run:
                return Erasure(rows, [], [], backups, namesakes)
            rewritten, unreadable = _scrub_inbox(warehouse, people)
        for old_warehouse in workspace.migration_backups.glob("*.duckdb"):
            compact(workspace, old_warehouse, lambda old: _remove(old, people))
        compact(workspace, workspace.warehouse_file, lambda current: _remove_and_record(current, people, rows))
        with Warehouse(workspace) as warehouse:
            building.publish(warehouse, rewrite_history=True)
            deliveries = deliver_after_erasure(warehouse)
            session.publish_if_needed(warehouse)
            left = sorted({*unreadable, *files_with(warehouse, people)})
    return Erasure(rows, rewritten, left, backups, namesakes, deliveries)


def _has_one_space(warehouse: Warehouse) -> bool:
    """Whether customers and users are the same people: a job has joined them, or orders are all that name customers."""
    loads = Loads.current(warehouse)
    sources = catalog.sources(loads)
    of_customers = [each.name for each in catalog.built_in().values() if each.person_column == CUSTOMER]
    of_users = [each.name for each in sources.values() if USER in each.id_spaces(loads)]
    scored = {kind.name: kind.scores.person_column for kind in kinds.installed()}
    return bool(loads.of("orders") and not any(map(loads.of, of_customers))) or any(
        source in {CUSTOMER: of_users, USER: of_customers}.get(scored.get(kind) or "", ())
        for kind, source in warehouse.rows(
            "select distinct kind, unnest(sources::varchar[]) from audit.runs where status = 'succeeded'"
        )
    )


def _distinctive(people: People) -> list[str]:
    return erased.distinctive(id_ for ids in people.values() for id_ in ids)


def _ids_in(spaces: Sequence[str], people: People) -> list[str]:
    return [id_ for space in spaces for id_ in people.get(space, ())]


def _sources_of_people(warehouse: Warehouse, people: People) -> list[tuple[Source, list[str]]]:
    """Each source that has people, with the ids to erase from it."""
    loads = Loads.current(warehouse)
    sources = catalog.sources(loads).values()
    return [(source, _ids_in(source.id_spaces(loads), people)) for source in sources if source.person_column]


def _tables_of_people(warehouse: Warehouse, people: People) -> list[tuple[str, str, list[str]]]:
    """Each table that has people, with the column that names them and the ids to erase from it."""
    present = warehouse.tables_in("raw")
    raw = [
        (table, str(source.person_column), ids)
        for source, ids in _sources_of_people(warehouse, people)
        for table in source.tables
        if table in present and source.stored_with == source.name
    ]
    # Results are found by their columns, so that those of a kind since uninstalled are reached too.
    results = [
        (table, space, list(people.get(space, ())))
        for table in warehouse.tables_in("results")
        for space in (CUSTOMER, USER)
        if space in warehouse.types(qualified(table))
    ]
    return raw + results


def _with_other_spellings(warehouse: Warehouse, people: People) -> People:
    """The people with every spelling that the tables have of an email address, whose case does not matter."""
    found = {space: set(ids) for space, ids in people.items()}
    for space, ids in people.items():
        emails = [id_.lower() for id_ in ids if "@" in id_]
        for table, column, own in _tables_of_people(warehouse, {space: emails}) if emails else ():
            is_same = is_in(f"lower({column})", own)
            found[space].update(warehouse.column(f"select distinct {column} from {qualified(table)} where {is_same}"))
    return {space: sorted(ids) for space, ids in found.items()}


def _count(warehouse: Warehouse, people: People) -> tuple[dict[str, int], list[str]]:
    """The rows to remove by table, and the raw tables that keep one of the ids as someone of the other sort."""
    rows, namesakes, everyone = {}, [], _ids_in(list(people), people)
    for table, column, ids in _tables_of_people(warehouse, people):
        if count := warehouse.count(f"{qualified(table)} where {is_in(column, ids)}"):
            rows[table] = count
        others = [id_ for id_ in everyone if id_ not in ids]
        if table.startswith("raw.") and warehouse.count(f"{qualified(table)} where {is_in(column, others)}"):
            namesakes.append(table)
    return rows, namesakes


def _scrub_inbox(warehouse: Warehouse, people: People) -> tuple[list[Path], list[Path]]:
    """The archived files that were rewritten, and those that could not be read."""
    inbox, rewritten, unreadable = warehouse.workspace.inbox, [], []
    for source, ids in _sources_of_people(warehouse, people):
        files = [file for folder in ("loaded", "refused") for file in sorted((inbox / folder / source.name).glob("*"))]
        for file in files if ids else ():
            try:
                rewritten += [file] if scrub_file(warehouse, file, source, ids) else []
            except ScoringError, OSError:
                unreadable.append(file)
    return rewritten, unreadable


def _remove_and_record(warehouse: Warehouse, people: People, rows: Mapping[str, int]) -> None:
    # A history file's name has this count, so even after a kill the next publish writes these runs' files anew.
    for table, column, ids in _tables_of_people(warehouse, people):
        if table.startswith("results.") and "kept" in warehouse.types(qualified(table)):
            warehouse.execute(f"""
                update audit.runs set erased_count = erased_count + gone.count
                from (select run_id, count(*) as count from {qualified(table)} where {is_in(column, ids)} group by
                    1) as gone
                where gone.run_id = runs.run_id""")
    _remove(warehouse, people)
    for space in people:
        erased.remember(warehouse, space, people[space])
    who = " and ".join(counted(len(ids), column.removesuffix("_id")) for column, ids in people.items())
    warehouse.record("erase", who, f"{counted(sum(rows.values()), 'row')} removed")


def _remove(warehouse: Warehouse, people: People) -> None:
    drop_quoted_rows(warehouse)
    for table, column, ids in _tables_of_people(warehouse, people):
        if ids and table.startswith("raw."):
            forget_levels(warehouse, own_texts(warehouse, table, column, ids))
        warehouse.execute(f"delete from {qualified(table)} where {is_in(column, ids)}")
    for source, ids in _sources_of_people(warehouse, people):
        if ids:
            warehouse.execute(
                "delete from raw.set_aside where regexp_matches(content, ?) "
                "and load_id in (select load_id from audit.loads where kind = ?)",
                [erased.field_pattern(ids), source.name],
            )
    if ids := _distinctive(people):
        blank_mentions(warehouse, ids)
