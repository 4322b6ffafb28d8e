"""Opening a file of any supported format, told by its contents and not its name."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from scoring.base.errors import ScoringError
from scoring.ingest import limits
from scoring.ingest.readers import text
from scoring.ingest.readers.delimited import read_delimited
from scoring.ingest.readers.structured import read_json, read_parquet
from scoring.ingest.readers.workbook import is_workbook, read_workbook
from scoring.ingest.sheet import Reading, Sheet

_GZIP, _ZIP, _XLS, _PARQUET = b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
_DAMAGED = (zipfile.BadZipFile, gzip.BadGzipFile, EOFError, zlib.error, NotImplementedError)


def _starts_with(file: Path, *marks: bytes) -> bool:
    with file.open("rb") as stream:
        return stream.read(4).startswith(marks)


def format_of(file: Path) -> str:
    """'parquet', 'workbook' or 'text', for a file that is not an archive."""
    return "parquet" if _starts_with(file, _PARQUET) else "workbook" if _starts_with(file, _ZIP, _XLS) else "text"


def unpacked(file: Path, folder: Path) -> Iterator[tuple[str, Path]]:
    """A name for messages and a path, for the file itself or for each table that it packs."""
    most = max(limits.UNPACKED_FLOOR_BYTES, limits.UNPACKED_RATIO * file.stat().st_size)
    try:
        if _starts_with(file, _GZIP):
            with gzip.open(file) as stream:
                yield file.name, _copy(stream, folder / "unpacked", most)
        elif _starts_with(file, _ZIP):
            with zipfile.ZipFile(file) as archive:
                if is_workbook(archive):
                    yield file.name, file
                    return
                members = _tables_in(archive, most)
                for member in members:
                    with archive.open(member) as packed:
                        name = file.name if len(members) == 1 else f"{file.name}/{member.filename}"
                        yield name, _copy(packed, folder / "unpacked", most)
        else:
            yield file.name, file
    except _DAMAGED as error:
        raise ScoringError(f"It is a damaged or unfinished archive ({error}). Export it again.") from None


def _too_large(most: int) -> ScoringError:
    return ScoringError(
        f"It unpacks to over {most // 2**20:,} MB, the limit for an archive of its size. Unpack it first."
    )


def _tables_in(archive: zipfile.ZipFile, most: int) -> list[zipfile.ZipInfo]:
    def is_table(member: zipfile.ZipInfo) -> bool:
        path = PurePosixPath(member.filename.lower())
        is_aside = path.name.startswith((".", "readme", "license", "licence")) or "__macosx" in path.parts
        return not (member.is_dir() or is_aside or path.suffix in (".md", ".pdf", ".html", ".doc", ".docx"))

    members = sorted(filter(is_table, archive.infolist()), key=lambda member: member.filename)
    if not 0 < len(members) <= limits.ARCHIVE_FILES:
        raise ScoringError(f"It holds {len(members):,} data files; an archive may hold 1 to {limits.ARCHIVE_FILES:,}.")
    if any(member.flag_bits & 1 for member in members):
        raise ScoringError("It has a password. Unpack it first.")
    if sum(member.file_size for member in members) > most:
        raise _too_large(most)
    return members


def _copy(stream: IO[bytes] | gzip.GzipFile, target: Path, most: int) -> Path:
    with target.open("wb") as copy:
        while chunk := stream.read(2**20):
            copy.write(chunk)
            if copy.tell() > most:
                raise _too_large(most)
    return target


def read_file(file: Path, reading: Reading) -> Sheet:
    match format_of(file):
        case "parquet":
            return read_parquet(file, reading)
        case "workbook":
            try:
                return read_workbook(file, reading)
            except _DAMAGED as error:
                raise ScoringError(f"It is a damaged workbook ({error}). Save it again.") from None
    utf8, encoding = text.as_utf8(file, reading.options.encoding, reading.folder)
    return (read_json if text.looks_like_json(utf8) else read_delimited)(utf8, encoding, reading)
