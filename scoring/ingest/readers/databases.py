"""Another database, read through SQLAlchemy a batch at a time."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus

import sqlalchemy as sa

from scoring.base.errors import ScoringError
from scoring.ingest import limits
from scoring.ingest.sheet import Reading, Sheet, columns_of, text_of, write_cells

_BATCH_ROWS = 50_000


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
    return url


def public_name(url: sa.URL) -> str:
    """The address with no password, and no options, since those can hold one too."""
    return sa.URL.create(url.drivername, url.username, None, url.host, url.port, url.database).render_as_string()


def read_database(url: sa.URL, query: str, reading: Reading) -> Sheet:
    """The query's result, staged as a sheet."""
    if url.get_backend_name() == "sqlite" and not url.query and not Path(url.database or "").is_file():
        raise ScoringError("There is no such SQLite file.")
    try:
        engine = sa.create_engine(url, poolclass=sa.NullPool)
        # Never committed, so the query changes nothing at the source.
        with engine.connect().execution_options(stream_results=True, no_parameters=True) as connection:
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
