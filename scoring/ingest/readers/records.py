"""The rows of a delimited file as text, each with its line number."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from scoring.base.errors import ScoringError
from scoring.ingest import layout, limits
from scoring.ingest.cells import columns_of, holds, line_numbers
from scoring.ingest.readers import blocks

_CAREFUL_BYTES = 4 * limits.LINE_BYTES
_MOST_RAGGED_ROWS = 200_000
csv.field_size_limit(4 * _CAREFUL_BYTES)


class Records:
    """A file's rows of the expected width, with their line numbers. The others collect in `ragged`."""

    def __init__(self, file: Path, width: int, separator: str, skipped: list[str], *, quoted: bool = True) -> None:
        self._file, self._width, self._separator, self._is_quoted = file, width, separator, quoted
        self._start = len("".join(skipped).encode())
        self._next_record, self._next_line = 1, len(skipped) + 1
        self._unplaced: list[tuple[int, str]] = []
        self._mended: list[layout.Row] = []
        self.ragged: list[layout.Row] = []

    def batches(self, threads: int) -> Iterator[list[Any]]:
        """Batches for `write_cells`. They are parsed side by side for as long as each line is one whole row."""
        with suppress(blocks.Irregular):
            for size, table in blocks.parsed(self._file, self._start, self._regular_block, threads, blocks.BLOCK_BYTES):
                yield [line_numbers(self._next_line, len(table)), *table.columns]
                self._start += size
                self._next_line += len(table)
        if self._start < self._file.stat().st_size:
            yield from self._careful_batches()

    def _options(self, block_size: int, is_quoted: bool, **parsing: Any) -> tuple[Any, Any, Any]:
        names = [f"c{position}" for position in range(self._width)]
        return (
            arrow_csv.ReadOptions(use_threads=False, block_size=block_size, column_names=names),
            arrow_csv.ParseOptions(
                delimiter=self._separator,
                quote_char='"' if is_quoted else False,
                ignore_empty_lines=False,
                **parsing,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                check_utf8=False,
                null_values=[""],
                strings_can_be_null=True,
            ),
        )

    def _regular_block(self, block: bytes) -> Any:
        has_quotes = self._is_quoted and b'"' in block
        try:
            table = arrow_csv.read_csv(pa.py_buffer(block), *self._options(len(block) + 1, has_quotes))
        except pa.ArrowInvalid:
            raise blocks.Irregular from None
        # A quoted value can span lines, and so the end of the block.
        is_open = has_quotes and any(holds(column, b"\n") for column in table.columns)
        if is_open or len(table) != np.count_nonzero(blocks.line_breaks(block)) + 1:
            raise blocks.Irregular
        return table

    def _careful_batches(self) -> Iterator[list[Any]]:
        options = self._options(
            _CAREFUL_BYTES, self._is_quoted, newlines_in_values=self._is_quoted, invalid_row_handler=self._note_invalid
        )
        with pa.OSFile(str(self._file)) as stream:
            stream.seek(self._start)
            try:
                # On one thread, Arrow numbers the rows that it cannot use.
                for batch in arrow_csv.open_csv(stream, *options):
                    yield [self._line_numbers(self._line_counts(batch)), *batch.columns]
                    yield from self._mended_batch()
            except pa.ArrowInvalid as error:
                raise self._explained(error) from None
        self._line_numbers(np.ones(0, dtype=np.int64))
        yield from self._mended_batch()

    def _mended_batch(self) -> Iterator[list[Any]]:
        if self._mended:
            yield columns_of(self._mended, self._width)
            self._mended = []

    def _explained(self, error: Exception) -> ScoringError:
        if "straddl" in str(error):
            return limits.line_too_long()
        if self._has_too_many_ragged():
            return ScoringError(f"Over {_MOST_RAGGED_ROWS:,} of its rows lack the {self._width} fields of its header.")
        return ScoringError(f"It cannot be read as CSV: {error}")

    def _has_too_many_ragged(self) -> bool:
        return len(self.ragged) > _MOST_RAGGED_ROWS

    def _note_invalid(self, row: Any) -> str:
        self._unplaced.append((row.number, row.text))
        return "error" if self._has_too_many_ragged() else "skip"

    def _line_counts(self, batch: Any) -> Any:
        """The lines that each row takes up, which is more than one where a quoted value has line breaks."""
        counts = np.ones(batch.num_rows, dtype=np.int64)
        for column in batch.columns:
            data = column.buffers()[2]
            if (
                data is not None
                and data.size > limits.LINE_BYTES
                and pc.max(pc.binary_length(column)).as_py() > limits.LINE_BYTES
            ):
                raise limits.line_too_long()
            if holds(column, b"\n"):
                breaks = pc.count_substring(column, "\n").fill_null(0).to_numpy()
                for index in np.flatnonzero(breaks):
                    self._refuse_swallowed_rows(column[index].as_py(), self._next_line + counts[:index].sum())
                counts += breaks
        return counts

    def _refuse_swallowed_rows(self, value: str, line: int) -> None:
        """Raise if the value seems to hold whole rows, as happens after a quotation mark that is not closed."""
        later = re.split(r"\r\n|\r|\n", value)[1:]
        whole = sum(text.count(self._separator) == self._width - 1 for text in later)
        if self._width > 2 and whole > len(later) / 2:
            raise ScoringError(f"A quotation mark near line {line:,} is not closed, and takes in the rows after it.")

    def _line_numbers(self, counts: Any) -> Any:
        """The line number of each of a batch's rows.

        The invalid rows that fall among them are numbered too, and are mended or added to `ragged`.
        """
        placed = 0
        while placed < len(self._unplaced) and self._unplaced[placed][0] <= self._next_record + len(counts) + placed:
            placed += 1
        invalid, self._unplaced = self._unplaced[:placed], self._unplaced[placed:]
        positions = np.array([number - self._next_record for number, _ in invalid], dtype=np.int64)
        is_valid = np.ones(len(counts) + placed, dtype=bool)
        is_valid[positions] = False
        spans = np.ones(len(is_valid), dtype=np.int64)
        spans[is_valid] = counts
        spans[positions] = [text.count("\n") + 1 for _, text in invalid]
        lines = self._next_line + np.cumsum(spans) - spans
        for position, (_, text) in zip(positions, invalid, strict=True):
            self._sort_invalid(int(lines[position]), text)
        self._next_record += len(spans)
        self._next_line += int(spans.sum())
        return lines[is_valid]

    def _sort_invalid(self, line: int, text: str) -> None:
        if len(text) > limits.LINE_BYTES:
            raise limits.line_too_long()
        self._refuse_swallowed_rows(text.rstrip(), line)
        cells = next(csv.reader(io.StringIO(text, newline=""), delimiter=self._separator, skipinitialspace=True), [])
        if len(cells) >= self._width and not layout.filled(cells[self._width :]):
            self._mended.append((line, cells))
        elif layout.filled(cells):
            self.ragged.append((line, cells))
