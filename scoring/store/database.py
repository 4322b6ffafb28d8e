"""A DuckDB connection with the product's settings."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import duckdb

from scoring.base import sqltext
from scoring.base.sqltext import Relation
from scoring.base.table import Table

# The product never downloads an extension, and SQL never sees Python's variables.
_OFFLINE = {"autoinstall_known_extensions": False, "python_enable_replacements": False}
_MOST_SORTED = 10_000_000


def _with_own_errors(reader: Any) -> Iterator[Any]:
    """Arrow reports any error in mid-query as an OSError, which would pass for a fault of the machine."""
    try:
        yield from reader
    except OSError as error:
        kinds = {"IO Error": duckdb.IOException, "Out of Memory Error": duckdb.OutOfMemoryException}
        raise kinds.get(str(error).partition(":")[0], duckdb.Error)(str(error)) from None


def _temporary(label: str) -> Relation:
    # The odd name meets none of the user's, and a step can only get at it by being passed it.
    return sqltext.name(f"step: {label}")


class Database:
    def __init__(self, file: Path | None = None, *, read_only: bool = False, **config: Any) -> None:
        self.connection = duckdb.connect(str(file or ":memory:"), read_only=read_only, config={**_OFFLINE, **config})
        self.execute("set enable_progress_bar = false")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self.connection.close()

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> None:
        self.connection.execute(sql, parameters).complete()

    def rows(self, sql: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        return self.connection.execute(sql, parameters).fetchall()

    def column(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        return [row[0] for row in self.rows(sql, parameters)]

    def value(self, sql: str, parameters: Sequence[object] = ()) -> Any:
        return next(iter(self.column(sql, parameters)), None)

    def count(self, source: str) -> int:
        return int(self.value(f"select count(*) from {source}"))

    def repeated_hashes(self, key: str, source: str, row_count: int) -> Relation | None:
        """A table of the hashes of a key that two of so many rows share. None shows that no key repeats."""
        if row_count > _MOST_SORTED:
            found = self.temp_table("hashes", f"select hash({key}) from {source} group by 1 having count(*) > 1")
            return found if self.count(found) else None
        # Sorting takes half the time of a hash table, but cannot spill to disk.
        hashes = self.connection.execute(f"select hash({key}) as hash from {source}").fetchnumpy()["hash"]
        hashes.sort()
        repeated = hashes[1:][hashes[1:] == hashes[:-1]]
        return self.copy_in("hashes", {"hash": repeated}) if len(repeated) else None

    def table(self, sql: str, parameters: Sequence[object] = ()) -> Table:
        result = self.connection.execute(sql, parameters)
        return Table([column[0] for column in result.description], result.fetchall())

    def frame(self, sql: str) -> Any:
        return self.connection.sql(sql).df()

    def arrow(self, sql: str) -> Any:
        return self.connection.sql(sql).to_arrow_table()

    def batches(self, sql: str, rows: int) -> Any:
        reader = self.connection.sql(sql).to_arrow_reader(rows)
        return type(reader).from_batches(reader.schema, _with_own_errors(reader))

    def types(self, source: str) -> dict[str, str]:
        """The columns of a table, a view or a query in brackets."""
        return {row[0]: row[1] for row in self.rows(f"describe select * from {source}")}

    def set_zone(self, zone: str) -> None:
        self.execute(f"set timezone = {sqltext.literal(zone)}")

    def set_variables(self, variables: Mapping[str, object]) -> None:
        for name, value in variables.items():
            self.execute(f"set variable {name} = {sqltext.literal(value)}")

    def write_parquet(self, sql: str, file: Path, options: str = "") -> None:
        self.execute(f"copy ({sql}) to {sqltext.literal(file)} (format parquet{options and ', ' + options})")

    @contextmanager
    def unordered(self) -> Iterator[None]:
        """Let a large write use every thread, at the price of its rows' order."""
        self.execute("set preserve_insertion_order = false")
        try:
            yield
        finally:
            with suppress(duckdb.Error):
                self.execute("reset preserve_insertion_order")

    @contextmanager
    def registered(self, name: str, arrow_data: Any) -> Iterator[str]:
        """Let SQL read Arrow data or a data frame under a name."""
        self.connection.register(name, arrow_data)
        yield name
        self.connection.unregister(name)

    def temp_view(self, label: str, query: str) -> Relation:
        """A temporary view of a query, which replaces the last one with that label."""
        self.execute(f"create or replace temp view {_temporary(label)} as {query}")
        return _temporary(label)

    def temp_table(self, label: str, query: str, parameters: Sequence[object] = ()) -> Relation:
        """A temporary table of a query's rows, which replaces the last one with that label."""
        self.execute(f"create or replace temp table {_temporary(label)} as {query}", parameters)
        return _temporary(label)

    def copy_in(self, label: str, arrow_data: Any) -> Relation:
        """A temporary table of Arrow data or a data frame."""
        with self.registered("incoming", arrow_data) as incoming:
            return self.temp_table(label, f"from {incoming}")

    def tables_in(self, schema: str) -> list[str]:
        """The qualified names of the tables that a schema has now."""
        return self.column(
            "select schema_name || '.' || table_name from duckdb_tables() "
            "where database_name = current_database() and schema_name = ? order by 1",
            [schema],
        )

    def create_table(self, table: str, columns: Mapping[str, str]) -> None:
        declared = ", ".join(f"{sqltext.name(column)} {type_}" for column, type_ in columns.items())
        self.execute(f"create table if not exists {sqltext.qualified(table)} ({declared})")
