"""Bytes into UTF-8 text."""

import codecs
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import chardet

from scoring.base.errors import ScoringError

_CHUNK_BYTES = 2**20
_SAMPLE_BYTES = 100_000
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp932", "cp1252")


def _chunks(file: Path) -> Iterator[bytes]:
    with file.open("rb") as stream:
        yield from iter(partial(stream.read, _CHUNK_BYTES), b"")


def _sample(file: Path) -> bytes:
    """Bytes to guess the encoding from: the first lines, then lines that are not ASCII, however late they come."""
    with file.open("rb") as stream:
        sample = stream.read(4096) + stream.readline(4096)
        while len(sample) < _SAMPLE_BYTES and b"\0" not in sample and (chunk := stream.read(_CHUNK_BYTES)):
            chunk += stream.readline(4096)
            if not chunk.isascii():
                sample += b"".join(line for line in chunk.splitlines(keepends=True) if not line.isascii())
    return sample


def as_utf8(file: Path, encoding: str | None, folder: Path) -> tuple[Path, str]:
    """The file as UTF-8 with no byte-order mark, and the encoding that it had."""
    encoding = encoding or chardet.detect(_sample(file), include_encodings=_ENCODINGS)["encoding"]
    if not encoding:
        raise ScoringError("It is not text, nor a workbook, a Parquet file or an archive of those.")
    try:
        "".encode(encoding)
    except LookupError:
        raise ScoringError(f"'{encoding}' is not an encoding. Try utf-8, utf-16, gbk, cp932 or cp1252.") from None
    encoding = codecs.lookup(encoding).name
    texts = codecs.iterdecode(_chunks(file), encoding)
    try:
        first = next(texts, "")
        if encoding in ("ascii", "utf-8") and not first.startswith("\ufeff"):
            for _ in texts:
                pass
            return file, encoding
        copy = folder / "utf8.txt"
        with copy.open("w", encoding="utf-8", newline="") as stream:
            stream.write(first.removeprefix("\ufeff"))
            stream.writelines(texts)
    except UnicodeError:
        raise ScoringError(f"It is not valid {encoding} text. Name its encoding with --encoding.") from None
    return copy, encoding


def looks_like_json(file: Path) -> bool:
    with file.open("rb") as stream:
        return bool(re.match(rb'(\s*(#|//|```).*\n)*\s*(\[\s*[{\[\]]|\{\s*["}])', stream.read(4096)))
