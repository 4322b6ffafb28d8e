"""JSON and JSON Lines, with nested objects flattened to `outer.inner` columns."""

import json
import re
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow.compute as pc

from scoring.base import sqltext
from scoring.base.errors import ScoringError
from scoring.base.sqltext import Relation, literal
from scoring.ingest import limits
from scoring.ingest.cells import Cells, FieldPath, holds, numbered, write_texts
from scoring.ingest.readers import blocks
from scoring.ingest.readers.records import Records
from scoring.ingest.sheet import BAD_ROW, Reading, Sheet
from scoring.store.database import Database

_SAMPLE_LINES = 2_000
_IS_OBJECT = "case when json_valid(c0) then json_type(c0) = 'OBJECT' else false end"


def read_json(file: Path, encoding: str, reading: Reading) -> Sheet:
    database, staged, description = reading.database, reading.folder / "records.parquet", f"{encoding} JSON"
    if not is_json_lines(file):
        _stage_document(database, file, staged)
    else:
        if file.stat().st_size > blocks.BLOCK_BYTES:
            with suppress(blocks.Irregular):
                return Sheet(reading, *_regular_lines(file, reading), description=description)
        _stage_lines(file, staged, reading)
    records, paths = _records(database, staged)
    if not paths:
        raise ScoringError("It has no records. JSON should be a list of objects, or one object on each line.")
    cells = ", ".join(f"cells[{position + 1}] as c{position}" for position in range(len(paths)))
    pointers = literal([_pointer(path) for path in paths])
    rows = f"select line, {cells} from (select line, json_extract_string(c0, {pointers}) as cells from {records})"
    batches = (batch.columns for batch in database.batches(rows, 100_000))
    sheet = Sheet(
        reading, write_texts(reading.cells_file, len(paths), batches), _header(paths), description=description
    )
    database.execute(f"""
        insert into {sheet.aside} select line, '{BAD_ROW}', 'not a whole JSON object', c0 from {sqltext.parquet(staged)}
        where not {_IS_OBJECT} and regexp_matches(c0, '\\S')""")
    return sheet


def _header(paths: Sequence[FieldPath]) -> list[str]:
    return [".".join(path) for path in paths]


def _stage_lines(file: Path, staged: Path, reading: Reading) -> None:
    write_texts(staged, 1, Records(file, 1, "\x01", [], quoted=False).batches(reading.threads))


def _records(database: Database, staged: Path) -> tuple[Relation, list[FieldPath]]:
    records = database.temp_view("records", f"from {sqltext.parquet(staged)} where {_IS_OBJECT}")
    return records, _object_paths(database, records)


def _regular_lines(file: Path, reading: Reading) -> tuple[Cells, list[str]]:
    """The cells and the header, with each line parsed once. Every line must have only the fields of the first ones."""
    sample, staged = reading.folder / "sample.jsonl", reading.folder / "sample.parquet"
    with file.open("rb") as stream:
        sample.write_bytes(b"".join(islice(stream.read(blocks.BLOCK_BYTES).splitlines(keepends=True), _SAMPLE_LINES)))
    _stage_lines(sample, staged, reading)
    _, paths = _records(reading.database, staged)
    if not paths or any(path[:end] in paths for path in paths for end in range(1, len(path))):
        raise blocks.Irregular
    pattern: dict[str, Any] = {}
    for *parents, leaf in paths:
        reduce(lambda fields, key: fields.setdefault(key, {}), parents, pattern)[leaf] = "text"
    with Database(threads=1, enable_external_file_cache=False) as parser:
        parse = partial(_parse_block, parser, json.dumps(pattern), paths, reading.folder)
        # Each block costs a query, so they are larger than a CSV file's.
        parts = blocks.parsed(file, 0, parse, reading.threads, 7 * blocks.BLOCK_BYTES)
        batches = numbered(columns for _, columns in parts)
        return write_texts(reading.cells_file, len(paths), batches), _header(paths)


def _parse_block(parser: Database, pattern: str, paths: Sequence[FieldPath], folder: Path, block: bytes) -> list[Any]:
    """Each field's text. DuckDB takes the fields and their types from a first line, and refuses any other field."""
    starts = np.append(0, np.flatnonzero(blocks.line_breaks(block)) + 1)
    if (np.frombuffer(block, np.uint8)[starts] != ord("{")).any():
        raise blocks.Irregular
    file = folder / f"block {threading.get_ident()}.jsonl"
    # Written over the last block, whose pages the system then need not find again.
    with file.open("r+b" if file.exists() else "wb") as stream:
        stream.writelines([f"{pattern}\n".encode(), block])
        stream.truncate()
    query = f"""from read_json({sqltext.file_path(file)}, format = 'newline_delimited', records = true, sample_size = 1,
        map_inference_threshold = -1, geojson = false, hive_partitioning = false)"""
    try:
        with parser.connection.cursor() as cursor:
            table = cursor.sql(query).to_arrow_table()
        columns = [reduce(pc.struct_field, ([key] for key in inner), table[outer])[1:] for outer, *inner in paths]
    except duckdb.InvalidInputException, duckdb.BinderException, KeyError, ValueError:
        raise blocks.Irregular from None
    # A field that has become an object has columns of its own.
    has_objects = any(holds(each, b"{") and pc.any(pc.starts_with(each, "{")).as_py() for each in columns)
    if has_objects or len(columns[0]) != len(starts):
        raise blocks.Irregular
    return columns


def is_json_lines(file: Path) -> bool:
    with file.open(encoding="utf-8") as stream:
        lines = re.sub(r"\A(\s*(#|//|```).*\n)*", "", stream.read(2 * limits.LINE_BYTES)).strip().split("\n", 1)
    try:
        return len(lines) > 1 and isinstance(json.loads(lines[0]), dict)
    except ValueError, RecursionError:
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
        limits.check_nesting(len(children[0]))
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
