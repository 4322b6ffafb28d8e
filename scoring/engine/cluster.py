"""Sending partitions to a Dask cluster. Workers only compute; this process alone writes."""

import logging
import tempfile
import warnings
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from scoring.base.errors import ScoringError, TransientError
from scoring.base.progress import track
from scoring.base.version import VERSION
from scoring.engine.partition import Files, Task, Worker
from scoring.learning.arrays import Array

_CODEC = "zstd"
_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60
_ADVICE = "Start it, or remove dask_scheduler from scoring.toml to score on this machine."


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A client of the Dask scheduler, once it has a worker. Losing the cluster raises `TransientError`."""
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


def _packed(file: Path) -> bytes:
    return bytes(pa.compress(file.read_bytes(), _CODEC, asbytes=True))


def _unpack(data: bytes, file: Path) -> None:
    file.write_bytes(pa.input_stream(pa.py_buffer(data), compression=_CODEC).read())


def _contents(files: Files) -> dict[str, bytes]:
    return {table: _packed(file) for table, file in files.items()}


def _run(version: str, task: Task, own: Mapping[str, bytes], common: Mapping[str, bytes]) -> tuple[bytes, Array]:
    """One partition's scores as compressed Parquet, and its samples.

    This runs on a worker, which shares no disk with the warehouse.
    """
    if version != VERSION:
        raise ScoringError(
            f"A Dask worker has batch-scoring {VERSION} and this machine {version}. Install the same on both."
        )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = {table: folder / str(number) for number, table in enumerate([*own, *common])}
        for table, data in {**own, **common}.items():
            _unpack(data, files[table])
        with Worker(task, {table: files[table] for table in common}, folder / "spill", threads=1) as worker:
            sample = worker.score({table: files[table] for table in own}, folder / "scored.parquet")
        return _packed(folder / "scored.parquet"), sample


def score_partitions(client: Any, task: Task, partitions: Mapping[Path, Files], common: Files) -> list[Array]:
    """Each partition's samples, after writing its scores to the path that it is keyed by.

    Only a few partitions are in flight at once. Data travels inside tasks and is not scattered, so the scheduler can
    redo whatever a dead worker held.
    """
    waiting, pending, samples = deque(partitions.values()), deque[Any](), []
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(dict, _contents(common), pure=False)
        for output in track(list(partitions), "Scoring on the cluster"):
            while waiting and len(pending) <= 2 * thread_count(client):
                pending.append(client.submit(_run, VERSION, task, _contents(waiting.popleft()), shared, pure=False))
            scored, sample = _result(client, pending.popleft())
            _unpack(scored, output)
            samples.append(sample)
    return samples


def _result(client: Any, future: Any) -> tuple[bytes, Array]:
    while True:
        try:
            result: tuple[bytes, Array] = future.result(timeout=_CONNECT_SECONDS)
            return result
        except TimeoutError:
            if future.status == "error":
                raise
            _wait_for_a_worker(client)
