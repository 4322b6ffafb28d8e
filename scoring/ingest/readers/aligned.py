"""Text whose columns are lined up, or merely parted, with spaces."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path

_RULE = re.compile(r"[\s=+-]*")
_SAMPLE_LINES = 200


def is_aligned(lines: Sequence[str], separator: str) -> bool:
    """Whether spaces part the first lines' columns, and the likeliest separator does not."""
    rows = [line.strip() for line in lines[:_SAMPLE_LINES] if not _RULE.fullmatch(line)]
    if len(rows) < 2 or separator in rows[0] or len(rows[0].split()) < 2:
        return False
    widths = {len(row.split()) for row in rows}
    has_gaps = sum("  " in row for row in rows) > len(rows) / 2
    # Below a title, every line of a CSV file has the separator equally often.
    counts = [row.count(separator) for row in rows]
    is_titled_csv = counts[-1] and counts[1:].count(counts[-1]) > 0.9 * len(counts[1:]) and not has_gaps
    return not is_titled_csv and (has_gaps or (len(widths) == 1 and widths.pop() > 2))


def as_tab_separated(file: Path, target: Path) -> Path:
    """A copy of the file with tabs between its columns, line for line."""
    widths = Counter(len(line.split()) for line in _lines(file) if line)
    ((width, count),) = widths.most_common(1)
    cuts = _column_starts(file) if len(widths) > 1 else []
    # A few lines out of line close the gaps. Parted at spaces, they alone are set aside.
    is_even = not cuts or (
        count >= 0.9 * widths.total() and len(cuts) < width == len(next(filter(None, _lines(file))).split())
    )
    with target.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream, delimiter="\t", lineterminator="\n").writerows(
            line.split() if is_even or not line else [line[start:end].strip() for start, end in pairwise([*cuts, None])]
            for line in _lines(file)
        )
    return target


def _lines(file: Path) -> Iterator[str]:
    with file.open(encoding="utf-8") as stream:
        yield from ("" if _RULE.fullmatch(line) else line.rstrip() for line in stream)


def _column_starts(file: Path) -> list[int]:
    """Where each column starts: after a position that is blank on every line."""
    used = 0
    for line in filter(None, _lines(file)):
        used |= int(re.sub(r"\S", "1", line[::-1]).translate({32: "0", 9: "0"}), 2)
    (header,) = islice(filter(None, _lines(file)), 1)
    spans = [match.span() for match in re.finditer("1+", f"{used:b}"[::-1])]
    is_right_aligned = len(header) == spans[-1][1] and header.startswith(" ")
    starts, is_open = list[int](), False
    # A span with no name, such as the time beside a date, belongs to the neighbour that the name is lined up with.
    for start, end in spans:
        is_named = bool(header[start:end].strip())
        if not starts or (not is_open and (is_named or is_right_aligned)):
            starts.append(start)
        is_open = is_right_aligned and not is_named
    return starts
