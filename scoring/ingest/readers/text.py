"""Bytes into UTF-8 text."""

import codecs
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

lazy import chardet

from scoring.base.errors import ScoringError, adding

_CHUNK_BYTES = 2**18
_SAMPLE_BYTES = 100_000
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp932", "cp1252")
_LIKELY_ENCODINGS = {"Chinese": "gbk", "Japanese": "cp932", "Cyrillic": "cp1251", "Western European": "cp1252"}
_NOT_ASCII = re.compile(rb"[\x80-\xff]+")
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]")
# In cp1252: accented letters alone, or symbols such as ¼ and ¶ amid a word.
_FOREIGN_WORD = re.compile(
    rb"""[\x80-\xff]{4,} | (?<![A-Za-z\x80-\xff]) (?:[\xa1-\xff]{2,}|[\x81-\x9f][A-Za-z]) (?![A-Za-z\x80-\xff])
    | (?<=[A-Za-z]) [\xb0-\xbf][\xa1-\xff] | [\xa4-\xa6\xb1\xb3\xb6\xb9\xbc-\xbe] (?=[a-z_])""",
    re.VERBOSE,
)


def _chunks(file: Path) -> Iterator[bytes]:
    with file.open("rb") as stream:
        yield from iter(partial(stream.read, _CHUNK_BYTES), b"")


def _sample(file: Path) -> bytes:
    """Bytes to guess the encoding from: the first lines, then lines that are not ASCII, however late they come."""
    with file.open("rb") as stream:
        sample = stream.read(4096) + stream.readline(4096)
        while len(sample) < _SAMPLE_BYTES and b"\0" not in sample and (chunk := stream.read(_CHUNK_BYTES)):
            rest = stream.readline(4096)
            if not (chunk.isascii() and rest.isascii()):
                sample += b"".join(line for line in (chunk + rest).splitlines(keepends=True) if not line.isascii())
    return sample


def _guessed(file: Path, remembered: str | None) -> str:
    """The file's encoding: Unicode if it is that, else the one named for earlier files, else the likeliest."""
    sample = _sample(file)
    guess = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]
    if guess and guess.lower().startswith(("ascii", "utf")):
        return guess
    as_unicode = sample.decode(errors="replace")
    if len(_BEYOND_ASCII.findall(as_unicode)) > 3 * as_unicode.count("\ufffd") > 0:
        raise ScoringError(
            "It is UTF-8 text with some damaged or foreign bytes. Export it again, or name its --encoding."
        )
    if remembered:
        return remembered
    if not guess:
        raise ScoringError("It is not text, nor a workbook, a Parquet file or an archive of those.")
    # Any bytes pass for cp1252, but Western words are not made wholly of accented letters.
    if (
        codecs.lookup(guess).name == "cp1252"
        and len(_FOREIGN_WORD.findall(sample)) > len(_NOT_ASCII.findall(sample)) / 2
    ):
        raise ScoringError(
            "Its encoding is unclear. Name it once with --encoding, such as gbk, cp932 or cp1251.",
            *(adding(f"If it is {language}", "--encoding", name) for language, name in _LIKELY_ENCODINGS.items()),
        )
    return guess


def as_utf8(file: Path, encoding: str | None, folder: Path, remembered: str | None = None) -> tuple[Path, str]:
    """The file as UTF-8 with no byte-order mark, and the encoding that it had."""
    encoding = encoding or _guessed(file, remembered)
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
