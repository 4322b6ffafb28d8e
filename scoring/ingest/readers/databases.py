"""A query on another database, as a sheet."""

from scoring.connections.arrow_rows import MixedTypes
from scoring.connections.queries import Fetched, Reader
from scoring.ingest import limits
from scoring.ingest.cells import numbered, write_cells
from scoring.ingest.sheet import Reading, Sheet


def read_query(reader: Reader, query: str, reading: Reading) -> Sheet:
    try:
        return _staged(reader.read(query), reading)
    except MixedTypes:
        return _staged(reader.read(query, trusts_types=False), reading)


def _staged(fetched: Fetched, reading: Reading) -> Sheet:
    limits.check_columns(len(fetched.names))
    cells = write_cells(reading.cells_file, fetched.types, numbered(fetched.batches))
    return Sheet(reading, cells, fetched.names, description="a query")
