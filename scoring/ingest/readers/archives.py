"""Gzip files, zip files and folders, as the tables that they hold."""

import gzip
import re
import shutil
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import unquote

from scoring.base.errors import ScoringError
from scoring.base.files import files_under
from scoring.ingest import limits

GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"
_NO_TABLE = re.compile(
    r"\..*|_\w*|~\$.*|(readme|licen[sc]e)(.*\.(txt|rst))?|thumbs\.db|desktop\.ini|.*\.(md|pdf|html|docx?)"
)
_NO_TABLES = re.compile(r"\.\w.*|__macosx|_temporary|_spark_metadata")
_DEFLATE64 = 9


@dataclass(frozen=True)
class Part:
    """One table of a file: its name for messages, and where it lies unpacked."""

    name: str
    file: Path
    # The columns that Spark and Hive write as folders, such as `date=2025-04-30/`.
    columns: dict[str, str | None] = field(default_factory=dict)


def starts_with(file: Path, *marks: bytes) -> bool:
    with file.open("rb") as stream:
        return stream.read(4).startswith(marks)


def is_archive(file: Path) -> bool:
    """Whether the file is a zip file, and no workbook."""
    if not starts_with(file, ZIP):
        return False
    with zipfile.ZipFile(file) as archive:
        return not any(name.startswith("xl/workbook.") or name == "content.xml" for name in archive.namelist())


def is_table(member: str) -> bool:
    """Whether a member of an archive is data, and not what Windows, macOS or Spark put beside it."""
    path = PurePosixPath(member.lower().replace("\\", "/"))
    is_hidden = any(map(_NO_TABLES.fullmatch, path.parts[:-1]))
    return not (member.endswith(("/", "\\")) or is_hidden or _NO_TABLE.fullmatch(path.name))


def unpacked(file: Path, folder: Path) -> Iterator[Part]:
    """The file itself, or each table that it packs. A part's file is overwritten by the next."""
    if file.is_dir():
        files = files_under(file, lambda name: _NO_TABLES.fullmatch(name.lower()))
        members = sorted(str(each.relative_to(file)) for each in files)
        for member in _tables([each for each in members if (file / each).stat().st_size]):
            yield _part(f"{file.name}/{member}", file / member, member, folder, _most_bytes(file / member))
    elif is_archive(file):
        yield from _zipped(file, folder)
    else:
        yield _part(file.name, file, "", folder, _most_bytes(file))


def _zipped(file: Path, folder: Path) -> Iterator[Part]:
    with zipfile.ZipFile(file) as archive:
        members, most = checked_tables(archive, file), _most_bytes(file)
        for member in members:
            with archive.open(member) as packed:
                copy = _copy(packed, folder / "unzipped", most)
            name = file.name if len(members) == 1 else f"{file.name}/{member.filename}"
            yield _part(
                name,
                copy,
                member.filename,
                folder,
                max(most // len(members), limits.UNPACKED_RATIO * member.compress_size),
            )


def checked_tables(archive: zipfile.ZipFile, file: Path) -> list[zipfile.ZipInfo]:
    """The members that are data. An archive that cannot be unpacked, or is past the limits, is refused."""
    sized = {member.filename: member for member in archive.infolist() if member.file_size}
    members, most = [sized[name] for name in _tables(sorted(sized))], _most_bytes(file)
    if any(member.flag_bits & 1 for member in members):
        raise ScoringError("It has a password. Unpack it first.")
    if any(member.compress_type == _DEFLATE64 for member in members):
        raise ScoringError("It is packed with Deflate64, as Windows does for very large files. Unpack it first.")
    if sum(member.file_size for member in members) > most:
        raise _too_large(most)
    return members


def _tables(members: list[str]) -> list[str]:
    if any("_delta_log" in member for member in members):
        raise ScoringError("It is a Delta table, whose files include deleted rows. Export it as plain Parquet.")
    tables = list(filter(is_table, members))
    if not 0 < len(tables) <= limits.ARCHIVE_FILES:
        raise ScoringError(f"It holds {len(tables):,} data files; an archive may hold 1 to {limits.ARCHIVE_FILES:,}.")
    return tables


def folder_columns(member: str) -> dict[str, str | None]:
    pairs = (each.partition("=") for each in re.split(r"[/\\]", member)[:-1] if "=" in each)
    return {unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, _, value in pairs}


def _part(name: str, file: Path, member: str, folder: Path, most: int) -> Part:
    if starts_with(file, GZIP):
        with gzip.open(file) as stream:
            file = _copy(stream, folder / "unpacked", most)
    if str(file) != storable(str(file)):
        # The libraries take only paths that are valid text.
        file = Path(shutil.copy(file, folder / "unpacked"))
    return Part(storable(name), file, folder_columns(member))


def storable(name: str) -> str:
    """A file's name as valid text."""
    return name.encode(errors="replace").decode()


def _most_bytes(file: Path) -> int:
    return max(limits.UNPACKED_FLOOR_BYTES, limits.UNPACKED_RATIO * file.stat().st_size)


def _too_large(most: int) -> ScoringError:
    return ScoringError(
        f"It unpacks to over {most // 2**20:,} MB, the limit for an archive of its size. Unpack it first."
    )


def _copy(stream: IO[bytes] | gzip.GzipFile, target: Path, most: int) -> Path:
    with target.open("wb") as copy:
        while chunk := stream.read(2**20):
            copy.write(chunk)
            if copy.tell() > most:
                raise _too_large(most)
    return target
