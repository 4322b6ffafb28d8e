"""Another database, read through SQLAlchemy a batch at a time."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus

import sqlalchemy as sa
import sqlparse

from scoring.base.errors import ScoringError
from scoring.ingest import limits
from scoring.ingest.sheet import Reading, Sheet, columns_of, text_of, write_cells

_BATCH_ROWS = 50_000
_OPENINGS = ("select", "with", "values", "table", "from", "(")
_CHANGING = {"insert", "update", "delete", "merge", "into", "create", "alter", "drop", "truncate", "exec", "execute"}
# A query can also call a function that writes, which only the database itself can stop.
_READ_ONLY = {
    "sqlite": "pragma query_only = on",
    **dict.fromkeys(("postgresql", "oracle"), "set transaction read only"),
    **dict.fromkeys(("mysql", "mariadb"), "set session transaction read only"),
}


def parse_url(text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    # An unescaped @ in a password spills the rest of it into the host, which messages would then show.
    if url is None or "@" in (url.host or "") + (url.database or "" if url.host else ""):
        raise ScoringError(
            "--from-url is not a database address such as postgresql://user:password@host/name. "
            "Write an @ or / in a password as %40 or %2F."
        )
    # Hosts hand out the short name, which SQLAlchemy does not know.
    return url.set(drivername=re.sub(r"^postgres\b", "postgresql", url.drivername))


def public_name(url: sa.URL) -> str:
    """The address with no password, and no options, since those can hold one too."""
    return sa.URL.create(url.drivername, url.username, None, url.host, url.port, url.database).render_as_string()


def read_database(url: sa.URL, query: str, reading: Reading) -> Sheet:
    """The query's result, staged as a sheet."""
    if url.get_backend_name() == "sqlite" and "uri" not in url.query and not Path(url.database or "").is_file():
        raise ScoringError("There is no such SQLite file.")
    _refuse_changes(query)
    try:
        options = {"read_only": True} if url.get_backend_name() == "duckdb" else {}
        engine = sa.create_engine(
            url.difference_update_query(["access_mode"]), poolclass=sa.NullPool, connect_args=options
        )
        with engine.connect() as connection:
            if statement := _READ_ONLY.get(url.get_backend_name()):
                connection.exec_driver_sql(statement)
            connection.execution_options(stream_results=True, no_parameters=True)
            result = connection.exec_driver_sql(query)
            header = list(map(str, result.keys()))
            limits.check_columns(len(header))
            write_cells(reading.cells_file, len(header), _batches(result, len(header)))
    except ImportError as error:
        hint = "batch-scoring's `postgres` extra" if "psycopg" in str(error) else "it"
        raise ScoringError(f"Its driver, {error.name}, is not installed. Install {hint}.") from None
    except (sa.exc.SQLAlchemyError, TypeError, ValueError) as error:
        raise ScoringError(_without_secrets(str(getattr(error, "orig", None) or error), url)) from None
    return Sheet(reading.database, reading.cells_file, header, description="a query")


def _refuse_changes(query: str) -> None:
    """Refuse anything but one query. Some databases commit a change at once, so a rollback would be no guard."""
    statements = [
        [
            token
            for token in statement.flatten()
            if not token.is_whitespace and token.ttype not in sqlparse.tokens.Comment
        ]
        for statement in sqlparse.engine.FilterStack().run(query)
    ]
    first, *others = [tokens for tokens in statements if any(token.value != ";" for token in tokens)] or [[]]
    keywords = {
        token.value.split()[0].lower()
        for before, token in pairwise(first)
        if token.is_keyword and before.value.lower() != "as"
    }
    if others or not first or first[0].value.lower() not in _OPENINGS or keywords & _CHANGING:
        raise ScoringError("--query may only read: give one SELECT statement. Nothing was sent to the database.")


def _batches(result: Any, width: int) -> Iterator[list[list[Any]]]:
    first = 1
    for rows in result.partitions(_BATCH_ROWS):
        yield columns_of([(line, list(map(_text, row))) for line, row in enumerate(rows, first)], width)
        first += len(rows)


def _text(value: object) -> str | None:
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, dict | list) else text_of(value)


def _without_secrets(message: str, url: sa.URL) -> str:
    options = [value for values in url.normalized_query.values() for value in values]
    for secret in filter(None, [url.password, *options]):
        for spelling in (secret, quote(secret, safe=""), quote_plus(secret)):
            message = message.replace(spelling, "***")
    return message
