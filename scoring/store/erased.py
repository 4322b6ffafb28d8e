"""The people who were erased, known only by salted hashes of their ids."""

import hashlib
import re
import secrets
from collections.abc import Callable, Iterable, Sequence

from scoring.base import calendar
from scoring.base.sqltext import Relation, is_in, literal
from scoring.store.database import Database

# The two spaces of ids, each named by the column that holds its ids in every table.
CUSTOMER, USER = "customer_id", "user_id"
# What ends an id in a line of a file or a message.
_BOUNDARY = r"""[\s,;|"':=()\[\]{}/<>]"""
_ERASED = r"\1erased\2"


def distinctive(ids: Iterable[str]) -> list[str]:
    """The ids that are long enough to mean this person wherever they appear.

    A short number could be anyone's item or balance.
    """
    return [id_ for id_ in ids if len(id_) >= (9 if id_.isdigit() else 6)]


def remember(database: Database, id_column: str, ids: Sequence[str]) -> None:
    """Record the ids as erased, by their salted hashes."""
    salt = database.value("select any_value(salt) from audit.erasures") or secrets.token_hex(16)
    for id_ in ids:
        digest = hashlib.sha256((salt + id_).encode()).hexdigest()
        database.execute("insert into audit.erasures values (?, ?, ?, ?)", [id_column, salt, digest, calendar.now()])


def condition(database: Database, id_spaces: Sequence[str], expression: str) -> str | None:
    """SQL for whether an id is that of an erased customer or user; None if nobody has been erased."""
    erasures = f"audit.erasures where {is_in('id_column', id_spaces)}"
    salt = database.value(f"select any_value(salt) from {erasures}")
    return f"sha256({literal(salt)} || {expression}) in (select id_hash from {erasures})" if salt else None


def mention_pattern(ids: Sequence[str]) -> str:
    """A regular expression, for Python or DuckDB, that finds any of the ids as a whole field or word."""
    return rf"(^|{_BOUNDARY})(?:{_alternatives(ids)})($|{_BOUNDARY}|\.(?:\s|$))"


def field_pattern(ids: Sequence[str]) -> str:
    """A regular expression that finds any of the ids as a whole field of a line of CSV or JSON."""
    return rf"""(^|[,;|":\t]) *(?:{_alternatives(ids)}) *($|[,;|"}}\t])"""


def _alternatives(ids: Sequence[str]) -> str:
    spellings = (re.sub(r"([\\.^$|?*+()\[\]{}])", r"\\\1", id_) for id_ in ids)
    # An email address is the same in any case.
    return "|".join(f"(?i:{text})" if "@" in text else text for text in spellings)


def blanked[Text](text: Text, substitute: Callable[[Text, str], Text]) -> Text:
    """The text with the word 'erased' for each mention. `substitute` replaces the matches of a `mention_pattern`.

    It may be Python text, SQL for text, or an Arrow column.
    """
    # Twice, since two mentions in a row share the boundary between them.
    return substitute(substitute(text, _ERASED), _ERASED)


def without_mentions(text: str, ids: Sequence[str]) -> str:
    """SQL for a text with each of the ids replaced by the word 'erased'."""
    pattern = literal(mention_pattern(ids))
    return blanked(text, lambda sql, word: f"regexp_replace({sql}, {pattern}, '{word}', 'g')")


def mentioned(database: Database, id_spaces: Sequence[str], texts: str) -> list[str]:
    """The erased ids that stand in a query's one column of text, as a whole value or as a word."""
    if not (is_erased := condition(database, id_spaces, "word")):
        return []
    words = f"""select distinct unnest([text] || [rtrim(part, '.') for part in regexp_split_to_array(text,
        {literal(_BOUNDARY)})]) as word
        from ({texts}) as texts(text)"""
    return database.column(f"with words as materialized ({words}) from words where {is_erased}")


def drop_mentions(database: Database, id_spaces: Sequence[str], table: Relation, known_ids: Sequence[str]) -> list[str]:
    """The erased ids found beyond `known_ids`, after deleting the set-aside rows that name an erased person."""
    found = [id_ for id_ in mentioned(database, id_spaces, f"select content from {table}") if id_ not in known_ids]
    if ids := [*known_ids, *found]:
        database.execute(f"delete from {table} where regexp_matches(content, ?)", [mention_pattern(ids)])
    return found
