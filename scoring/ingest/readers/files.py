"""Reading a file of any supported format, told by its contents and not its name."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scoring.base.errors import ScoringError, is_interruption, is_out_of_room
from scoring.ingest.readers import text
from scoring.ingest.readers.archives import ZIP, Part, starts_with
from scoring.ingest.readers.delimited import read_delimited
from scoring.ingest.readers.json_records import read_json
from scoring.ingest.readers.parquet import read_parquet
from scoring.ingest.readers.workbook import read_workbook
from scoring.ingest.sheet import Reading, Sheet

_XLS, _PARQUET = b"\xd0\xcf\x11\xe0", b"PAR1"


def format_of(file: Path) -> str:
    """'parquet', 'workbook' or 'text', for a file that is not an archive."""
    return "parquet" if starts_with(file, _PARQUET) else "workbook" if starts_with(file, ZIP, _XLS) else "text"


@contextmanager
def blaming_the_file() -> Iterator[None]:
    """Refuse a file for whatever a library raises on reading it. Damage shows as errors of every sort."""
    try:
        yield
    except PermissionError as error:
        raise ScoringError(f"{error.filename or 'It'} may not be read. Check its permissions.") from None
    except BaseException as error:
        # A panic in the workbook reader is no Exception.
        is_failure = isinstance(error, Exception) or type(error).__name__ == "PanicException"
        if not is_failure or isinstance(error, ScoringError) or is_interruption(error) or is_out_of_room(error):
            raise
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise ScoringError(f"It is damaged or unfinished ({cause}). Export it again.") from error


def as_text(file: Path, reading: Reading) -> tuple[Path, str]:
    """The file as UTF-8, and the encoding that it had."""
    named = [facts["encoding"] for facts in reading.earlier if "encoding" in facts]
    return text.as_utf8(file, reading.options.encoding, reading.folder, named[-1] if named else None)


def read_part(part: Part, reading: Reading) -> Sheet:
    match format_of(part.file):
        case "parquet":
            sheet = read_parquet(part.file, reading)
        case "workbook":
            sheet = read_workbook(part.file, reading)
        case _:
            utf8, encoding = as_text(part.file, reading)
            sheet = (read_json if text.looks_like_json(utf8) else read_delimited)(utf8, encoding, reading)
            sheet.facts |= {"encoding": encoding} if reading.options.encoding and not encoding.startswith("utf") else {}
    sheet.add_constants(part.columns)
    return sheet
