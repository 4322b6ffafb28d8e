"""Loading files or a query, whole or not at all, and withdrawing a load."""

import hashlib
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

import sqlalchemy as sa

from scoring import calendar
from scoring.errors import ScoringError, counted, listed, unknown
from scoring.ingest import headers, own_columns, screening, storing
from scoring.ingest.draft import Coverage, Draft, Shape
from scoring.ingest.kinds import customers, events, mortality, outcomes
from scoring.ingest.options import LoadOptions
from scoring.ingest.own_columns import OwnColumn
from scoring.ingest.readers import databases, files
from scoring.ingest.sheet import Reading, Sheet
from scoring.progress import working
from scoring.store import session, tables
from scoring.store.loads import Load, Loads
from scoring.store.loads import own_columns as column_types
from scoring.store.warehouse import Warehouse, user_name
from scoring.table import Table
from scoring.workspace import SOURCES, Workspace

_SHAPES: dict[str, tuple[Callable[[Draft], Shape], Callable[[Draft], Coverage]]] = {
    "customers": (customers.shape, customers.coverage),
    "outcomes": (outcomes.shape, outcomes.coverage),
    "events": (events.shape, events.coverage),
    "mortality": (mortality.shape, mortality.coverage),
}
_OPTION_KINDS = {
    "date": ("customers", "outcomes"),
    "replace": ("customers", "outcomes", "mortality"),
    "label_means": ("customers",),
    "churned_value": ("customers", "outcomes"),
    "behaviors": ("events",),
    "per": ("mortality",),
}


@dataclass(frozen=True)
class Loaded:
    """What one file or query gave."""

    name: str
    load_id: int
    # False when an active load already holds the same data.
    is_new: bool
    row_count: int = 0
    rejected_count: int = 0
    roles: dict[str, str] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    preview: Table | None = None
    erased_ids: list[str] = field(default_factory=list)


def load(workspace: Workspace, kind: str, *paths: str | Path, options: LoadOptions | None = None) -> list[Loaded]:
    """Load files of one kind. If any is refused, none is stored."""
    with session.writing(workspace, f"load {kind}") as warehouse:
        return load_files(warehouse, kind, [Path(path).expanduser() for path in paths], options or LoadOptions())


def load_query(workspace: Workspace, kind: str, url: str, query: str, options: LoadOptions | None = None) -> Loaded:
    """Load the result of a query on another database, named by a SQLAlchemy address."""
    address, options = databases.parse_url(url), options or LoadOptions()
    name = databases.public_name(address)
    with session.writing(workspace, f"load {kind}") as warehouse:
        loader = _Loader(warehouse, kind, options, workspace.today())
        with warehouse.transaction(commit=not options.dry_run), _refusing(name), loader.reading() as reading:
            sheet = databases.read_database(address, query, reading)
            # A query's rows come in no fixed order.
            content = warehouse.value(f"select sum(md5_number_lower({sheet.row_text})::hugeint) from cells")
            return loader.add(name, hashlib.sha256(f"{sheet.header}{content}".encode()).hexdigest(), sheet)


def load_files(
    warehouse: Warehouse, kind: str, paths: Sequence[Path], options: LoadOptions, default_date: date | None = None
) -> list[Loaded]:
    loader = _Loader(warehouse, kind, options, default_date or warehouse.workspace.today())
    for path in paths:
        if not path.is_file():
            cause = "is a folder or a pipe; name files" if path.exists() else "does not exist; check the path"
            raise ScoringError(f"{path} {cause}. Nothing was loaded.")
    loaded = []
    with warehouse.transaction(commit=not options.dry_run):
        for path in paths:
            with _refusing(path.name), loader.reading() as reading:
                for name, file in files.unpacked(path.resolve(), reading.folder):
                    with file.open("rb") as stream:
                        digest = hashlib.file_digest(stream, "sha256")
                    digest.update((options.sheet or "").encode())
                    # A name that is not valid text could not be stored.
                    readable_name = name.encode(errors="replace").decode()
                    loaded.append(loader.add(readable_name, digest.hexdigest(), files.read_file(file, reading)))
    return loaded


@contextmanager
def _refusing(name: str) -> Iterator[None]:
    try:
        with working(f"Loading {name}"):
            yield
    except ScoringError as error:
        raise ScoringError(f"{name} was refused, and nothing was stored. {error}") from None


class _Loader:
    def __init__(self, warehouse: Warehouse, kind: str, options: LoadOptions, default_date: date) -> None:
        if kind not in SOURCES:
            raise unknown("kind of data", kind, SOURCES)
        for option, kinds in _OPTION_KINDS.items():
            if getattr(options, option) and kind not in kinds:
                fix = " Withdraw the bad load with `scoring unload`." if option == "replace" else ""
                raise ScoringError(f"The {option.replace('_', '-')} option is for {listed(kinds)}, not {kind}.{fix}")
        self._warehouse, self._kind, self._options, self._default_date = warehouse, kind, options, default_date
        self._replaced_dates: set[date] = set()

    @contextmanager
    def reading(self) -> Iterator[Reading]:
        earlier = Loads.current(self._warehouse).active(self._kind)
        names = {name for load in earlier for name in (*load.mapping["roles"].values(), *load.columns)}
        vocabulary = headers.Vocabulary(self._kind, {*names, *self._options.columns.values()})
        with tempfile.TemporaryDirectory(dir=self._warehouse.workspace.scratch) as folder:
            yield Reading(self._warehouse, Path(folder), self._options, vocabulary)

    def add(self, name: str, file_hash: str, sheet: Sheet) -> Loaded:
        warehouse, (shaped, covered) = self._warehouse, _SHAPES[self._kind]
        if warehouse.value("select line from cells limit 1") is None:
            first_bad = warehouse.value("select min(' Line ' || line || ' has ' || reason || '.') from set_aside")
            raise ScoringError(f"It has no rows of data.{first_bad or ''}")
        load_id = warehouse.next_id(tables.loads)
        draft = Draft(
            warehouse, self._kind, load_id, sheet, self._options, Loads.current(warehouse), self._default_date
        )
        draft.notes.append(f"Read as {sheet.description}.")
        shape = shaped(draft)
        own, mentioned = screening.without_erased(draft, _read_own_columns(draft, shape))
        counts = screening.screen(draft, shape)
        counts.erased_ids.extend(mentioned)
        coverage = covered(draft)
        roles = {role: column for role, column in draft.roles.items() if role in headers.roles_of(self._kind)}
        mapping = {"roles": roles, **draft.values.conventions, **draft.learnt}
        if same := self._same_load(draft, file_hash, shape, coverage, mapping):
            return Loaded(name, same.load_id, is_new=False, erased_ids=counts.erased_ids)

        repeated = storing.store(draft, shape, own, coverage)
        types = {column.stored_name: column.type for column in own}
        # Several files given at once for one date replace it together.
        covered_dates = set(
            coverage.dates or calendar.days(coverage.first, coverage.last) if self._options.replace else ()
        )
        is_replacement = bool(covered_dates) and not covered_dates <= self._replaced_dates
        if is_replacement and covered_dates & self._replaced_dates:
            raise ScoringError("With --replace, files given together must cover the same dates or separate ones.")
        self._replaced_dates |= covered_dates
        warehouse.add(
            tables.loads,
            kind=self._kind,
            file_name=name,
            file_hash=file_hash,
            given_date=shape.given_date,
            header_hash=draft.header_hash,
            mapping=mapping | {"columns": types},
            row_count=counts.accepted,
            rejected_count=counts.bad,
            skipped_count=sum(counts.skipped.values()),
            repeated_count=repeated,
            data_from=coverage.first,
            data_through=coverage.last,
            dates=[str(day) for day in coverage.dates],
            label_means=coverage.label_means,
            is_replacement=is_replacement,
            loaded_at=calendar.now(),
            loaded_by=user_name(),
        )
        notes = [*draft.notes, *_changes(draft, types), *_tally(draft, counts, repeated)]
        preview = (
            warehouse.table(f"{screening.typed_rows(shape, own)} order by line limit 5")
            if self._options.dry_run
            else None
        )
        used_roles = {role: column for role, column in draft.roles.items() if column}
        return Loaded(
            name, load_id, True, counts.accepted, counts.bad, used_roles, types, notes, preview, counts.erased_ids
        )

    def _same_load(
        self, draft: Draft, file_hash: str, shape: Shape, coverage: Coverage, mapping: dict[str, object]
    ) -> Load | None:
        peers = draft.loads.touching(self._kind, coverage.first, coverage.last)
        same = [load for load in peers if (load.file_hash, load.given_date) == (file_hash, shape.given_date)]
        if not same:
            return None
        differs = any(same[-1].mapping.get(part) != value for part, value in mapping.items())
        if self._options.replace and (
            differs or (len(peers) > 1 and not (same[-1] is peers[-1] and same[-1].is_replacement))
        ):
            return None
        is_asked = (
            replace(self._options, date=None, encoding=None, sheet=None, replace=False, dry_run=False) != LoadOptions()
        )
        if differs and is_asked:
            raise ScoringError(
                f"It is already load {same[-1].load_id}, where it was read differently. "
                f"Run `scoring unload {same[-1].load_id}`, then load it again."
            )
        return same[-1]


def _read_own_columns(draft: Draft, shape: Shape) -> list[OwnColumn]:
    if not shape.keeps_own_columns:
        return []
    sheet, table = draft.sheet, f"raw.{draft.kind}"
    written = [column for column in sheet.header if column not in draft.roles.values()]
    # A separator at the end of each line makes a column with no name and no values.
    written = [
        column
        for column in written
        if column != f"column_{sheet.header.index(column) + 1}" or draft.values.profile(column).filled
    ]
    as_text = [headers.find(wanted, written) or "" for wanted in draft.options.text_columns]
    if "" in as_text:
        raise unknown("column", draft.options.text_columns[as_text.index("")], written)
    reserved = tables.metadata.tables[table].columns.keys()
    earlier = column_types(draft.loads.active(draft.kind))
    return [
        own_columns.read_column(
            sheet, draft.values, column, stored, "text" if column in as_text else earlier.get(stored, "blank")
        )
        for column, stored in own_columns.stored_names(written, list(draft.warehouse.types(table)), reserved).items()
    ]


def _changes(draft: Draft, types: dict[str, str]) -> Iterator[str]:
    """How the columns differ from those of the last load of this kind."""
    earlier = draft.loads.active(draft.kind)
    if not earlier:
        return
    last, known_types = earlier[-1], column_types(earlier)
    if added := [column for column in types if column not in last.columns]:
        yield f"New since load {last.load_id}: {listed(map(repr, added))}."
    if missing := [column for column in last.columns if column not in types]:
        yield f"Missing since load {last.load_id}, and stored as blank: {listed(map(repr, missing))}."
    for column, type_ in types.items():
        if known_types.get(column, "blank") not in (type_, "blank"):
            yield f"'{column}' was {known_types[column]} and is now {type_}."


def _tally(draft: Draft, counts: screening.Counts, repeated: int) -> Iterator[str]:
    if repeated:
        yield f"{counted(repeated, 'event')} were in an earlier load too, and count once."
    if counts.skipped:
        yield f"Skipped: {listed(f'{count:,} with {reason}' for reason, count in counts.skipped.items())}."
    aside = draft.warehouse.rows(
        "select treatment, count(*), min(line), arg_min(reason, line) from set_aside group by 1 order by 1"
    )
    for treatment, count, line, reason in aside:
        yield f"Set aside as {treatment}: {count:,}, first on line {line:,} ({reason})."
    if aside and not draft.options.dry_run:
        yield f'See them with: scoring query --warehouse "from raw.set_aside where load_id = {draft.load_id}"'


def unload(workspace: Workspace, load_id: int) -> bool:
    """Withdraw a load from future runs; its rows stay for `replay`. False if it was withdrawn already."""
    with session.writing(workspace, "unload") as warehouse:
        every = {load.load_id: load for load in Loads.current(warehouse).every}
        if load_id not in every:
            raise unknown("load", str(load_id), map(str, every))
        if every[load_id].is_withdrawn:
            return False
        with warehouse.transaction():
            warehouse.change(
                sa.update(tables.loads).where(tables.loads.c.load_id == load_id).values(withdrawn_at=calendar.now())
            )
            warehouse.record("unload", f"load {load_id}", every[load_id].file_name)
        return True
