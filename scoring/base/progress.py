"""The log, and progress bars for when it goes to a terminal."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

log = logging.getLogger("scoring")
Advance = Callable[[], None]
_LINE_SECONDS = 30


@contextmanager
def _log_lines(title: str, total: int | None) -> Iterator[Advance]:
    """A stand-in for a progress bar that logs a line now and then, for when there is no terminal."""
    done, has_ended = 0, threading.Event()

    def advance() -> None:
        nonlocal done
        done += 1

    def tell() -> None:
        while not has_ended.wait(_LINE_SECONDS):
            log.info("%s: %s.", title, f"{done:,} of {total:,} done" if total else "still at work")

    threading.Thread(target=tell, daemon=True).start()
    try:
        yield advance
    finally:
        has_ended.set()


# The command line puts a drawn bar here when it has a terminal.
bar: Callable[[str, int | None], AbstractContextManager[Advance]] = _log_lines


def track[Item](items: Sequence[Item], title: str) -> Iterator[Item]:
    """The items one by one, with progress shown as they are taken."""
    with bar(title, len(items)) as advance:
        for item in items:
            yield item
            advance()


def working(title: str) -> AbstractContextManager[Advance]:
    """A context manager that shows that work of unknown length is going on."""
    return bar(title, None)
