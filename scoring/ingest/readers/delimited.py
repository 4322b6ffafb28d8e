"""CSV and its relatives, streamed through Arrow as text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from scoring.base.errors import ScoringError
from scoring.ingest import layout, limits
from scoring.ingest.readers import aligned
from scoring.ingest.sheet import BAD_ROW, Reading, Sheet, columns_of, write_cells

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_BLOCK_BYTES = 4 * limits.LINE_BYTES
_MOST_RAGGED_ROWS = 200_000
csv.field_size_limit(4 * _BLOCK_BYTES)


def read_delimited(file: Path, encoding: str, reading: Reading, *, was_aligned: bool = False) -> Sheet:
    with file.open(encoding="utf-8", newline="") as stream:
        head = stream.read(2 * limits.LINE_BYTES)
    lines = list(islice(io.StringIO(head, newline=""), 20 * layout.SAMPLE_ROWS))
    if max(map(len, lines), default=0) > limits.LINE_BYTES:
        raise limits.line_too_long()
    fits = {candidate: _fit(lines, candidate, reading) for candidate in (["\t"] if was_aligned else _SEPARATORS)}
    separator = max(fits, key=lambda candidate: fits[candidate])
    names, share, _ = fits[separator]
    # A title alone may have commas, and a column's name among them.
    if not was_aligned and not (names and share > 0.5) and aligned.is_aligned(lines, separator):
        tabs = aligned.as_tab_separated(file, reading.folder / "tabs.txt")
        sheet = read_delimited(tabs, encoding, reading, was_aligned=True)
        sheet.captions[:0] = aligned.titles(lines)
        return sheet
    sample, line_ends = _sample(lines, separator)
    limits.check_columns(max(map(len, sample), default=0))
    found = layout.find_layout(sample, reading.vocabulary)
    skipped_lines = line_ends[found.rows_before - 1] if found.rows_before else 0

    records = Records(file, len(found.header), separator, lines[:skipped_lines])
    ascii_columns = write_cells(reading.cells_file, len(found.header), records.batches())
    sheet = Sheet(
        reading.database,
        reading.cells_file,
        found.header,
        found.has_header,
        description=f"{encoding} text separated by {'spaces' if was_aligned else _SEPARATORS[separator]}",
        separator=separator,
        captions=found.titles,
        ascii_columns=ascii_columns,
        strips_quotes=any(f'{separator} "' in line for line in lines[: layout.SAMPLE_ROWS])
        and _is_spaced(lines, separator),
    )
    ragged = layout.remove_margins(sheet, found.header, records.ragged)
    width = len(found.header)
    sheet.set_aside(
        [
            (line, BAD_ROW, f"{len(cells)} fields where {width} are expected", separator.join(cells))
            for line, cells in ragged
        ]
    )
    return sheet


def _is_spaced(lines: list[str], separator: str) -> bool:
    """Whether a space follows every separator, which hides the quotes after it from a strict parser."""
    text = "".join(lines[: layout.SAMPLE_ROWS])
    return text.count(f"{separator} ") > 0.8 * text.count(separator)


def _sample(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the line on which each ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    numbered = [(row, reader.line_num) for row in islice(reader, layout.SAMPLE_ROWS)]
    return [row for row, _ in numbered], [line for _, line in numbered]


def _fit(lines: list[str], separator: str, reading: Reading) -> tuple[int, float, int]:
    """How well a separator explains the first rows: names found, rows of one width, and that width."""
    rows = [row for row in _sample(lines, separator)[0] if layout.filled(row)]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    names = max((reading.vocabulary.count(row[: limits.COLUMNS]) for row in rows[:20] if len(row) > 1), default=0)
    return names, count / max(len(rows), 1), width


class Records:
    """A file's rows of the expected width, with their line numbers. The others collect in `ragged`."""

    def __init__(self, file: Path, width: int, separator: str, skipped: list[str], *, quoted: bool = True) -> None:
        self._file, self._width, self._separator, self._is_quoted = file, width, separator, quoted
        self._skipped_bytes = len("".join(skipped).encode())
        self._next_record, self._next_line = 1, len(skipped) + 1
        self._unplaced: list[tuple[int, str]] = []
        self._mended: list[layout.Row] = []
        self.ragged: list[layout.Row] = []

    def batches(self) -> Iterator[list[Any]]:
        """Batches for `write_cells`: the line numbers, then each column's text."""
        if self._skipped_bytes >= self._file.stat().st_size:
            return
        names = [f"c{position}" for position in range(self._width)]
        with pa.OSFile(str(self._file)) as stream:
            stream.seek(self._skipped_bytes)
            try:
                # On one thread, Arrow numbers the rows that it cannot use.
                for batch in arrow_csv.open_csv(
                    stream,
                    arrow_csv.ReadOptions(use_threads=False, block_size=_BLOCK_BYTES, column_names=names),
                    arrow_csv.ParseOptions(
                        delimiter=self._separator,
                        quote_char='"' if self._is_quoted else False,
                        newlines_in_values=self._is_quoted,
                        ignore_empty_lines=False,
                        invalid_row_handler=self._note_invalid,
                    ),
                    arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
                ):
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
            if data is not None and b"\n" in data.to_pybytes():
                breaks = pc.count_substring(column, "\n").to_numpy()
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
