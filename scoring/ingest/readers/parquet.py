"""Parquet, read where it lies and with its types. Nested fields are flattened to `outer.inner` columns."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from scoring.base import sqltext
from scoring.ingest import limits
from scoring.ingest.cells import Cells, FieldPath, kept_type
from scoring.ingest.sheet import Reading, Sheet
from scoring.ingest.surveys import NOTHING, Survey


def read_parquet(file: Path, reading: Reading) -> Sheet:
    with pq.ParquetFile(file, page_checksum_verification=True) as parquet:
        fields = list(parquet.schema_arrow)
        columns = dict(_struct_paths(fields, ()))
        limits.check_columns(len(columns))
        instants = {column.path for column in parquet.schema if column.physical_type == "INT96"}
        # pandas can write INT96 too, and says which of its times had no zone.
        frame_columns = (parquet.schema_arrow.pandas_metadata or {}).get("columns", ())
        instants -= {column["name"] for column in frame_columns if column["pandas_type"] == "datetime"}
        found = _verified(parquet)
    # By position, since DuckDB renames columns that differ only in case.
    aliases = {field.name: f"f{position}" for position, field in enumerate(fields)}
    selected, surveys, types = ["file_row_number + 1 as line"], {}, {}
    for position, (path, type_) in enumerate(columns.items()):
        cell, value = f"c{position}", ".".join(map(sqltext.name, ("source", aliases[path[0]], *path[1:])))
        if ".".join(path) in instants:
            # Spark's INT96 times are in UTC, and do not say so.
            value, type_ = f"timezone('UTC', {value}::timestamp)", pa.timestamp("us", "UTC")
        selected.append(f"{_as_text(value, type_)} as {cell}")
        if kept := kept_type(type_):
            selected.append(f"{value}::{kept} as v{position}")
            types[cell] = kept
        surveys[cell] = found.get(path, Survey())
    source = f"{sqltext.parquet(file)} as source({', '.join(aliases.values())})"
    cells = Cells(f"(select {', '.join(selected)} from {source})", surveys, types)
    return Sheet(reading, cells, [".".join(path) for path in columns], description="Parquet")


def _verified(parquet: Any) -> dict[FieldPath, Survey]:
    """The survey of each column that is not nested, after reading every page.

    DuckDB does not look at the checksums that Spark writes, and would read a damaged page as other values.
    """
    found: dict[FieldPath, Survey] = {}
    for batch in parquet.iter_batches():
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            found[name,] = found.get((name,), NOTHING).including(column)
    return found


def _as_text(value: str, type_: Any) -> str:
    """SQL for a Parquet value as a CSV file would have it."""
    if pa.types.is_decimal(type_):
        return rf"regexp_replace({value}::varchar, '\.0*$|(\.\d*?)0+$', '\1')"
    if pa.types.is_binary(type_):
        # Hive and Impala write text as plain bytes.
        return f"coalesce(try(decode({value})), {value}::varchar)"
    return f"{value}::varchar"


def _struct_paths(fields: Sequence[Any], parent: FieldPath) -> Iterator[tuple[FieldPath, Any]]:
    for field in fields:
        path = (*parent, field.name)
        limits.check_nesting(len(path))
        if pa.types.is_struct(field.type):
            yield from _struct_paths(list(field.type), path)
        elif not field.name.startswith("__index_level_"):
            yield path, field.type
