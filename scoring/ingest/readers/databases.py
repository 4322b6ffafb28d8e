"""A query on another database, as a sheet."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from scoring.connections.queries import Batch, Reader
from scoring.ingest import limits
from scoring.ingest.sheet import Reading, Sheet, write_cells


def read_query(reader: Reader, query: str, reading: Reading) -> Sheet:
    header, batches = reader.read(query)
    limits.check_columns(len(header))
    ascii_columns = write_cells(reading.cells_file, len(header), _numbered(batches))
    return Sheet(reading.database, reading.cells_file, header, description="a query", ascii_columns=ascii_columns)


def _numbered(batches: Iterable[Batch]) -> Iterator[list[Any]]:
    first = 1
    for columns in batches:
        yield [np.arange(first, first := first + len(columns[0])), *columns]
