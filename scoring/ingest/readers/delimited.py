"""CSV and its relatives: finding the separator, the header and the margins."""

import csv
import io
from collections import Counter
from itertools import islice
from pathlib import Path

from scoring.ingest import layout, limits
from scoring.ingest.cells import write_texts
from scoring.ingest.readers import aligned
from scoring.ingest.readers.records import Records
from scoring.ingest.sheet import BAD_ROW, Reading, Sheet

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}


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
    sheet = Sheet(
        reading,
        write_texts(reading.cells_file, len(found.header), records.batches(reading.threads)),
        found.header,
        found.has_header,
        description=f"{encoding} text separated by {'spaces' if was_aligned else _SEPARATORS[separator]}",
        separator=separator,
        captions=found.titles,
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
