"""Another database's address, and a connection to it whose errors show no password."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote, quote_plus

import sqlalchemy as sa

from scoring.base.errors import ScoringError

_CONNECT_SECONDS = 30
# Without these, a server that vanishes would hold the night for hours.
_POSTGRESQL_DEFAULTS = {"connect_timeout": str(_CONNECT_SECONDS), "keepalives_idle": "60", "keepalives_interval": "20"}
_EXTRAS = {"psycopg": "postgres", "pymysql": "mysql"}


class DatabaseError(ScoringError):
    """What the other database, or its driver, said."""


def parse_url(text: str, where: str = "--from-url") -> sa.URL:
    try:
        url = sa.make_url(text.strip())
    except sa.exc.ArgumentError, ValueError:
        url = None
    # An unescaped @ in a password spills the rest of it into the host, which messages would then show.
    if url is None or "@" in (url.host or "") + (url.database or "" if url.host else ""):
        raise DatabaseError(
            f"{where} is not a database address such as postgresql://user:password@host/name. "
            "Write an @ or / in a password as %40 or %2F."
        )
    # Hosts hand out short names, which SQLAlchemy does not know or takes for a driver that needs a compiler.
    name = re.sub(r"^postgres\b", "postgresql", url.drivername)
    return url.set(drivername=f"{name}+pymysql" if name in ("mysql", "mariadb") else name)


def from_environment(variable: str) -> sa.URL:
    if not os.environ.get(variable):
        raise DatabaseError(f"The environment variable {variable} is not set. It should hold the database's address.")
    return parse_url(os.environ[variable], f"The value of {variable}")


def public_name(url: sa.URL) -> str:
    """The address with no password, and no options, since those can hold one too."""
    return sa.URL.create(url.drivername, url.username, None, url.host, url.port, url.database).render_as_string()


def family(url: sa.URL) -> str:
    """The database's dialect, with MariaDB as MySQL."""
    return url.get_backend_name().replace("mariadb", "mysql")


@contextmanager
def connected(url: sa.URL, **driver_options: object) -> Iterator[sa.Connection]:
    """A connection that commits nothing by itself. Any error of the driver's becomes a `DatabaseError`."""
    if family(url) == "postgresql" and url.get_driver_name().startswith("psycopg"):
        url = url.update_query_dict({**_POSTGRESQL_DEFAULTS, **url.query})
    try:
        engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args=driver_options)
        driver_error = engine.dialect.loaded_dbapi.Error
    except ImportError as error:
        extra = _EXTRAS.get(str(error.name))
        hint = f"batch-scoring's `{extra}` extra" if extra else "it"
        raise DatabaseError(f"Its driver, {error.name}, is not installed. Install {hint}.") from None
    except (sa.exc.SQLAlchemyError, TypeError, ValueError) as error:
        raise explained(error, url) from None
    try:
        with engine.connect() as connection:
            if family(url) == "mysql":
                # A TIMESTAMP is an instant, but comes and goes as the session's local time.
                connection.exec_driver_sql("set time_zone = '+00:00'")
            yield connection
    except (sa.exc.SQLAlchemyError, driver_error, TypeError, ValueError) as error:
        raise explained(error, url) from None


def undoubled(connection: sa.Connection, sql: object) -> str:
    """SQLAlchemy's text for a statement with no parameters. For some drivers it doubles each percent sign."""
    return str(sql).replace("%%", "%") if "format" in connection.dialect.paramstyle else str(sql)


def explained(error: BaseException, url: sa.URL) -> DatabaseError:
    """The error's first line, since later ones quote statements and rows, and with no secret of the address."""
    message = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
    secrets = [
        url.password,
        *(value for key, values in url.normalized_query.items() if key not in _POSTGRESQL_DEFAULTS for value in values),
    ]
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        for spelling in (secret, quote(secret, safe=""), quote_plus(secret)):
            message = message.replace(spelling, "***")
    return DatabaseError(message or type(error).__name__)
