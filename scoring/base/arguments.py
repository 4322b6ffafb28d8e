"""Arguments of the Python API, as a notebook would give them."""

from collections.abc import Iterable

# One name, or several.
Names = str | Iterable[str]


def as_names(given: Names) -> tuple[str, ...]:
    """A text is one name, and not its letters. An id may be a number."""
    return tuple(map(str, given)) if isinstance(given, Iterable) and not isinstance(given, str) else (str(given),)
