"""Passing the rows of a query through a model, in batches."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from scoring.base.arrow import to_arrow, to_numpy
from scoring.engine import inputs
from scoring.learning.arrays import Array, Json
from scoring.store.database import Database

_BATCH_CELLS = 1_500_000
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
    further: Sequence[str] = ()

    @cached_property
    def _model(self) -> Any:
        return self.model_type.from_json(self.artifact["model"])

    def _score(self, batch: Any, drawn: Array) -> tuple[Any, Array]:
        """The batch's carried columns with their probability, and the inputs and probability of the drawn rows."""
        count = len(self.artifact["inputs"])
        x, carried = inputs.matrix(batch, count), count + self.argument_count
        arguments = map(to_numpy, batch.columns[count:carried])
        found = self._model.probabilities(x, *arguments) if self.further else [self._model.probability(x, *arguments)]
        scored = batch.select(range(carried, batch.num_columns))
        for column, values in zip(("probability", *self.further), found, strict=True):
            scored = scored.append_column(column, to_arrow(values))
        return scored, np.column_stack([x[drawn], found[0][drawn]])

    def write(self, database: Database, file: Path, threads: int, sample_rows: int) -> Array:
        """A random sample of inputs and scores, after writing the carried columns and probability to `file`."""
        count = len(self.artifact["inputs"])
        reader = database.batches(self.query, max(2048, _BATCH_CELLS // count))
        schema = pa.schema(
            [
                *list(reader.schema)[count + self.argument_count :],
                *((column, pa.float64()) for column in ("probability", *self.further)),
            ]
        )
        # Each row draws a lot, and the sample is the rows with the lowest. Few of a late batch's can be among them.
        random, limit, lots, parts = np.random.default_rng(0), 1.0, np.zeros(0), [np.zeros((0, count + 1))]
        pending: deque[Future[tuple[Any, Array]]] = deque()
        with (
            ThreadPoolExecutor(threads) as pool,
            pq.ParquetWriter(file, schema, **_SCRATCH_PARQUET) as writer,
        ):

            def drain(down_to: int) -> None:
                while len(pending) > down_to:
                    scored, sample = pending.popleft().result()
                    writer.write_batch(scored)
                    parts.append(sample)

            for batch in reader:
                own = random.random(batch.num_rows)
                if len(every := np.append(lots, own[own < limit])) > sample_rows:
                    limit = float(np.partition(every, sample_rows)[sample_rows])
                lots = np.append(lots, own[own < limit])
                pending.append(pool.submit(self._score, batch, np.flatnonzero(own < limit)))
                drain(threads)
            drain(0)
        return np.asarray(np.vstack(parts)[lots < limit])
