"""A data frame or an Arrow table, written as the Parquet file that it is then read from."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
lazy import pandas as pd

from scoring.base.cells import text_of
from scoring.base.errors import ScoringError


def write_frame(frame: Any, file: Path) -> None:
    if type(frame).__module__.startswith("pandas") and hasattr(frame, "columns"):
        frame = _from_pandas(frame)
    if not hasattr(frame, "__arrow_c_stream__") or not (hasattr(frame, "columns") or hasattr(frame, "schema")):
        raise ScoringError(
            f"A {type(frame).__name__} cannot be loaded. Give a path, or a pandas, Polars or Arrow table."
        )
    # Polars has types of its own for Arrow's newest readers, which Parquet lacks.
    batches = pa.RecordBatchReader.from_stream(frame.to_arrow() if hasattr(frame, "to_arrow") else frame)
    with pq.ParquetWriter(file, batches.schema) as writer:
        for batch in batches:
            writer.write_batch(batch)


def _from_pandas(frame: Any) -> Any:
    # An index is data if it has a name or holds more than positions.
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(drop=all(name in frame.columns for name in frame.index.names), allow_duplicates=True)
    columns = []
    for _, values in frame.items():
        plain = (
            values.astype(values.cat.categories.dtype if values.notna().all() else object)
            if values.dtype == "category"
            else values
        )
        if (
            plain.dtype == object
            or isinstance(plain.dtype, pd.PeriodDtype | pd.IntervalDtype)
            or plain.dtype.kind == "m"
        ):
            # Such a column may mix numbers and text, or hold what Parquet would store as a bare number.
            plain = plain.astype(object).map(text_of, na_action="ignore").astype("string")
        columns.append(pa.array(plain, from_pandas=True))
    names = [" ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in frame.columns]
    return pa.table(columns, names=names)
