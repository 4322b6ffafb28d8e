"""Removing a person's rows from a file kept in the inbox. It is read as a load reads it, and keeps its form."""

import csv
import gzip
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from scoring.base.errors import ScoringError
from scoring.base.sqltext import is_in, literal
from scoring.ingest import headers
from scoring.ingest.options import LoadOptions
from scoring.ingest.readers import archives, files, json_records, text, workbook
from scoring.ingest.sheet import BAD_ROW, Reading, Sheet
from scoring.loading.reading import reading_of
from scoring.sources.customer_ids import loose
from scoring.sources.source import Source
from scoring.store import erased
from scoring.store.files import free_name, move_into_place
from scoring.store.loads import Load, Loads
from scoring.store.warehouse import Warehouse

# A cleaned table: what to add to its file's name if its format has changed, and where it lies.
Cleaned = list[tuple[str, Path]]


def scrub_file(warehouse: Warehouse, file: Path, source: Source, ids: Sequence[str]) -> bool:
    """Whether the file had any of these people, and was rewritten without them. If this raises, it is untouched."""
    loads, before = Loads.current(warehouse).of(source.name), file.stat()
    # The load of this very file comes first, and then the newest.
    loads = sorted(loads, key=lambda load: (load.file_name.partition("/")[0] != file.name, -load.load_id))
    with (
        tempfile.TemporaryDirectory(dir=warehouse.workspace.scratch) as folder,
        # Beside the file, since the inbox may be on another mount.
        tempfile.TemporaryDirectory(prefix=".erase-", dir=file.parent) as beside,
        files.blaming_the_file(),
    ):
        reading = reading_of(warehouse, source, Path(folder), LoadOptions())
        scrubber = _Scrubber(replace(reading, earlier=[load.mapping for load in loads[::-1]]), source, loads, ids)
        cleaned = scrubber.zipped(file) if archives.is_archive(file) else scrubber.single(file)
        built = [(suffix, Path(shutil.move(path, beside))) for suffix, path in cleaned]
        for suffix, path in built:
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
            move_into_place(path, free_name(file.parent, file.name + suffix) if suffix else file, like=file)
        if built and built[0][0]:
            file.unlink()
    return bool(built)


def _row_starts(sheet: Sheet) -> str:
    """A query for the `line` of every row, sound or set aside."""
    return f"(select line from {sheet.cells} union select line from {sheet.aside})"


@dataclass
class _Scrubber:
    """Each method returns the cleaned tables that stand for a file, or none if it holds nobody to erase."""

    reading: Reading
    source: Source
    loads: Sequence[Load]
    ids: Sequence[str]

    def __post_init__(self) -> None:
        distinctive = erased.distinctive(self.ids)
        self._mention = erased.mention_pattern(distinctive) if distinctive else None

    def _new_file(self) -> Path:
        descriptor, name = tempfile.mkstemp(dir=self.reading.folder)
        os.close(descriptor)
        return Path(name)

    def zipped(self, file: Path) -> Cleaned:
        target, has_changed = self._new_file(), False
        with zipfile.ZipFile(file) as archive, zipfile.ZipFile(target, "w") as copy:
            archives.checked_tables(archive, file)
            for member in archive.infolist():
                if self._is_their_folder(member.filename):
                    has_changed = True
                    continue
                with archive.open(member) as packed, (unpacked := self.reading.folder / "member").open("wb") as stream:
                    shutil.copyfileobj(packed, stream)
                cleaned = self.single(unpacked) if self._may_have_them(member.filename, unpacked) else []
                has_changed |= bool(cleaned)
                for suffix, path in cleaned or [("", unpacked)]:
                    info = zipfile.ZipInfo(member.filename + suffix, member.date_time)
                    info.compress_type, info.external_attr = member.compress_type, member.external_attr
                    info.file_size = path.stat().st_size
                    with path.open("rb") as content, copy.open(info, "w") as written:
                        shutil.copyfileobj(content, written)
        return [("", target)] if has_changed else []

    def _is_their_folder(self, member: str) -> bool:
        """Whether the member lies in a folder such as `user_id=7/`."""
        columns = archives.folder_columns(member)
        named = [load.mapping["roles"].get(self.source.person_role) for load in self.loads]
        usual = self.source.roles[self.source.person_role or ""].matches(list(columns))
        return any(value in self.ids for column, value in columns.items() if column in (*named, *usual))

    def _may_have_them(self, member: str, unpacked: Path) -> bool:
        if archives.is_table(member):
            return True
        return bool(self._mention and re.search(self._mention.encode(), unpacked.read_bytes()))

    def single(self, file: Path) -> Cleaned:
        (part,) = archives.unpacked(file, self.reading.folder)
        if not part.file.stat().st_size:
            return []
        clean = {"parquet": self._parquet, "workbook": self._workbook, "text": self._text}[files.format_of(part.file)]
        cleaned = clean(part)
        if part.file == file or not cleaned or cleaned[0][0]:
            return cleaned
        with cleaned[0][1].open("rb") as content, gzip.open(target := self._new_file(), "wb") as packed:
            shutil.copyfileobj(content, packed)
        return [("", target)]

    def _text(self, part: archives.Part) -> Cleaned:
        sheet = files.read_part(part, self.reading)
        lines = self._their_lines(sheet)
        if lines is None:
            return []
        utf8, encoding = files.as_text(part.file, self.reading)
        if text.looks_like_json(utf8) and not json_records.is_json_lines(utf8):
            return [(".csv", self._as_csv([(0, sheet.header), *sheet.text_rows()], lines))]
        database, target = self.reading.database, self._new_file()
        starts = _row_starts(sheet)
        expected = database.count(starts) - len(lines)
        # A row with line breaks in a value runs up to the next row.
        ends = dict(
            database.rows(
                f"select line, lead(line, 1, 1 << 30) over (order by line) from {starts} qualify {is_in('line', lines)}"
            )
        )
        with (
            utf8.open(encoding="utf-8", newline="") as content,
            target.open("w", encoding=encoding, newline="") as stream,
        ):
            end = 0
            for number, line in enumerate(content, 1):
                end = ends.get(number, end)
                if number >= end:
                    stream.write(self._without_mentions(line))
        if expected:
            after = files.read_part(
                archives.Part(part.name, target), replace(self.reading, options=LoadOptions(encoding=encoding))
            )
            if database.count(_row_starts(after)) != expected or self._their_lines(after):
                raise ScoringError("Its rows do not line up with its lines.")
        return [("", target)]

    def _parquet(self, part: archives.Part) -> Cleaned:
        lines = self._their_lines(files.read_part(part, self.reading))
        if lines is None:
            return []
        target, first = self._new_file(), 1
        with pq.ParquetFile(part.file) as parquet:
            has_instants = any(column.physical_type == "INT96" for column in parquet.schema)
            with pq.ParquetWriter(target, parquet.schema_arrow, use_deprecated_int96_timestamps=has_instants) as writer:
                for batch in parquet.iter_batches():
                    kept = batch.filter([line not in lines for line in range(first, first + len(batch))])
                    writer.write_batch(pa.record_batch(list(map(self._column, kept.columns)), kept.schema))
                    first += len(batch)
        return [("", target)]

    def _column(self, values: pa.Array) -> pa.Array:
        if self._mention and (pa.types.is_string(values.type) or pa.types.is_large_string(values.type)):
            return erased.blanked(values, lambda texts, word: pc.replace_substring_regex(texts, self._mention, word))
        return values

    def _workbook(self, part: archives.Part) -> Cleaned:
        book = workbook.open_workbook(part.file)
        lines = {
            name: self._their_lines(files.read_part(part, replace(self.reading, options=LoadOptions(sheet=name))))
            for name in book.sheet_names
            if any(any(cells) for _, cells in workbook.sheet_rows(book, name))
        }
        if all(own is None for own in lines.values()):
            return []
        return [
            (
                f".{number}.csv" if len(lines) > 1 else ".csv",
                self._as_csv(list(workbook.unmerged_rows(book, name)), own or set()),
            )
            for number, (name, own) in enumerate(lines.items(), 1)
        ]

    def _as_csv(self, rows: Sequence[tuple[int, Sequence[str | None]]], without: set[int]) -> Path:
        with (target := self._new_file()).open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream, lineterminator="\n").writerows(
                [self._without_mentions(cell or "") for cell in cells] for line, cells in rows if line not in without
            )
        return target

    def _without_mentions(self, written: str) -> str:
        mention = self._mention
        return erased.blanked(written, lambda each, word: re.sub(mention, word, each)) if mention else written

    def _their_lines(self, sheet: Sheet) -> set[int] | None:
        """The lines of these people's rows; None if the sheet does not so much as mention them."""
        database, column = sheet.database, self._id_column(sheet)
        spellings = [spelling for id_ in self.ids for spelling in (id_, f"{id_}.0")]
        is_mentioned = f"regexp_matches({sheet.row_text}, {literal(self._mention)})" if self._mention else "false"
        if column:
            is_theirs = self._is_their_id(sheet.cell(column))
            is_theirs += f" or regexp_matches({sheet.cell(column)}, {literal(self._mention)})" if self._mention else ""
        elif self.loads and not any(load.mapping["roles"].get(self.source.person_role) for load in self.loads):
            # Rows about no one, such as products, stay.
            is_theirs = "false"
        else:
            # With no id column, only a distinctive id marks a row.
            is_theirs, has_id = is_mentioned, " or ".join(is_in(sheet.cell(name), spellings) for name in sheet.header)
            if database.count(f"{sheet.cells} where ({has_id}) and not {is_mentioned}"):
                raise ScoringError("It is not clear which column names a person.")
        lines = database.column(
            f"select line from {sheet.cells} where {is_theirs} union select line from {sheet.aside} "
            f"where treatment = '{BAD_ROW}' and regexp_matches(content, {literal(erased.field_pattern(spellings))})"
        )
        is_named = self._mention and (
            database.count(f"{sheet.cells} where {is_mentioned}")
            or database.count(f"{sheet.aside} where regexp_matches(content, {literal(self._mention)})")
        )
        return set(lines) if lines or is_named else None

    def _is_their_id(self, cell: str) -> str:
        """SQL for whether a cell is one of the ids, also as a load would mend it, unless that is someone else's id."""
        written = rf"regexp_replace({cell}, '^(\d+)\.0+$', '\1')"
        is_exact = f"{is_in(cell, self.ids)} or {is_in(written, self.ids)}"
        if not self.source.mends_ids or "raw.customers" not in self.reading.database.tables_in("raw"):
            return is_exact
        theirs = f"select {loose('id')} from (select unnest({literal(list(self.ids))}) as id)"
        return (
            f"{is_exact} or ({loose(written)} in ({theirs}) and {written} not in (select customer_id from "
            f"raw.customers))"
        )

    def _id_column(self, sheet: Sheet) -> str | None:
        """The column that named the person when this file, or one like it, was loaded; else one with a usual name."""
        role, fingerprint = self.source.person_role or "", headers.fingerprint(sheet.header)
        alike = [load for load in self.loads if load.header_hash == fingerprint]
        # Names such as `column_2` mean the same only in files of one width.
        for load in [*alike, *(self.loads if sheet.has_header else ())]:
            if found := headers.find(load.mapping["roles"].get(role) or "", sheet.header):
                return found
        return next(iter(self.source.roles[role].matches(sheet.header)), None)
