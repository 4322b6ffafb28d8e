"""A query's result, which becomes rows or a data frame only when asked."""

from functools import cached_property
from typing import Any

from scoring.base.table import Table
from scoring.store.database import Database


class Result(Table):
    """It is held as Arrow with DuckDB's own types, so that each form is just what DuckDB would have given."""

    def __init__(self, database: Database, sql: str) -> None:
        relation = database.connection.sql(sql)
        columns, data = relation.columns, relation.to_arrow_table()
        zone = database.value("select current_setting('timezone')")
        vars(self).update(columns=columns, title="", note="", _data=data, _zone=zone)

    _data: Any
    _zone: str

    def _converted(self, method: str, limit: int | None = None) -> Any:
        with Database() as database:
            database.set_zone(self._zone)
            data = self._data.slice(0, limit).rename_columns([f"c{place}" for place in range(len(self.columns))])
            return getattr(database.connection.from_arrow(data), method)()

    @cached_property
    def rows(self) -> list[tuple[Any, ...]]:
        return list(self._converted("fetchall"))

    def _head(self, count: int) -> tuple[list[tuple[Any, ...]], int]:
        return self._converted("fetchall", count), self._data.num_rows

    def df(self) -> Any:
        return self._converted("df").set_axis(self.columns, axis=1)

    def arrow(self) -> Any:
        return self._converted("to_arrow_table").rename_columns(self.columns)
