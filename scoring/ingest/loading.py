"""Loading files or a query, whole or not at all."""

import hashlib
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from scoring import calendar
from scoring.errors import ScoringError, listed, unknown
from scoring.ingest import feedback, headers, own_columns, screening, storing
from scoring.ingest.draft import Coverage, Draft, Shape
from scoring.ingest.kinds import customers, events, mortality, outcomes
from scoring.ingest.options import LoadOptions
from scoring.ingest.readers import databases, files
from scoring.ingest.sheet import Reading, Sheet
from scoring.progress import working
from scoring.store import session, tables
from scoring.store.loads import Load, Loads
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
        own, mentioned = screening.without_erased(draft, own_columns.read_all(draft, shape))
        counts = screening.screen(draft, shape)
        counts.erased_ids.extend(mentioned)
        coverage = covered(draft)
        roles = {role: column for role, column in draft.roles.items() if role in headers.roles_of(self._kind)}
        types = {column.stored_name: column.type for column in own}
        mapping = {
            "read_as": sheet.description,
            "roles": roles,
            "columns": types,
            **draft.values.conventions,
            **draft.learnt,
        }
        if same := self._same_load(draft, file_hash, shape, coverage, mapping):
            return Loaded(name, same.load_id, is_new=False, erased_ids=counts.erased_ids)

        repeated = storing.store(draft, shape, own, coverage)
        warehouse.add(
            tables.loads,
            kind=self._kind,
            file_name=name,
            file_hash=file_hash,
            given_date=shape.given_date,
            header_hash=draft.header_hash,
            mapping=mapping,
            row_count=counts.accepted,
            rejected_count=counts.bad,
            skipped_count=sum(counts.skipped.values()),
            repeated_count=repeated,
            data_from=coverage.first,
            data_through=coverage.last,
            dates=[str(day) for day in coverage.dates],
            label_means=coverage.label_means,
            is_replacement=self._options.replace and self._is_first_to_replace(coverage),
            loaded_at=calendar.now(),
            loaded_by=user_name(),
        )
        notes = [*draft.notes, *feedback.changes(draft, types), *feedback.tally(draft, counts, repeated)]
        preview = (
            warehouse.table(f"{screening.typed_rows(shape, own)} order by line limit 5")
            if self._options.dry_run
            else None
        )
        used_roles = {role: column for role, column in draft.roles.items() if column}
        return Loaded(
            name, load_id, True, counts.accepted, counts.bad, used_roles, types, notes, preview, counts.erased_ids
        )

    def _is_first_to_replace(self, coverage: Coverage) -> bool:
        """Several files given at once for one date replace it together."""
        dates = set(coverage.dates or calendar.days(coverage.first, coverage.last))
        is_first = not dates <= self._replaced_dates
        if is_first and dates & self._replaced_dates:
            raise ScoringError("With --replace, files given together must cover the same dates or separate ones.")
        self._replaced_dates |= dates
        return is_first

    def _same_load(
        self, draft: Draft, file_hash: str, shape: Shape, coverage: Coverage, mapping: dict[str, object]
    ) -> Load | None:
        peers = draft.loads.touching(self._kind, coverage.first, coverage.last)
        same = [load for load in peers if (load.file_hash, load.given_date) == (file_hash, shape.given_date)]
        if not same:
            return None
        # A column's type also follows other loads, so it counts only where it was asked for.
        parts = mapping.keys() - (set() if self._options.text_columns else {"columns"})
        differs = any(same[-1].mapping.get(part) != mapping[part] for part in parts)
        stands_alone = same[-1] is peers[-1] and (len(peers) == 1 or same[-1].is_replacement)
        if self._options.replace and (differs or not stands_alone):
            return None
        is_asked = replace(self._options, date=None, sheet=None, replace=False, dry_run=False) != LoadOptions()
        if differs and is_asked:
            raise ScoringError(
                f"It is already load {same[-1].load_id}, where it was read differently. "
                f"Run `scoring unload {same[-1].load_id}`, then load it again."
            )
        return same[-1]
