"""Parquet, JSON and JSON Lines, with nested objects flattened to `outer.inner` columns."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from scoring.base import sqltext
from scoring.base.errors import ScoringError
from scoring.base.sqltext import Relation, literal
from scoring.ingest import limits
from scoring.ingest.readers.delimited import Records
from scoring.ingest.sheet import BAD_ROW, Reading, Sheet, write_cells
from scoring.store.database import Database

FieldPath = tuple[str, ...]


def _check_nesting(path: FieldPath) -> None:
    if len(path) > limits.NESTING:
        raise ScoringError(f"Its objects are nested over {limits.NESTING} deep, which is the limit.")


def read_parquet(file: Path, reading: Reading) -> Sheet:
    with pq.ParquetFile(file, page_checksum_verification=True) as parquet:
        fields = list(parquet.schema_arrow)
        columns = dict(_struct_paths(fields, ()))
        limits.check_columns(len(columns))
        instants = {column.path for column in parquet.schema if column.physical_type == "INT96"}
        # pandas can write INT96 too, and says which of its times had no zone.
        frame_columns = (parquet.schema_arrow.pandas_metadata or {}).get("columns", ())
        instants -= {column["name"] for column in frame_columns if column["pandas_type"] == "datetime"}
        # DuckDB does not look at the checksums that Spark writes, and would read a damaged page as other values.
        for _ in parquet.iter_batches():
            pass
    # By position, since DuckDB renames columns that differ only in case.
    aliases = {field.name: f"f{position}" for position, field in enumerate(fields)}
    cells = ", ".join(
        _as_text(
            ".".join(map(sqltext.name, ("source", aliases[path[0]], *path[1:]))), type_, ".".join(path) in instants
        )
        + f" as c{position}"
        for position, (path, type_) in enumerate(columns.items())
    )
    source = f"{sqltext.parquet(file)} as source({', '.join(aliases.values())})"
    reading.database.write_parquet(f"select row_number() over () as line, {cells} from {source}", reading.cells_file)
    return Sheet(reading.database, reading.cells_file, [".".join(path) for path in columns], description="Parquet")


def _as_text(value: str, type_: Any, is_instant: bool) -> str:
    """SQL for a Parquet value as a CSV file would have it."""
    if is_instant:
        # Spark's INT96 times are in UTC, and do not say so.
        return f"timezone('UTC', {value}::timestamp)::varchar"
    if pa.types.is_decimal(type_):
        return rf"regexp_replace({value}::varchar, '\.0*$|(\.\d*?)0+$', '\1')"
    if pa.types.is_binary(type_):
        # Hive and Impala write text as plain bytes.
        return f"coalesce(try(decode({value})), {value}::varchar)"
    return f"{value}::varchar"


def _struct_paths(fields: Sequence[Any], parent: FieldPath) -> Iterator[tuple[FieldPath, Any]]:
    for field in fields:
        path = (*parent, field.name)
        _check_nesting(path)
        if pa.types.is_struct(field.type):
            yield from _struct_paths(list(field.type), path)
        elif not field.name.startswith("__index_level_"):
            yield path, field.type


def read_json(file: Path, encoding: str, reading: Reading) -> Sheet:
    database, staged = reading.database, reading.folder / "records.parquet"
    if is_json_lines(file):
        write_cells(staged, 1, Records(file, 1, "\x01", [], quoted=False).batches())
    else:
        _stage_document(database, file, staged)
    is_object = "case when json_valid(c0) then json_type(c0) = 'OBJECT' else false end"
    records = database.temp_view("records", f"from {sqltext.parquet(staged)} where {is_object}")
    paths = _object_paths(database, records)
    if not paths:
        raise ScoringError("It has no records. JSON should be a list of objects, or one object on each line.")
    cells = ", ".join(f"cells[{position + 1}] as c{position}" for position in range(len(paths)))
    pointers = literal([_pointer(path) for path in paths])
    database.write_parquet(
        f"select line, {cells} from (select line, json_extract_string(c0, {pointers}) as cells from {records})",
        reading.cells_file,
    )
    sheet = Sheet(database, reading.cells_file, [".".join(path) for path in paths], description=f"{encoding} JSON")
    database.execute(f"""
        insert into {sheet.aside} select line, '{BAD_ROW}', 'not a whole JSON object', c0 from {sqltext.parquet(staged)}
        where not {is_object} and regexp_matches(c0, '\\S')""")
    return sheet


def is_json_lines(file: Path) -> bool:
    with file.open(encoding="utf-8") as stream:
        lines = re.sub(r"\A(\s*(#|//|```).*\n)*", "", stream.read(2 * limits.LINE_BYTES)).strip().split("\n", 1)
    try:
        return len(lines) > 1 and isinstance(json.loads(lines[0]), dict)
    except (ValueError, RecursionError):
        return False


def _stage_document(database: Database, file: Path, staged: Path) -> None:
    """Write a JSON document's records to `staged`. It is a list of them, or one object that wraps such a list."""
    size = min(file.stat().st_size + 1024, limits.JSON_OBJECT_BYTES)
    objects = (
        f"read_json_objects({sqltext.file_path(file)}, format = 'auto', maximum_object_size = {size}, "
        "hive_partitioning = false)"
    )
    try:
        database.write_parquet(f"select row_number() over () as line, json::varchar as c0 from {objects}", staged)
    except duckdb.InvalidInputException as error:
        if "maximum_object_size" in str(error):
            raise ScoringError(
                f"A JSON object in it is over the limit of {limits.JSON_OBJECT_BYTES // 2**20} MB."
            ) from None
        cause = str(error).partition("\n")[0].rpartition('", ')[2]
        raise ScoringError(f"It is not valid JSON: {cause}") from None
    if database.count(sqltext.parquet(staged)) != 1:
        return
    document = database.temp_table("document", f"from {sqltext.parquet(staged)}")
    keys = database.column(f"select unnest(json_keys(c0)) from {document}")
    limits.check_columns(len(keys))
    lists = [
        key
        for key in keys
        if database.value(f"select json_type(c0, ?) from {document}", [_pointer((key, "0"))]) == "OBJECT"
    ]
    if len(lists) == 1:
        items = (
            f"select unnest(json_extract_string(json_extract(c0, {literal(_pointer((lists[0],)))}), '$[*]')) as c0 "
            f"from {document}"
        )
        database.write_parquet(f"select row_number() over () as line, c0 from ({items})", staged)


def _pointer(path: FieldPath) -> str:
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in path)


def _object_paths(database: Database, records: Relation) -> list[FieldPath]:
    """The path of every field of any record.

    They are found one level at a time, so that the limits apply before the work is done.
    """
    paths: list[FieldPath] = []
    parents: list[FieldPath] = [()]
    seen = 0
    while parents:
        parent = parents.pop(0)
        at = literal(_pointer(parent) or "$")
        keys = database.column(f"""
            select key from (
                select line, unnest(keys) as key, generate_subscripts(keys, 1) as position
                from (select min(line) as line, json_keys(c0, {at}) as keys from {records} group by keys)
            )
            group by key order by min((line, position)) limit {limits.COLUMNS + 1}""")
        seen += len(keys)
        limits.check_columns(seen)
        if not keys:
            continue
        children = [(*parent, key) for key in keys]
        _check_nesting(children[0])
        shapes = database.column(
            f"select distinct json_type(c0, {literal([_pointer(child) for child in children])}) from {records}"
        )
        for position, child in enumerate(children):
            types = {shape[position] for shape in shapes} - {None, "NULL"}
            if "OBJECT" in types:
                parents.append(child)
            if types != {"OBJECT"}:
                paths.append(child)
    return paths
