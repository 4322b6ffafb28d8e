"""A file or folder as sheets, read as the source's earlier loads were."""

import hashlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scoring.base.errors import ScoringError
from scoring.ingest import headers
from scoring.ingest.options import LoadOptions
from scoring.ingest.readers import archives, files
from scoring.ingest.sheet import Reading, Sheet
from scoring.sources.source import Source
from scoring.store.loads import Loads
from scoring.store.warehouse import Warehouse


def reading_of(warehouse: Warehouse, source: Source, folder: Path, options: LoadOptions) -> Reading:
    """What the readers need for a file of this source, with what its earlier loads have settled."""
    loads = Loads.current(warehouse)
    known = _vocabulary(source, loads, options.columns.values())
    return Reading(warehouse, folder, options, known, [load.mapping for load in loads.active(source.name)])


def _vocabulary(source: Source, loads: Loads, given: Iterable[str] = ()) -> headers.Vocabulary:
    """The column names by which a header of this source is told from the rows around it."""
    usual = (name for role in source.roles.values() for name in role.usual_names.split())
    earlier = (name for load in loads.active(source.name) for name in load.column_names)
    return headers.Vocabulary([*usual, *earlier, *given], counts_years=source.may_have_years_as_columns)


def sheets(path: Path, reading: Reading) -> Iterator[tuple[str, str, Sheet]]:
    """Each table of a file or folder: its name, a hash of its content, and its cells."""
    has_rows, last = False, None
    with files.blaming_the_file():
        for part in archives.unpacked(path, reading.folder):
            # Spark writes a part for each task, also one that had no rows.
            if not part.file.stat().st_size:
                continue
            with part.file.open("rb") as stream, ThreadPoolExecutor(1) as pool:
                hashing = pool.submit(hashlib.file_digest, stream, "sha256")
                sheet, digest = files.read_part(part, reading), hashing.result()
            digest.update(f"{sheet.facts.get('sheet', '')}{part.columns or ''}".encode())
            last = part.name, digest.hexdigest(), sheet
            if not sheet.is_empty:
                has_rows = True
                yield last
    if not last:
        raise ScoringError("It is empty.")
    if not has_rows:
        yield last
