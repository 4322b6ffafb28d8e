"""Replacing the rows of a table in another database, in one transaction, so that its grants and views stay."""

import io
import re
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow.csv
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from scoring.base.errors import ScoringError, listed
from scoring.base.sqltext import name, select_list
from scoring.connections import addresses
from scoring.store.database import Database

# The table's comment, or where there are none a constraint's name, shows that the product made it.
_COMMENT, _CONSTRAINT = "Made by batch-scoring, which replaces its rows.", "made_by_batch_scoring"
_BATCH_ROWS = 50_000
_LOCK_SECONDS = 300
_SETUP = {
    # Its driver would begin only at the first change of rows, and so leave a new table behind after a failure.
    "sqlite": ["begin immediate"],
    "postgresql": [f"set local lock_timeout = '{_LOCK_SECONDS}s'", "set local client_encoding = 'utf8'"],
    # Otherwise a value that does not fit is cut short in silence.
    "mysql": ["set sql_mode = concat(@@sql_mode, ',STRICT_ALL_TABLES')", f"set lock_wait_timeout = {_LOCK_SECONDS}"],
}


def replace_rows(url: sa.URL, target: str, database: Database, rows: str) -> int:
    """How many rows of a DuckDB query the table now holds. It is made if it is not there, and gains new columns."""
    family, (schema, _, table_name) = addresses.family(url), target.rpartition(".")
    found = {column: _column(name(column), type_, family) for column, type_ in database.types(f"({rows})").items()}
    rows = f"select {select_list({column: value for column, (value, _) in found.items()})} from ({rows})"
    with addresses.connected(url, **{"timeout": _LOCK_SECONDS} if family == "sqlite" else {}) as connection:
        for statement in _SETUP.get(family, ()):
            connection.exec_driver_sql(statement)
        table = _prepared(
            connection, schema or None, table_name, {column: type_ for column, (_, type_) in found.items()}
        )
        try:
            connection.execute(table.delete())
            count = sum(_insert(connection, table, database.batches(rows, _BATCH_ROWS)))
            connection.commit()
        except (sa.exc.DBAPIError, connection.dialect.loaded_dbapi.Error) as error:
            # The message is stored and sent, and may quote a row's value.
            message = re.sub(
                r"""(?<=: )".*"$|(?<=entry )'.*?'|(?<=value: )'.*?'""", "…", str(addresses.explained(error, url))
            )
            raise addresses.DatabaseError(message) from None
    return count


def _column(column: str, type_: str, family: str) -> tuple[str, Any]:
    """SQL for a DuckDB column's values as they are sent, and its type in the target."""
    if type_.endswith("]") or type_.startswith(("STRUCT", "MAP")):
        return f"to_json({column})::varchar", sa.Text()
    if type_ in ("FLOAT", "DOUBLE"):
        return f"case when isfinite({column}) then {column}::double end", sa.Double()
    if re.fullmatch("U?(TINYINT|SMALLINT|INTEGER)|BIGINT|HUGEINT", type_):
        return f"{column}::bigint", sa.BigInteger()
    # SQLite would round a long decimal.
    if (decimal := re.fullmatch(r"DECIMAL\((\d+), ?(\d+)\)", type_)) and family != "sqlite":
        return column, sa.Numeric(int(decimal[1]), int(decimal[2]))
    if type_.startswith("TIMESTAMP"):
        has_zone = "ZONE" in type_
        value = f"timezone('UTC', {column})" if has_zone and family in ("mysql", "sqlite") else column
        return value, sa.DateTime(timezone=has_zone).with_variant(mysql.DATETIME(fsp=6), "mysql", "mariadb")
    plain = {"BOOLEAN": sa.Boolean(), "DATE": sa.Date()}
    return (column, plain[type_]) if type_ in plain else (f"{column}::varchar", sa.Text())


def _prepared(connection: sa.Connection, schema: str | None, table_name: str, types: Mapping[str, Any]) -> sa.Table:
    inspector, has_comments = sa.inspect(connection), connection.dialect.supports_comments
    # Only this engine has transactions, and only this collation keeps apart ids that differ in case.
    options: dict[str, Any] = {
        f"{dialect}_{option}": value
        for dialect in {connection.dialect.name} & {"mysql", "mariadb"}
        for option, value in (("engine", "InnoDB"), ("charset", "utf8mb4"), ("collate", "utf8mb4_bin"))
    }
    parts: list[sa.schema.SchemaItem] = [sa.Column(column, type_, quote=True) for column, type_ in types.items()]
    parts += [] if has_comments else [sa.CheckConstraint("1 = 1", _CONSTRAINT)]
    table = sa.Table(table_name, sa.MetaData(schema), *parts, comment=_COMMENT if has_comments else None, **options)
    if not inspector.has_table(table_name, schema):
        table.create(connection)
        return table
    is_ours = (
        _COMMENT in (inspector.get_table_comment(table_name, schema)["text"] or "")
        if has_comments
        else any(each["name"] == _CONSTRAINT for each in inspector.get_check_constraints(table_name, schema))
    )
    if not is_ours:
        raise ScoringError(
            f"{table.fullname} is there already, and was not made by a delivery. Name another table, or drop it."
        )
    present = {each["name"].lower(): each["type"] for each in inspector.get_columns(table_name, schema)}
    if changed := [
        each.name for each in table.columns if not _holds(present.get(each.name.lower(), each.type), each.type)
    ]:
        raise ScoringError(
            f"In {table.fullname}, {listed(changed)} has another type than the results now have. Alter or drop the "
            f"column."
        )
    for column in (each for each in table.columns if each.name.lower() not in present):
        added = sa.schema.CreateColumn(column).compile(connection)
        connection.exec_driver_sql(
            f"alter table {connection.dialect.identifier_preparer.format_table(table)} add {added}", ()
        )
    return table


def _holds(present: Any, wanted: Any) -> bool:
    """Whether a column keeps such values as they are."""
    if isinstance(wanted, sa.Numeric) and not isinstance(wanted, sa.Float):
        return isinstance(present, sa.Numeric) and (present.scale is None or present.scale >= (wanted.scale or 0))
    kinds = [(sa.String,), (sa.Integer, sa.Boolean), (sa.Double,), (sa.Date,), (sa.DateTime,)]
    return any(isinstance(present, kind) and isinstance(wanted, kind) for kind in kinds)


def _insert(connection: sa.Connection, table: sa.Table, batches: Any) -> Iterator[int]:
    """The size of each batch, as it is sent."""
    if connection.dialect.driver != "psycopg":
        for batch in batches:
            connection.execute(table.insert(), batch.to_pylist())
            yield batch.num_rows
        return
    preparer = connection.dialect.identifier_preparer
    columns = ", ".join(preparer.quote(column.name) for column in table.columns)
    statement = f"copy {preparer.format_table(table)} ({columns}) from stdin (format csv)".replace("%%", "%")
    driver: Any = connection.connection.driver_connection
    with driver.cursor() as cursor, cursor.copy(statement) as copy:
        for batch in batches:
            # Arrow quotes all text, so an empty one differs from a null.
            pyarrow.csv.write_csv(batch, text := io.BytesIO(), pyarrow.csv.WriteOptions(include_header=False))
            copy.write(text.getbuffer())
            yield batch.num_rows
