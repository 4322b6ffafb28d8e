"""The log, and progress bars for when it goes to a terminal."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

log = logging.getLogger("scoring")
Item = TypeVar("Item")
Advance = Callable[[], None]


@contextmanager
def _no_bar(title: str, total: int | None) -> Iterator[Advance]:
    yield lambda: None


# The command line puts a drawn bar here when it has a terminal.
bar: Callable[[str, int | None], AbstractContextManager[Advance]] = _no_bar


def track(items: Sequence[Item], title: str) -> Iterator[Item]:
    with bar(title, len(items)) as advance:
        for item in items:
            yield item
            advance()


def working(title: str) -> AbstractContextManager[Advance]:
    """Show that work of unknown length is going on."""
    return bar(title, None)
