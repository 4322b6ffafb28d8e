"""Replacing the rows of a table in another database, in one transaction, so that its grants and views stay."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql, postgresql

from scoring.base.errors import ScoringError, listed
from scoring.base.sqltext import name, select_list
from scoring.connections import adbc, addresses
from scoring.store.database import Database

# The table's comment, or where there are none a constraint's name, shows that the product made it.
_COMMENT, _CONSTRAINT = "Made by batch-scoring, which replaces its rows.", "made_by_batch_scoring"
_BATCH_ROWS = 10_000
_LOCK_SECONDS = 300
_SETUP = {
    # Its driver would begin only at the first change of rows, and so leave a new table behind after a failure.
    "sqlite": ["begin immediate"],
    "postgresql": [f"set local lock_timeout = '{_LOCK_SECONDS}s'"],
    # Otherwise a value that does not fit is cut short in silence.
    "mysql": ["set sql_mode = concat(@@sql_mode, ',STRICT_ALL_TABLES')", f"set lock_wait_timeout = {_LOCK_SECONDS}"],
}


def replace_rows(url: sa.URL, target: str, database: Database, rows: str) -> int:
    """How many rows of a DuckDB query the table now holds. It is made if it is not there, and gains new columns."""
    family, (schema, _, table_name) = addresses.family(url), target.rpartition(".")
    found = {column: _column(name(column), type_, family) for column, type_ in database.types(f"({rows})").items()}
    with addresses.connected(url, **{"timeout": _LOCK_SECONDS} if family == "sqlite" else {}) as connection:
        for statement in _SETUP.get(family, ()):
            connection.exec_driver_sql(statement)
        types = {column: type_ for column, (_, type_) in found.items()}
        table, changes, present = _prepared(connection, schema or None, table_name, types)
        values = {column: _fitted(*sent, present.get(column.lower())) for column, sent in found.items()}
        batches = partial(database.batches, f"select {select_list(values)} from ({rows})", _BATCH_ROWS)
        try:
            return _replace(connection, table, changes, batches)
        except (sa.exc.DBAPIError, connection.dialect.loaded_dbapi.Error, addresses.DatabaseError) as error:
            # The message is stored and sent, and may quote a row's value.
            message = re.sub(
                r"""(?<=: )".*"$|(?<=entry )'.*?'|(?<=value: )'.*?'""", "…", str(addresses.explained(error, url))
            )
            raise addresses.DatabaseError(message) from None


def _fitted(value: str, type_: Any, present: Any) -> str:
    """SQL for a value in the width of the target's column, which someone may have narrowed. A binary COPY needs it."""
    if isinstance(type_, sa.Integer) and isinstance(present, sa.Integer) and not isinstance(present, sa.BigInteger):
        return f"{value}::{'smallint' if isinstance(present, sa.SmallInteger) else 'integer'}"
    return value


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
        return value if has_zone else f"{value}::timestamp", sa.DateTime(timezone=has_zone).with_variant(
            mysql.DATETIME(fsp=6), "mysql", "mariadb"
        )
    plain = {"BOOLEAN": sa.Boolean(), "DATE": sa.Date()}
    return (column, plain[type_]) if type_ in plain else (f"{column}::varchar", sa.Text())


def _prepared(
    connection: sa.Connection, schema: str | None, table_name: str, types: Mapping[str, Any]
) -> tuple[sa.Table, list[str], dict[str, Any]]:
    """The table, the statements that make it or add the columns that it lacks, and the types of those that it has."""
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
        comments = [sa.schema.SetTableComment(table)] * (has_comments and not connection.dialect.inline_comments)
        return table, [_text(connection, each) for each in (sa.schema.CreateTable(table), *comments)], {}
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
    altering = f"alter table {_named(connection, table)} add"
    lacking = (each for each in table.columns if each.name.lower() not in present)
    return table, [f"{altering} {_text(connection, sa.schema.CreateColumn(column))}" for column in lacking], present


def _holds(present: Any, wanted: Any) -> bool:
    """Whether a column keeps such values as they are."""
    if isinstance(wanted, sa.Numeric) and not isinstance(wanted, sa.Float):
        return isinstance(present, sa.Numeric) and (present.scale is None or present.scale >= (wanted.scale or 0))
    if isinstance(present, postgresql.TIMESTAMP) and isinstance(wanted, sa.DateTime):
        return bool(present.timezone) == bool(wanted.timezone)
    kinds = [(sa.String,), (sa.Integer, sa.Boolean), (sa.Double,), (sa.Date,), (sa.DateTime,)]
    return any(isinstance(present, kind) and isinstance(wanted, kind) for kind in kinds)


def _replace(connection: sa.Connection, table: sa.Table, changes: Sequence[str], batches: Callable[[], Any]) -> int:
    """How many rows took the place of the table's, after these changes to it."""
    url = connection.engine.url
    statements = [*changes, _text(connection, table.delete())]
    if addresses.family(url) == "postgresql" and adbc.is_available(url):
        # The driver would seek the table in the first schema of the search path alone.
        found = "select nspname from pg_class join pg_namespace on pg_namespace.oid = relnamespace where pg_class.oid ="
        named = _named(connection, table)
        schema = table.schema or connection.scalar(sa.text(f"{found} to_regclass(:name)"), {"name": named})
        connection.rollback()
        return adbc.write_postgresql(connection, [*_SETUP["postgresql"], *statements], schema, table.name, batches)
    for statement in statements:
        connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
    count = 0
    for batch in batches():
        connection.execute(table.insert(), batch.to_pylist())
        count += batch.num_rows
    connection.commit()
    return count


def _text(connection: sa.Connection, clause: Any) -> str:
    return addresses.undoubled(connection, clause.compile(connection))


def _named(connection: sa.Connection, table: sa.Table) -> str:
    return addresses.undoubled(connection, connection.dialect.identifier_preparer.format_table(table))
