"""Handing work to a Dask cluster. Workers only compute; this process alone writes."""

import logging
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from scoring.base.errors import ScoringError, TransientError
from scoring.base.version import VERSION
from scoring.engine.partition import Query, Task, Worker, as_parquet
from scoring.learning.arrays import Array

_CODEC = "zstd"
_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60
_ADVICE = "Start it, or remove dask_scheduler from scoring.toml to score on this machine."
# A file on the cluster: Dask's future of its compressed bytes.
Held = Any
# The Parquet files of each table, by its name.
Tables = Mapping[str, Sequence[Held]]


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    """The cluster, once it has a worker. Losing it raises `TransientError`."""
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
    except OSError, ValueError:
        raise TransientError(f"The Dask scheduler at {address} cannot be reached. {_ADVICE}") from None
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            yield Cluster(client)
    except (CancelledError, ConnectionError, distributed.KilledWorker, distributed.comm.core.CommClosedError) as error:
        raise TransientError(
            f"The Dask cluster at {address} was lost during the run ({type(error).__name__}). {_ADVICE}"
        ) from None
    finally:
        client.close()


class Cluster:
    """Data travels inside tasks and is not scattered, so the scheduler can redo whatever a dead worker held."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self._wait_for_a_worker()
        self.result(self._submit(_check_release, VERSION))

    @property
    def thread_count(self) -> int:
        return max(1, sum(self.client.nthreads().values()))

    def send(self, file: Path) -> Held:
        held = self._submit(bytes, _packed(file))
        # Waiting keeps this process from holding more than one file at a time.
        self.wait(held)
        return held

    def wait(self, held: Held) -> None:
        """Wait until the file is there, without fetching it."""
        self.result(self._submit(len, held))

    def as_parquet(self, stream: Held) -> Held:
        return self._submit(_converted, stream)

    def query(self, query: Query, tables: Tables) -> Held:
        """The query's rows, as a Parquet file."""
        return self._submit(_queried, query, {table: list(files) for table, files in tables.items()})

    def score(self, task: Task, own: Mapping[str, Held], common: Mapping[str, Held]) -> Any:
        """The future of a partition's scores and its sample."""
        return self._submit(_scored, VERSION, task, dict(own), dict(common))

    def result(self, future: Any) -> Any:
        while True:
            try:
                return future.result(timeout=_CONNECT_SECONDS)
            except TimeoutError:
                if future.status == "error":
                    raise
                self._wait_for_a_worker()

    def _submit(self, function: Any, *arguments: Any) -> Any:
        return self.client.submit(function, *arguments, pure=False)

    def _wait_for_a_worker(self) -> None:
        try:
            self.client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise TransientError(f"The Dask cluster has had no worker for {_WORKER_SECONDS} s. {_ADVICE}") from None


def _packed(file: Path) -> bytes:
    return bytes(pa.compress(file.read_bytes(), _CODEC, asbytes=True))


def unpack(data: bytes, file: Path) -> Path:
    file.write_bytes(pa.input_stream(pa.py_buffer(data), compression=_CODEC).read())
    return file


# The rest runs on a worker, which shares no disk with the warehouse.


def _check_release(version: str) -> None:
    if version != VERSION:
        raise ScoringError(
            f"A Dask worker has batch-scoring {VERSION} and this machine {version}. Install the same on both."
        )


@contextmanager
def _folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def _converted(stream: bytes) -> bytes:
    with _folder() as folder:
        as_parquet(unpack(stream, folder / "stream"), folder / "rows")
        return _packed(folder / "rows")


def _queried(query: Query, tables: Mapping[str, Sequence[bytes]]) -> bytes:
    with _folder() as folder:
        files = {
            table: [unpack(data, folder / f"{number}.{part}") for part, data in enumerate(parts)]
            for number, (table, parts) in enumerate(tables.items())
        }
        query.write(files, folder / "rows", folder / "spill")
        return _packed(folder / "rows")


def _scored(version: str, task: Task, own: Mapping[str, bytes], common: Mapping[str, bytes]) -> tuple[bytes, Array]:
    _check_release(version)
    with _folder() as folder:
        files = {
            table: unpack(data, folder / str(number)) for number, (table, data) in enumerate({**own, **common}.items())
        }
        with Worker(task, {table: files[table] for table in common}, folder / "spill", threads=1) as worker:
            sample = worker.score({table: files[table] for table in own}, folder / "scored")
        return _packed(folder / "scored"), sample
