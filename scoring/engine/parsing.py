"""What a query reads and means, from DuckDB's own parse of it, and the refusal of SQL that could look ahead."""

import json
from collections.abc import Collection, Iterator
from functools import cache, lru_cache
from typing import Any

from scoring.base.errors import ScoringError, listed
from scoring.store.database import Database

_CLOCK_WORDS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
_CLOCK = {
    *_CLOCK_WORDS, "now", "today", "ago", "get_current_time", "get_current_timestamp", "transaction_timestamp",
    "current_localtime", "current_localtimestamp", "pg_conf_load_time", "pg_postmaster_start_time", "uuidv7",
}  # fmt: skip
_UNREPEATABLE = {
    "random", "setseed", "uuid", "uuidv4", "gen_random_uuid", "nextval", "currval", "setval", "current_setting",
    "txid_current", "current_transaction_id", "current_connection_id", "current_query_id", "stats", "write_log",
    "getenv",
}  # fmt: skip
_TABLE_FUNCTIONS = {"range", "generate_series", "unnest", "json_each", "json_tree"}


@cache
def _parser() -> Database:
    return Database(threads=1)


@lru_cache(maxsize=256)
def _tree(sql: str) -> dict[str, Any]:
    """The parse tree without positions in the text, so that comments and spacing leave no trace."""

    def without_positions(node: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in node.items() if not key.startswith("query_location")}

    with _parser().connection.cursor() as cursor:
        ((text,),) = cursor.execute("select json_serialize_sql(?)", [sql]).fetchall()
    tree: dict[str, Any] = json.loads(text, object_hook=without_positions)
    return tree


def meaning(sql: str) -> object:
    """A value that is equal for queries that differ only in comments, spacing or the case of keywords."""
    tree = _tree(sql)
    return sql if tree["error"] else tree["statements"]


@lru_cache(maxsize=256)
def _all_uses(sql: str) -> tuple[tuple[str, str], ...]:
    return tuple(dict.fromkeys(_uses(_tree(sql).get("statements", []), frozenset())))


def tables_read(sql: str, schema: str) -> set[str]:
    """The names of the tables in one schema that a query reads; none if it cannot be parsed."""
    tables = (name.partition(".") for what, name in _all_uses(sql) if what == "table")
    return {table for own_schema, _, table in tables if own_schema == schema}


def vet(sql: str, where: str, allowed: Collection[str]) -> None:
    """Refuse a query that reads any other table, or could give another answer tomorrow. `where` names its file."""
    tree = _tree(sql)
    if tree["error"] and tree["error_type"] == "parser":
        line = sql[: int(tree.get("position", 0))].count("\n") + 1
        raise ScoringError(f"{where} has an error on line {line}: {tree['error_message']}")
    if tree["error"] or len(tree["statements"]) != 1:
        raise ScoringError(f"{where} should hold one SELECT query and nothing else.")
    for what, name in _all_uses(sql):
        if what == "clock":
            raise ScoringError(f"{where} reads the clock with {name}. Use getvariable('as_of'), the day being scored.")
        if what == "other":
            raise ScoringError(f"{where} uses {name}, which would not give the same result twice. Remove it.")
        if name in allowed:
            continue
        choices = listed(sorted(allowed), most=20)
        if allowed and name.startswith("known."):
            raise ScoringError(
                f"{where} reads {name}, but there is no such table. There are {choices}. "
                f"To make it: scoring load table FILE --name {name.removeprefix('known.')}"
            )
        raise ScoringError(
            f"{where} reads {name}. So that nothing can look ahead, it may read only {choices or 'its own row'}."
        )


def _uses(node: Any, named_queries: frozenset[str]) -> Iterator[tuple[str, str]]:
    if isinstance(node, list):
        for child in node:
            yield from _uses(child, named_queries)
    if not isinstance(node, dict):
        return
    if node.get("type") == "RECURSIVE_CTE_NODE":
        named_queries |= {node["cte_name"].lower()}
    for entry in node.get("cte_map", {}).get("map", []):
        yield from _uses(entry["value"], named_queries)
        named_queries |= {entry["key"].lower()}
    yield from _own_use(node, named_queries)
    yield from _uses([child for key, child in node.items() if key != "cte_map"], named_queries)


def _own_use(node: dict[str, Any], named_queries: frozenset[str]) -> Iterator[tuple[str, str]]:
    type_ = str(node.get("type"))
    if type_ == "BASE_TABLE":
        path = [part.lower() for part in node["qualified_name"]["path"]]
        if len(path) > 1 or path[0] not in named_queries:
            yield "table", ".".join(path)
    elif type_ == "TABLE_FUNCTION" and (name := node["function"]["function_name"].lower()) not in _TABLE_FUNCTIONS:
        yield "table", f"{name}(...)"
    elif type_ == "SHOW_REF":
        yield "table", "the catalog"
    elif type_.endswith("_QUERY_NODE"):
        yield "other", "a statement that writes"
    elif type_ == "COLUMN_REF" and (name := node["column_names"][-1].lower()) in _CLOCK_WORDS:
        yield "clock", name
    elif type_ == "FUNCTION":
        name = node["function_name"].lower()
        # With one argument, age() counts from today. `x.age()` has none, and `x.age(y)` is refused with it.
        if name in _CLOCK or (name == "age" and len(node["arguments"]) < 2):
            yield "clock", f"{name}()"
        elif name in _UNREPEATABLE:
            yield "other", f"{name}()"
    if node.get("sample"):
        yield "other", "a sample"
