"""Every source that a workspace has: the built-in ones, and the user's own tables."""

import pkgutil
from functools import cache
from importlib import import_module

from scoring.base.errors import ScoringError, unknown
from scoring.base.sqltext import select_list
from scoring.sources import builtin
from scoring.sources.own_table import OwnTable
from scoring.sources.source import PointInTime, Source
from scoring.store.loads import Loads
from scoring.workspace.paths import Workspace

OWN_TABLE = "table"
# The inbox's own folders, and the table of rows set aside.
_RESERVED = (OWN_TABLE, "loaded", "refused", "set_aside")
_LONGEST_NAME = 63


@cache
def built_in() -> dict[str, Source]:
    modules = (import_module(f"{builtin.__name__}.{module.name}") for module in pkgutil.iter_modules(builtin.__path__))
    return {module.SOURCE.name: module.SOURCE for module in modules}


def sources(loads: Loads) -> dict[str, Source]:
    """The sources by name. An own table exists from its first load on."""
    own = dict.fromkeys(load.kind for load in loads.every if load.kind not in built_in())
    return built_in() | {name: _own_table(name, loads) for name in own}


def _own_table(name: str, loads: Loads) -> Source:
    return OwnTable(name, loads, list(built_in().values()))


def to_load(loads: Loads, kind: str, table_name: str | None) -> Source:
    """The source that `load KIND` means. Only `load table` with a name makes a new one."""
    every = sources(loads)
    if kind.lower() == OWN_TABLE:
        return _own_table(_checked_name(table_name), loads)
    if kind.lower() not in every:
        misspelt = unknown("kind of data or table", kind, every)
        raise ScoringError(
            f"{misspelt} To make a table of your own, use `scoring load table FILE --name NAME`.", *misspelt.remedies
        )
    if table_name and table_name.lower() != kind.lower():
        raise ScoringError(f"--name is for `load table`, not for {kind}.")
    return every[kind.lower()]


def _checked_name(written: str | None) -> str:
    if not written:
        raise ScoringError("Name the table, as in `scoring load table FILE --name invoices`.")
    name = written.lower()
    if not name.isidentifier() or len(name) > _LONGEST_NAME:
        raise ScoringError(
            f"--name {written!r} should be up to {_LONGEST_NAME} letters, digits and underscores, with no digit first, "
            "such as support_tickets."
        )
    if name in built_in():
        raise ScoringError(f"{name} is built in. Use `scoring load {name}`, or choose another --name.")
    if name in _RESERVED or any(f"raw.{name}" in source.tables for source in built_in().values()):
        raise ScoringError(f"The name {name} is taken by the product. Choose another --name.")
    return name


def known(source: Source, point: PointInTime) -> str:
    """The query behind `known.<name>`, also for a source whose first load has yet to make its table."""
    if point.loads.of(source.name) or source.tables[0] in point.warehouse.tables_in("raw"):
        return source.known(point)
    empty = {column: f"null::{type_}" for column, type_ in source.columns.items() if column != "load_id"}
    return f"select {select_list(empty)} where false"


def make_inbox(workspace: Workspace, loads: Loads) -> None:
    """Give each source its folder in the inbox."""
    for name in sources(loads):
        (workspace.inbox / name).mkdir(parents=True, exist_ok=True)
