"""Loading files or a query, whole or not at all."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from scoring.base import calendar
from scoring.base.errors import ScoringError, listed, running
from scoring.base.files import is_file
from scoring.base.progress import working
from scoring.base.sqltext import name as quoted
from scoring.base.sqltext import select_list
from scoring.connections import addresses, queries
from scoring.ingest.file_dates import FileDate
from scoring.ingest.options import LoadOptions
from scoring.ingest.readers import archives, databases, frames
from scoring.ingest.sheet import Reading, Sheet
from scoring.loading import feedback, screening
from scoring.loading.reading import reading_of, sheets
from scoring.loading.recording import Loaded, record, record_empty
from scoring.loading.refusal import Refusal, Unpaired
from scoring.publishing import session
from scoring.sources import catalog, own_columns
from scoring.sources.own_columns import OwnColumn
from scoring.sources.source import Source, Stored
from scoring.sources.staging import Coverage, HalfATable, Pulled, RowRules, StagedLoad
from scoring.store import tables
from scoring.store.loads import Load, Loads
from scoring.store.loads import own_columns as column_types
from scoring.store.warehouse import Warehouse
from scoring.workspace.paths import Workspace

_FORMAT_OPTIONS = ("columns", "encoding", "sheet", "decimal", "date_order", "year", "text_columns", "dry_run")


def load(workspace: Workspace, kind: str, *paths: str | Path | Any, options: LoadOptions | None = None) -> list[Loaded]:
    """What each file, or pandas, Polars or Arrow table, gave. If any is refused, none is stored.

    `kind` is a source, or "table" with `options.name`.
    """
    with session.writing(workspace, f"load {kind}") as warehouse:
        files = [_as_file(workspace, given, number) for number, given in enumerate(paths)]
        loaded = load_files(warehouse, kind, files, options or LoadOptions())
        catalog.make_inbox(workspace, Loads.current(warehouse))
    return loaded


def _as_file(workspace: Workspace, given: Any, number: int) -> Path:
    if isinstance(given, str | os.PathLike):
        return Path(given).expanduser()
    file = workspace.scratch / f"frame {number}" / "a data frame"
    file.parent.mkdir()
    frames.write_frame(given, file)
    return file


def load_query(workspace: Workspace, kind: str, url: str, query: str, options: LoadOptions | None = None) -> Loaded:
    """What a query on another database gave, once loaded. `url` is a SQLAlchemy address."""
    address, options = addresses.parse_url(url), options or LoadOptions()
    name = addresses.public_name(address)
    with session.writing(workspace, f"load {kind}") as warehouse:
        loader = Loader(warehouse, kind, options, None)
        with warehouse.transaction(commit=not options.dry_run), loader.refusing(name), loader.reading() as reading:
            query = queries.one_select(query)
            with queries.opened(address) as reader:
                sheet = databases.read_query(reader, query, reading)
            loaded = loader.add_query(name, sheet.fingerprints("true")[0], sheet)
        catalog.make_inbox(workspace, Loads.current(warehouse))
    return loaded


def load_files(
    warehouse: Warehouse, kind: str, paths: Sequence[Path], options: LoadOptions, file_date: FileDate | None = None
) -> list[Loaded]:
    loader = Loader(warehouse, kind, options, file_date)
    for path in paths:
        if not (is_file(path) or path.is_dir()):
            cause = "is a pipe; name files" if path.exists() else "does not exist; check the path"
            raise ScoringError(f"{path} {cause}. Nothing was loaded.")
    loaded = []
    with warehouse.transaction(commit=not options.dry_run):
        for path in paths:
            with loader.refusing(archives.storable(path.name)), loader.reading() as reading:
                loaded += [one for each in sheets(path.resolve(), reading) for one in loader.add(*each)]
        loader.refuse_unpaired()
    return loaded


class Loader:
    def __init__(self, warehouse: Warehouse, kind: str, options: LoadOptions, file_date: FileDate | None) -> None:
        loads = Loads.current(warehouse)
        source = catalog.to_load(loads, kind, options.name)
        for option, value in vars(options).items():
            if value and option not in (*_FORMAT_OPTIONS, "name", *source.options):
                takers = [name for name, other in catalog.built_in().items() if option in other.options]
                fix = " Withdraw the bad load with `scoring unload`." if option == "replace" else ""
                raise ScoringError(
                    f"The {'set' if option == 'constants' else option.replace('_', '-')} option is for "
                    f"{listed(takers)}, not {source.name}.{fix}"
                )
        self._warehouse, self._source, self._options, self._file_date = warehouse, source, options, file_date
        self._replaced_dates: set[date] = set()
        self._waiting: list[HalfATable] = []
        self._known_columns = [name for load in loads.of(source.name) for name in load.column_names]

    @contextmanager
    def refusing(self, name: str) -> Iterator[None]:
        try:
            with working(f"Loading {name}"):
                yield
        except ScoringError as error:
            raise Refusal(name, str(error), self._known_columns, *error.remedies) from None

    @contextmanager
    def reading(self) -> Iterator[Reading]:
        with tempfile.TemporaryDirectory(dir=self._warehouse.workspace.scratch) as folder:
            yield reading_of(self._warehouse, self._source, Path(folder), self._options)

    def refuse_unpaired(self) -> None:
        if self._waiting:
            half, *others = self._waiting
            unfit = f" {listed(other.file_name for other in others)} did not fit it." if others else ""
            raise Unpaired(half.file_name, f"{half}{unfit}", self._known_columns)

    def add(self, name: str, file_hash: str, sheet: Sheet) -> list[Loaded]:
        """What the sheet gave, which is nothing yet if it waits for its other half."""
        try:
            return [self._add(name, file_hash, sheet)]
        except HalfATable as half:
            self._waiting.append(half)
            return []

    def add_query(self, name: str, content_hash: str, sheet: Sheet, pulled: Pulled | None = None) -> Loaded:
        try:
            return self._add(name, content_hash, sheet, pulled)
        except HalfATable:
            raise ScoringError("It holds deaths or exposure alone. Select both in one query.") from None

    def _add(self, name: str, file_hash: str, sheet: Sheet, pulled: Pulled | None = None) -> Loaded:
        warehouse, loads = self._warehouse, Loads.current(self._warehouse)
        # An own table is declared by its loads, of which the last file was one.
        source = catalog.sources(loads).get(self._source.name, self._source)
        load_id = warehouse.next_id(tables.loads)
        for table in source.tables:
            warehouse.create_table(table, source.columns)
        lookalikes = [other.name for other in catalog.built_in().values() if other.recognises(sheet.header)]
        staged = StagedLoad(
            warehouse,
            source.name,
            source.roles,
            load_id,
            name,
            file_hash,
            sheet,
            self._options,
            loads,
            self._file_date,
            lookalikes,
            self._waiting,
            pulled,
        )
        staged.facts |= {"pull": pulled.facts} if pulled else {}
        if warehouse.value(f"select line from {sheet.cells} limit 1") is None:
            return record_empty(staged, source)
        staged.notes.append(f"Read as {sheet.description}.")
        rules = source.read(staged)
        name = staged.file_name
        own, mentioned = screening.without_erased(staged, source, own_columns.read_all(staged, source, rules))
        screened = screening.screen(staged, source, rules)
        screened.erased_ids.extend(mentioned)
        coverage = source.coverage(staged, screened.rows)
        if pulled and self._options.replace and not coverage.dates and source.time_column:
            # A whole pull speaks for all the days of its last one, also where their rows have since been deleted.
            spans = [
                load
                for load in loads.active(source.name)
                if load.mapping.get("pull", {}).get("name") == pulled.facts["name"]
            ]
            first, last = (load.data_from for load in spans[-1:]), (load.data_through for load in spans[-1:])
            coverage = replace(coverage, first=min([coverage.first, *first]), last=max([coverage.last, *last]))
        roles = {role: column for role, column in staged.roles.items() if role in source.roles}
        types = {column.stored_name: column.type for column in own}
        mapping = {
            "read_as": sheet.description,
            "roles": roles,
            "columns": types,
            **staged.values.conventions,
            **staged.learnt,
        }
        if same := self._same_load(staged, rules, coverage, mapping):
            return Loaded(name, same.load_id, is_new=False, erased_ids=screened.erased_ids)

        staged.is_replacement = self._options.replace and self._is_first_to_replace(coverage)
        rows = screening.typed_rows(source, rules, own, screened.rows)
        stored = _store(staged, source, rows, own, coverage)
        coverage = replace(coverage, first=min(coverage.first, stored.removes_from or date.max))
        counts = {
            "row_count": screened.accepted,
            "rejected_count": screened.bad,
            "skipped_count": sum(screened.skipped.values()),
            "repeated_count": stored.repeated_count,
        }
        record(staged, coverage, {**mapping, **stored.facts}, given_date=rules.given_date, **counts)
        notes = [
            *staged.notes,
            *feedback.changes(staged, types, "is_joined" in stored.facts),
            *feedback.tally(staged, screened, stored.repeated_count),
        ]
        preview = warehouse.table(f"{rows} order by line limit 5") if self._options.dry_run else None
        used_roles = {role: column for role, column in staged.roles.items() if column}
        return Loaded(
            name, load_id, True, screened.accepted, screened.bad, used_roles, types, notes, preview, screened.erased_ids
        )

    def _is_first_to_replace(self, coverage: Coverage) -> bool:
        """Whether no file before this one covered its dates. Files given at once replace a date together."""
        dates = set(coverage.dates or calendar.days(coverage.first, coverage.last))
        is_first = not dates <= self._replaced_dates
        if is_first and dates & self._replaced_dates:
            raise ScoringError("With --replace, files given together must cover the same dates or separate ones.")
        self._replaced_dates |= dates
        return is_first

    def _same_load(
        self, staged: StagedLoad, rules: RowRules, coverage: Coverage, mapping: dict[str, object]
    ) -> Load | None:
        """The active load that holds the same file, read the same way."""
        span = (date.min, date.max) if coverage.is_timeless else (coverage.first, coverage.last)
        peers = staged.loads.touching(staged.kind, *span)
        same = [load for load in peers if (load.file_hash, load.given_date) == (staged.file_hash, rules.given_date)]
        if not same:
            return None
        # The newest load wins, so a file that another has overridden is loaded again.
        last = same[-1].load_id
        later = (load for load in peers if load.load_id > last)
        if any(load.is_replacement or last in load.mapping.get("overlaps", [last]) for load in later):
            return None
        # A column's type also follows other loads, so it screened only where it was asked for.
        parts = mapping.keys() - (set() if self._options.text_columns else {"columns"})
        differs = any(same[-1].mapping.get(part) != mapping[part] for part in parts)
        stands_alone = same[-1] is peers[-1] and (len(peers) == 1 or same[-1].is_replacement)
        if self._options.replace and (differs or not stands_alone):
            return None
        is_asked = (
            replace(self._options, date=None, sheet=None, replace=False, dry_run=False, name=None) != LoadOptions()
        )
        if differs and is_asked:
            raise ScoringError(
                f"It is already load {same[-1].load_id}, where it was read differently. "
                f"Run `scoring unload {same[-1].load_id}`, then load it again.",
                running("To withdraw it", "unload", same[-1].load_id),
            )
        return same[-1]


def _store(staged: StagedLoad, source: Source, rows: str, own: Sequence[OwnColumn], coverage: Coverage) -> Stored:
    warehouse = staged.warehouse
    values = own_columns.make_room(warehouse, source.tables, own, column_types(staged.loads.of(source.stored_with)))
    columns = {column: quoted(column) for column in warehouse.types(f"({rows})")} | values
    warehouse.execute(f"insert into raw.set_aside select {staged.load_id}, * from {staged.sheet.aside} order by line")
    with warehouse.unordered():
        return source.store(
            staged, f"select {select_list(columns)}, {staged.load_id} as load_id from ({rows})", coverage
        )
