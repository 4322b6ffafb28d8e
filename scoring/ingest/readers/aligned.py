"""Text whose columns are lined up, or merely parted, with spaces."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path

from scoring.base.errors import ScoringError

# A line of dashes, and the count that a database's shell prints last.
_RULE = re.compile(r"[\s=+-]*|\s*\(\d+ rows?[a-z ]*\)\s*")
# A date with its time is one value.
_WORD = re.compile(r"\S+(?: \d\d?:\d\d\S*)?")
_GAP = re.compile("  +")
_MOST_TITLE_LINES = 5
_SAMPLE_LINES = 200


def is_aligned(lines: Sequence[str], separator: str) -> bool:
    """Whether spaces part the first lines' columns, and the likeliest separator does not."""
    rows = [line.strip() for line in lines[len(titles(lines)) : _SAMPLE_LINES] if not _RULE.fullmatch(line)]
    if len(rows) < 2 or separator in rows[0] or len(rows[0].split()) < 2:
        return False
    widths = {len(row.split()) for row in rows}
    has_gaps = sum("  " in row for row in rows) > len(rows) / 2
    # Below a title, every line of a CSV file has the separator equally often.
    counts = [row.count(separator) for row in rows]
    is_titled_csv = counts[-1] and counts[1:].count(counts[-1]) > 0.9 * len(counts[1:]) and not has_gaps
    return not is_titled_csv and (has_gaps or (len(widths) == 1 and widths.pop() > 2))


def titles(lines: Sequence[str]) -> list[str]:
    """The lines above an early blank one, if none has columns as the table below has."""
    top = [line.strip() for line in lines[:_MOST_TITLE_LINES]]
    end = top.index("") if "" in top else 0
    below = [line.strip() for line in lines[end:] if not _RULE.fullmatch(line)]
    if len(below) <= max(1, end) or any(map(_RULE.fullmatch, top[:end])):
        return []
    most_gaps = max(1, len(_GAP.findall(below[0])) / 2)
    return top[:end] if all(len(_GAP.findall(line)) < most_gaps for line in top[:end]) else []


def as_tab_separated(file: Path, target: Path) -> Path:
    """A copy of the file with tabs between its columns, line for line."""
    widths = Counter(len(_WORD.findall(line)) for line in _lines(file) if line)
    header, cuts = next(filter(None, _lines(file))), _column_starts(file)
    width = len(header.split())
    # A few lines out of line close the gaps. Parted at spaces, they alone are set aside.
    is_even = len(cuts) != width and widths[width] >= 0.9 * widths.total()
    with target.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, delimiter="\t", lineterminator="\n")
        for number, line in enumerate(_lines(file), 1):
            cells = (
                _WORD.findall(line)
                if is_even or not line
                else [line[start:end].strip() for start, end in pairwise([*cuts, None])]
            )
            if any("  " in cell for cell in cells) or (line and len(cells) < 2 and not is_even):
                raise ScoringError(
                    f"Its columns are parted by spaces, but do not line up on line {number:,}. Save it as CSV."
                )
            writer.writerow(cells)
    return target


def _lines(file: Path) -> Iterator[str]:
    """The file's lines, with those that are not the table's made blank."""
    with file.open(encoding="utf-8") as stream:
        title = len(titles(list(islice(stream, _SAMPLE_LINES))))
        stream.seek(0)
        yield from (
            "" if number < title or _RULE.fullmatch(line) else line.rstrip() for number, line in enumerate(stream)
        )


def _column_starts(file: Path) -> list[int]:
    """Where each column starts: after a position that is blank on every line."""
    lines = filter(None, _lines(file))
    header, in_rows = next(lines), 0
    for line in lines:
        in_rows |= _filled(line)
    spans = [match.span() for match in re.finditer("1+", f"{in_rows | _filled(header):b}"[::-1])]
    names = [header[start:end].ljust(end - start) for start, end in spans]
    sample = islice(filter(None, _lines(file)), _SAMPLE_LINES)
    cells = (line[start:end].ljust(end - start) for line in sample for start, end in spans)
    is_right_aligned = sum(cell.startswith(" ") - cell.endswith(" ") for cell in cells) > 0
    starts, is_open, last_end = list[int](), False, 0
    # A span with no name, such as the time beside a date, or with no values, such as a name's second word, belongs to
    # the neighbour that it is lined up with.
    for (start, end), name, following in zip(spans, names, [*spans[1:], (0, 0)], strict=True):
        has_values = bool(in_rows >> start & (1 << end - start) - 1)
        is_beside = following[0] == end + 1 if is_right_aligned else start == last_end + 1
        is_whole = bool(name.strip()) and (has_values or not is_beside)
        if not starts or (not is_open and (is_whole or is_right_aligned)):
            starts.append(start)
        is_open, last_end = is_right_aligned and not is_whole, end
    return starts


def _filled(line: str) -> int:
    """A bit for each position of the line that is not blank."""
    return int(re.sub(r"\s", "0", re.sub(r"\S", "1", line[::-1])), 2)
