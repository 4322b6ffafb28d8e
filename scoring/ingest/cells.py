"""A table's cells, written to disk once for the many queries of a load."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from scoring.base import sqltext
from scoring.base.arrow import to_arrow
from scoring.base.sqltext import Relation
from scoring.ingest.surveys import NOTHING, Survey
from scoring.store.column_types import as_text

_GROUP_ROWS, _GROUP_BYTES = 120_000, 48 * 2**20
_FIRST_VALUES = 1_000
# Only a column with few values gains from a dictionary. Compressing the others would keep the parsers waiting.
_PARQUET = {"compression": "none", "dictionary_pagesize_limit": 2**16, "write_batch_size": 8192}
_ISO_START = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:[\d:.]+(?P<zone>Z|[+-][\d:]+)?)?")
# The names that lead to a nested field.
FieldPath = tuple[str, ...]


@dataclass(frozen=True)
class Cells:
    # `line`, then the text of each column as c0, c1 and so on. A column that came typed is there as v0 or v1 too.
    rows: Relation
    # These are keyed by c0, c1 and so on. Of a column with no survey, nothing is known.
    surveys: Mapping[str, Survey] = field(default_factory=dict)
    types: Mapping[str, str] = field(default_factory=dict)
    # Those of `types` that came as ISO times in text.
    parsed: Collection[str] = ()


def kept_type(type_: Any) -> str | None:
    """The SQL type under which an Arrow column keeps its values, if they are exactly what its text would be read as."""
    if pa.types.is_integer(type_):
        return "ubigint" if type_ == pa.uint64() else "bigint"
    if pa.types.is_timestamp(type_):
        return "timestamptz" if type_.tz else "timestamp"
    return {pa.float64(): "double", pa.date32(): "date"}.get(type_)


def holds(texts: Any, wanted: bytes) -> bool:
    """Whether the bytes are anywhere in an Arrow column of text."""
    return any(wanted in bytes(chunk.buffers()[2] or b"") for chunk in getattr(texts, "chunks", [texts]))


def write_cells(file: Path, types: Sequence[Any], batches: Iterable[Sequence[Any]]) -> Cells:
    """The cells, after writing the batches to `file`. A batch has line numbers, then a column of each Arrow type."""
    schema = pa.schema([("line", pa.int64()), *((f"c{position}", type_) for position, type_ in enumerate(types))])
    kept = {each.name: type_ for each in list(schema)[1:] if (type_ := kept_type(each.type))}
    texts = [name for name in schema.names[1:] if name not in kept]
    groups = _row_groups(pa.table(list(columns), schema=schema) for columns in batches)
    first = next(groups, None) or pa.Table.from_batches([], schema)
    times = {name: type_ for name in texts if (type_ := _time_type(first[name]))}
    surveys, are_times, writing = dict.fromkeys(schema.names[1:], NOTHING), set(times), None
    written = pa.schema([*schema, *((f"v{name[1:]}", type_) for name, type_ in times.items())])
    options = {**_PARQUET, "use_dictionary": texts}
    # One batch is written while the next is read.
    with pq.ParquetWriter(file, written, write_statistics=["line"], **options) as writer, ThreadPoolExecutor(1) as pool:
        for table in chain([first], groups):
            surveys = {name: found.including(table[name]) for name, found in surveys.items()}
            read = {name: _as_times(table[name], times[name]) for name in are_times}
            are_times = {name for name, values in read.items() if values is not None}
            typed = [read[name] if name in are_times else pa.nulls(len(table), times[name]) for name in times]
            if writing:
                writing.result()
            writing = pool.submit(writer.write_table, pa.table([*table.columns, *typed], schema=written))
        if writing:
            writing.result()
    selected = [
        "line",
        *texts,
        *(f"{as_text(name, type_)} as {name}, {name} as v{name[1:]}" for name, type_ in kept.items()),
        *(f"v{name[1:]}" for name in sorted(are_times)),
    ]
    all_types = kept | {name: str(kept_type(times[name])) for name in sorted(are_times)}
    return Cells(f"(select {', '.join(selected)} from {sqltext.parquet(file)})", surveys, all_types, are_times)


def _time_type(texts: Any) -> Any:
    """The Arrow type for a column that starts with an ISO date or time, else None."""
    values = texts[:_FIRST_VALUES].drop_null()
    found = len(values) and _ISO_START.fullmatch(values[0].as_py())
    return pa.timestamp("us", "UTC" if found["zone"] else None) if found else None


def _as_times(texts: Any, type_: Any) -> Any:
    """The texts as times; None unless all are ISO, and all have a zone or none has."""
    try:
        return texts.cast(type_)
    except pa.ArrowInvalid:
        return None


def _row_groups(tables: Iterable[Any]) -> Iterator[Any]:
    """The tables joined into fewer. Each row group costs every later query a little for each column."""
    held: list[Any] = []
    for table in tables:
        held.append(table)
        if sum(map(len, held)) >= _GROUP_ROWS or sum(each.get_total_buffer_size() for each in held) >= _GROUP_BYTES:
            yield pa.concat_tables(held)
            held = []
    if held:
        yield pa.concat_tables(held)


def write_texts(file: Path, width: int, batches: Iterable[Sequence[Any]]) -> Cells:
    return write_cells(file, [pa.string()] * width, batches)


def line_numbers(first: int, count: int) -> Any:
    return to_arrow(np.arange(first, first + count))


def numbered(batches: Iterable[Sequence[Any]]) -> Iterable[list[Any]]:
    """Batches of columns as batches for `write_cells`, with a line for each row."""
    first = 1
    for columns in batches:
        yield [line_numbers(first, len(columns[0])), *columns]
        first += len(columns[0])


def columns_of(rows: Sequence[tuple[int, Sequence[str | None]]], width: int) -> list[list[Any]]:
    """Numbered rows as a batch for `write_cells`."""
    cells = ([row[position] if position < len(row) else None for _, row in rows] for position in range(width))
    return [[line for line, _ in rows], *cells]
