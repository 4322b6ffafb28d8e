"""Numbers between NumPy and Arrow. Arrow's own conversions import pandas, a quarter of a small command's time."""

from typing import Any

import numpy as np
import pyarrow as pa


def to_arrow(numbers: Any) -> Any:
    buffer = pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, buffer])


def to_numpy(column: Any) -> Any:
    """A column of numbers, with NaN for null."""
    values = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    if not len(values) or not (pa.types.is_floating(values.type) or pa.types.is_integer(values.type)):
        return values.to_numpy(zero_copy_only=False)
    is_valid, data = values.buffers()
    numbers = np.from_dlpack(pa.Array.from_buffers(values.type, len(values), [None, data], offset=values.offset))
    if not values.null_count:
        return numbers
    bits = np.unpackbits(np.frombuffer(is_valid, np.uint8), bitorder="little")
    return np.where(bits[values.offset : values.offset + len(values)].view(bool), numbers, np.nan)
