"""One writer at a time."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from scoring.base.errors import TransientError
from scoring.base.progress import log
from scoring.workspace.paths import Workspace


class Busy(TransientError):
    """Another command holds the workspace."""


def _holder(workspace: Workspace) -> str:
    try:
        return (workspace.state_folder / "holder").read_text(encoding="utf-8") or "another command"
    except OSError:
        return "another command"


def current_writer(workspace: Workspace) -> str | None:
    """Who holds the lock, if anyone. It never waits, and needs no right to write."""
    try:
        with (workspace.state_folder / "lock").open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return None
    except OSError:
        return _holder(workspace)
    return None


@contextmanager
def writer_lock(workspace: Workspace, purpose: str, timeout: float) -> Iterator[None]:
    """Hold the workspace's lock, or raise `Busy` if it is not free within `timeout` seconds."""
    workspace.state_folder.mkdir(exist_ok=True)
    lock = FileLock(workspace.state_folder / "lock")
    try:
        lock.acquire(timeout=min(timeout, 0.2))
    except Timeout:
        if timeout:
            log.info("Waiting up to %g s for the lock, held by %s.", timeout, _holder(workspace))
        try:
            lock.acquire(timeout=timeout)
        except Timeout:
            raise Busy(
                f"The workspace is locked by {_holder(workspace)}. "
                "Try again when it ends, or raise lock_timeout_seconds in scoring.toml."
            ) from None
    try:
        # The purpose and not the command line, which can hold a password or a person's id.
        with suppress(OSError):
            (workspace.state_folder / "holder").write_text(f"`{purpose}` (process {os.getpid()})", encoding="utf-8")
        yield
    finally:
        lock.release()
