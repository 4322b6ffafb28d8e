"""The errors that a user can act on, and the wording they share."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple

lazy import duckdb


class Remedy(NamedTuple):
    """A command that may put a refusal right: a whole one, or the refused one with more or other words."""

    # When to use it, as in "If the day comes first".
    when: str
    words: tuple[str, ...]
    is_whole: bool = False
    instead_of: str = ""


def adding(when: str, *words: object) -> Remedy:
    return Remedy(when, tuple(map(str, words)))


def running(when: str, *words: object) -> Remedy:
    return Remedy(when, tuple(map(str, words)), is_whole=True)


def swapping(when: str, given: str, word: str) -> Remedy:
    return Remedy(when, (word,), instead_of=given)


class ScoringError(Exception):
    """A refusal or failure whose message names the cause and the fix. The command line adds the `remedies`."""

    remedies: tuple[Remedy, ...] = ()

    def __init__(self, message: str, *remedies: Remedy) -> None:
        super().__init__(message)
        self.remedies = remedies


class TransientError(ScoringError):
    """A failure that may pass with nothing changed, such as a held lock or an unreachable cluster."""


def unknown(what: str, given: str, known: Iterable[str]) -> ScoringError:
    """An error for a name that does not exist, with near matches or else what there is."""
    names = list(known)
    if near := get_close_matches(given, names, n=5):
        return ScoringError(
            f"There is no {what} '{given}'. Did you mean {listed(near, 'or')}?", swapping("If so", given, near[0])
        )
    return ScoringError(f"There is no {what} '{given}'." + (f" There are: {listed(names, most=12)}." if names else ""))


def listed(items: Iterable[object], last: str = "and", most: int = 8) -> str:
    """The items as 'a, b and c', cut short after `most` of them."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def counted(number: int, noun: str) -> str:
    """The number with its noun, as in '1 day' or '1,200 days'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def is_interruption(error: BaseException) -> bool:
    """Whether the error is Ctrl-C during a query, which DuckDB raises as an ordinary error."""
    return not isinstance(error, ScoringError) and bool(re.search("(?i)query interrupted|^INTERRUPT Error", str(error)))


def is_machine_fault(error: BaseException) -> bool:
    """Whether the machine failed (disk, memory, lock, network) and not the data or the SQL."""
    faults = (
        TransientError,
        OSError,
        MemoryError,
        duckdb.IOException,
        duckdb.OutOfMemoryException,
        duckdb.FatalException,
        duckdb.TransactionException,
    )
    return isinstance(getattr(error, "orig", None) or error, faults)


def is_out_of_room(error: BaseException) -> bool:
    """Whether the disk or the memory is full, which no input can be blamed for."""
    error = getattr(error, "orig", None) or error
    is_full = is_machine_fault(error) and re.search("No space left|quota exceeded|File too large", str(error))
    return bool(is_full) or isinstance(error, duckdb.OutOfMemoryException | duckdb.FatalException)


def describe(error: BaseException) -> str:
    """One message for any error that reaches a user or the audit tables."""
    error = getattr(error, "orig", None) or error
    if isinstance(error, ScoringError):
        return str(error)
    if is_interruption(error):
        return "Interrupted. What was committed stays; run the command again to finish."
    if isinstance(error, MemoryError | duckdb.OutOfMemoryException):
        cause = str(error).partition("\n")[0]
        return f"Out of memory ({cause}). Free some disk, or raise memory_limit in scoring.toml."
    if is_machine_fault(error):
        return f"{error}\nCheck the free disk space and the folder's permissions, then run the command again."
    if isinstance(error, duckdb.Error):
        return str(error)
    return f"Unexpected {type(error).__name__}: {error}. Set SCORING_DEBUG=1 to see where."
