"""Refusing SQL that could look ahead, or give another answer tomorrow. It works on DuckDB's own parse tree."""

import json
from collections.abc import Collection, Iterator
from typing import Any

from scoring.errors import ScoringError, listed
from scoring.store.database import Database
from scoring.workspace import SOURCES

KNOWN_TABLES = frozenset(f"known.{source}" for source in SOURCES)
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


def tables_read(database: Database, sql: str, where: str, allowed: Collection[str] = KNOWN_TABLES) -> set[str]:
    """The tables that a query reads, or an error if it reads anything else. `where` names its file."""
    tree = json.loads(database.value("select json_serialize_sql(?)", [sql]))
    if tree["error"] and tree["error_type"] == "parser":
        line = sql[: int(tree.get("position", 0))].count("\n") + 1
        raise ScoringError(f"{where} has an error on line {line}: {tree['error_message']}")
    if tree["error"] or len(tree["statements"]) != 1:
        raise ScoringError(f"{where} should hold one SELECT query and nothing else.")
    read = set()
    for what, name in _uses(tree["statements"][0], frozenset()):
        if what == "table" and name in allowed:
            read.add(name)
        elif what == "table":
            raise ScoringError(
                f"{where} reads {name}. So that nothing can look ahead, it may read only "
                f"{listed(sorted(allowed)) or 'its own row'}."
            )
        elif what == "clock":
            raise ScoringError(f"{where} reads the clock with {name}. Use getvariable('as_of'), the day being scored.")
        else:
            raise ScoringError(f"{where} uses {name}, which would not give the same result twice. Remove it.")
    return read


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
