"""Sending partitions to a Dask cluster. Workers only compute; this process alone writes."""

import logging
import warnings
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from scoring.engine.partition import Files, Task, score_bytes
from scoring.errors import ScoringError, TransientError
from scoring.learning.arrays import Array
from scoring.progress import track
from scoring.version import VERSION

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60
_ADVICE = "Start it, or remove dask_scheduler from scoring.toml to score on this machine."


@contextmanager
def connected(address: str) -> Iterator[Any]:
    try:
        import distributed
    except ImportError:
        raise ScoringError(
            "dask_scheduler is set, but Dask is not installed. Install batch-scoring's `dask` extra."
        ) from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    client_type: Any = distributed.Client
    try:
        client = client_type(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise TransientError(f"The Dask scheduler at {address} cannot be reached. {_ADVICE}") from None
    try:
        _wait_for_a_worker(client)
        yield client
    except (CancelledError, ConnectionError, distributed.KilledWorker, distributed.comm.core.CommClosedError) as error:
        raise TransientError(
            f"The Dask cluster at {address} was lost during the run ({type(error).__name__}). {_ADVICE}"
        ) from None
    finally:
        client.close()


def _wait_for_a_worker(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except TimeoutError:
        raise TransientError(f"The Dask cluster has had no worker for {_WORKER_SECONDS} s. {_ADVICE}") from None


def thread_count(client: Any) -> int:
    return max(1, sum(client.nthreads().values()))


def _run(version: str, task: Task, own: Mapping[str, bytes], common: Mapping[str, bytes]) -> tuple[bytes, Array]:
    if version != VERSION:
        raise ScoringError(
            f"A Dask worker has batch-scoring {VERSION} and this machine {version}. Install the same on both."
        )
    return score_bytes(task, own, common)


def _contents(files: Files) -> dict[str, bytes]:
    return {table: file.read_bytes() for table, file in files.items()}


def score_partitions(
    client: Any, task: Task, partitions: Sequence[Files], common: Files
) -> Iterator[tuple[bytes, Array]]:
    """Each partition's result, once and in order, with only a few in flight.

    Data travels inside tasks and is not scattered, so the scheduler can redo whatever a dead worker held.
    """
    waiting, pending = deque(partitions), deque[Any]()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(dict, _contents(common), pure=False)
        for _ in track(partitions, "Scoring on the cluster"):
            while waiting and len(pending) <= 2 * thread_count(client):
                pending.append(client.submit(_run, VERSION, task, _contents(waiting.popleft()), shared, pure=False))
            yield _result(client, pending.popleft())


def _result(client: Any, future: Any) -> tuple[bytes, Array]:
    while True:
        try:
            result: tuple[bytes, Array] = future.result(timeout=_CONNECT_SECONDS)
            return result
        except TimeoutError:
            if future.status == "error":
                raise
            _wait_for_a_worker(client)
