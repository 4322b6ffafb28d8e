"""Removing a person's rows from the files kept in the inbox."""

import csv
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from scoring.base.errors import ScoringError
from scoring.ingest import headers
from scoring.ingest.options import LoadOptions
from scoring.ingest.readers import files, text, workbook
from scoring.ingest.sheet import Reading
from scoring.loading.loading import vocabulary
from scoring.sources.roles import Role
from scoring.sources.source import Source
from scoring.store import erased
from scoring.store.files import free_name, move_into_place
from scoring.store.loads import Loads
from scoring.store.warehouse import Warehouse

Rows = Iterable[Sequence[str]]


def scrub_file(warehouse: Warehouse, file: Path, source: Source, ids: Sequence[str]) -> list[Path]:
    """The files that stand for this one, once it is rewritten without these people if it has them.

    A CSV file stays one, in UTF-8. Any other format becomes a CSV file for each table in it.
    """
    loads, role = Loads.current(warehouse), source.person_role or ""
    mapped = {load.mapping["roles"].get(role) or "" for load in loads.of(source.name)}
    with tempfile.TemporaryDirectory(dir=warehouse.workspace.scratch) as name:
        folder, has_changed, is_plain = Path(name), False, False
        cleaned: list[Path] = []
        reading = Reading(warehouse, folder, LoadOptions(), vocabulary(source, loads, mapped))
        for _, member in files.unpacked(file, folder):
            for separator, rows in _tables(member, reading):
                is_plain = member == file and bool(separator)
                cleaned.append(folder / f"cleaned{len(cleaned)}")
                with cleaned[-1].open("w", encoding="utf-8", newline="") as stream:
                    scrubber = _Scrubber(source.roles[role] if any(mapped) or not mapped else None, mapped, ids)
                    csv.writer(stream, delimiter=separator or ",", lineterminator="\n").writerows(scrubber.others(rows))
                has_changed |= scrubber.has_changed
        if not has_changed:
            return [file]
        targets = []
        for each in cleaned:
            targets.append(file if is_plain else free_name(file.parent, f"{file.name}.csv"))
            move_into_place(each, targets[-1])
    if not is_plain:
        file.unlink()
    return targets


def _tables(file: Path, reading: Reading) -> Iterator[tuple[str, Rows]]:
    """Each table's rows as written, with its separator if it is CSV."""
    if files.format_of(file) == "workbook":
        book = workbook.open_workbook(file)
        yield from (("", (cells for _, cells in workbook.sheet_rows(book, sheet))) for sheet in book.sheet_names)
        return
    if files.format_of(file) == "text":
        utf8, _ = text.as_utf8(file, None, reading.folder)
        if not text.looks_like_json(utf8):
            with utf8.open(encoding="utf-8", newline="") as stream:
                head = stream.read(65536)
                separator = max(
                    ",;\t|", key=lambda mark: (sum(mark in line for line in head.splitlines()), head.count(mark))
                )
                stream.seek(0)
                yield separator, csv.reader(stream, delimiter=separator)
            return
    sheet = files.read_file(file, reading)
    broken = [[content] for content in reading.database.column(f"select content from {sheet.aside}")]
    batches = reading.database.batches(f"select * exclude (line) from {sheet.cells}", 10_000)
    rows = ([cell or "" for cell in row.values()] for batch in batches for row in batch.to_pylist())
    yield "", chain([sheet.header], rows, broken)


class _Scrubber:
    def __init__(self, role: Role | None, mapped: set[str], ids: Sequence[str]) -> None:
        self._role, self._mapped = role, mapped
        self._ids = {spelling for id_ in ids for spelling in (id_, f"{id_}.0")}
        distinctive = erased.distinctive(ids)
        self._mention = re.compile(erased.mention_pattern(distinctive)) if distinctive else None
        self.has_changed = False

    def _id_position(self, header: Sequence[str]) -> int | None:
        named = [found for name in sorted(self._mapped) if name and (found := headers.find(name, header))]
        named += self._role.matches(header) if self._role else []
        return header.index(named[0]) if named else None

    def others(self, rows: Rows) -> Iterator[Sequence[str]]:
        """The rows of other people. The id column is the one that a header names, or that a load with none used."""
        numbered = [int(match[1]) - 1 for name in self._mapped if (match := re.fullmatch(r"column_(\d+)", name))]
        named, position = None, numbered[0] if len(numbered) == 1 else None
        for number, row in enumerate(rows):
            if named is None and number < 50 and (named := self._id_position(row)) is not None:
                position = named
            cells = [cell.strip(' \t\0"') for cell in row]
            is_mentioned = bool(self._mention and self._mention.search("\t".join(row)))
            if position is not None and position < len(row):
                is_theirs = cells[position] in self._ids or bool(self._mention and self._mention.search(row[position]))
            else:
                # Rows about no one, such as products, stay. With no id column, a distinctive id marks the row.
                is_theirs = bool(self._role) and is_mentioned
                if self._role and not is_theirs and self._ids.intersection(cells):
                    raise ScoringError("It is not clear which column names a person.")
            self.has_changed |= is_theirs or is_mentioned
            if not is_theirs:
                yield [self._without_mentions(cell) for cell in row] if is_mentioned else row

    def _without_mentions(self, cell: str) -> str:
        # Twice, since two mentions in a row share the boundary between them.
        for _ in range(2):
            cell = self._mention.sub(r"\1erased\2", cell) if self._mention else cell
        return cell
