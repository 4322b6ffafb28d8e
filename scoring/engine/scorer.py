"""Passing the rows of a query through a model, in batches."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from scoring.engine import inputs
from scoring.learning import drift
from scoring.learning.arrays import Array, Json
from scoring.store.database import Database

_BATCH_CELLS = 1_500_000
# Drift and blanks are counted on every row of a small batch, and on a part of a large one.
_PROFILED_ROWS = 8_192
# The file is read a few times and deleted. Only a column with few values gains from a dictionary.
_SCRATCH_PARQUET = {"compression": "none", "dictionary_pagesize_limit": 2**17, "write_statistics": False}


@dataclass(frozen=True)
class Scorer:
    """A stored model, and the query whose rows it scores.

    `query` returns the model's inputs, then `argument_count` more arguments for it, then columns to carry along.
    """

    model_type: Any
    artifact: Json
    query: str
    argument_count: int

    @cached_property
    def _model(self) -> Any:
        return self.model_type.from_json(self.artifact["model"])

    def _score(self, batch: Any) -> tuple[Any, Array]:
        count = len(self.artifact["inputs"])
        x, carried = inputs.matrix(batch, count), count + self.argument_count
        probability = self._model.probability(x, *(column.to_numpy() for column in batch.columns[count:carried]))
        step = len(x) // _PROFILED_ROWS + 1
        edges = [reference["edges"] for reference in self.artifact["reference"]]
        histograms = step * drift.histograms(np.column_stack([x[::step], probability[::step]]), edges)
        return batch.select(range(carried, batch.num_columns)).append_column(
            "probability", pa.array(probability)
        ), histograms

    def write(self, database: Database, file: Path, threads: int) -> Array:
        """Histograms of the inputs and the score, after writing the carried columns and probability to `file`."""
        count = len(self.artifact["inputs"])
        reader = database.batches(self.query, max(2048, _BATCH_CELLS // count))
        schema = pa.schema([*list(reader.schema)[count + self.argument_count :], ("probability", pa.float64())])
        total = np.zeros_like([reference["counts"] for reference in self.artifact["reference"]])
        pending: deque[Future[tuple[Any, Array]]] = deque()
        with (
            ThreadPoolExecutor(threads) as pool,
            pq.ParquetWriter(file, schema, **_SCRATCH_PARQUET) as writer,
        ):

            def drain(down_to: int) -> None:
                while len(pending) > down_to:
                    scored, histograms = pending.popleft().result()
                    writer.write_batch(scored)
                    total[:] += histograms

            for batch in reader:
                pending.append(pool.submit(self._score, batch))
                drain(threads)
            drain(0)
        return total
