"""The kinds of job that are installed. Each, built in or not, is an entry point in the group `scoring.kinds`."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from scoring.base.errors import ScoringError
from scoring.base.progress import log
from scoring.engine.kind import JobKind


@cache
def _entry_points() -> dict[str, EntryPoint]:
    return {point.name: point for point in sorted(entry_points(group="scoring.kinds"), key=lambda point: point.name)}


def names() -> list[str]:
    return list(_entry_points())


@cache
def named(name: str) -> JobKind[Any]:
    if name not in _entry_points():
        raise ScoringError(f"The kind {name} is not installed. Install the package that has it.")
    try:
        kind: JobKind[Any] = _entry_points()[name].load()()
    except Exception as error:
        raise ScoringError(f"The kind {name} cannot be loaded from {_entry_points()[name].value}: {error!r}") from error
    if kind.name != name:
        raise ScoringError(f"The entry point {name} gives a kind named {kind.name}. The two names must agree.")
    return kind


@cache
def installed() -> list[JobKind[Any]]:
    """Every kind that can be loaded. A broken one fails its own jobs, and no others."""
    kinds = []
    for name in names():
        try:
            kinds.append(named(name))
        except ScoringError as error:
            log.warning("%s", error)
    return kinds
