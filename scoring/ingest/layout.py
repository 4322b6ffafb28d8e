"""Telling the table from what people put around it: titles, units, totals and footnotes."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from scoring.base.errors import ScoringError
from scoring.base.sqltext import literal
from scoring.ingest import headers
from scoring.ingest.sheet import NOT_DATA, Sheet

Row = tuple[int, Sequence[str]]
SAMPLE_ROWS = 200
_MOST_TITLE_ROWS = 50
_NUMBER_OR_DATE = re.compile(r"[\s$€£¥(+-]*\d[\d\s.,:/eE+-]*[%‰)]?")
_TOTALS = {"total", "totals", "grandtotal", "sum", "合计", "总计", "总和"}
_RULE = re.compile(r"[-=_]{3,}")
_PROSE = re.compile(r"\s|[:：。]|^[#*`]")


@dataclass(frozen=True)
class Layout:
    header: list[str]
    has_header: bool
    # The rows of the sample that come before the data, header included.
    rows_before: int
    titles: list[str]


def filled(cells: Sequence[str | None]) -> list[str]:
    """The cells that are not blank, stripped."""
    return [cell.strip() for cell in cells if cell and cell.strip()]


def _is_number(cell: str | None) -> bool:
    return bool(cell and _NUMBER_OR_DATE.fullmatch(cell.strip()))


def find_layout(sample: Sequence[Sequence[str]], vocabulary: headers.Vocabulary) -> Layout:
    """The header, titles and start of the data, judged from a file's first rows."""
    counts = [len(filled(row)) for row in sample]
    if not any(counts):
        raise ScoringError("It is empty.")
    usual = sorted(filter(None, counts))[sum(map(bool, counts)) // 2]
    top = range(min(len(sample), _MOST_TITLE_ROWS))
    first_full = next(index for index, count in enumerate(counts) if count > 0.6 * usual)
    named = {index: vocabulary.count(sample[index]) for index in top if counts[index] >= usual / 2}
    best = max(named, key=lambda index: (named[index], counts[index] >= usual, -index), default=first_full)
    # One usual name among numbers, below a full row, is a value such as 'Churned' and no header.
    is_value = named.get(best) == 1 and best > first_full and any(map(_is_number, sample[best]))
    at = best if named.get(best) and not is_value else first_full
    has_header = bool(named.get(at)) or not any(map(_is_number, sample[at]))
    start = at + has_header
    header = list(sample[at]) if has_header else [""] * len(sample[at])
    titles = [" ".join(filled(row)) for row in sample[:at]]
    return Layout(_fitted(header, sample[start:]), has_header, start, titles)


def _fitted(header: list[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """The header at the rows' width, where the two differ only by separators at the end of the line."""
    widths = Counter(len(row) for row in rows if filled(row))
    width = widths.most_common(1)[0][0] if widths else len(header)
    if width < len(header) and not filled(header[width:]):
        return header[:width]
    if width > len(header) and not any(filled(row[len(header) :]) for row in rows if len(row) == width):
        return header + [""] * (width - len(header))
    return header


def remove_margins(sheet: Sheet, written_header: Sequence[str], ragged: Sequence[Row]) -> list[Row]:
    """The ragged rows that remain after setting aside units, totals, footnotes and repeated headers."""
    head = sheet.text_rows("limit 20")
    last_line = sheet.database.value(f"select max(line) from {sheet.cells}") or 0
    tail = sheet.text_rows(f"where line > {last_line - 100}")
    margins = {
        **_units(head),
        **_footer(sorted([*tail, *(row for row in ragged if row[0] > last_line - 100)]), len(sheet.header)),
        **_repeated_headers(sheet, written_header),
    }
    sheet.captions += [" ".join(filled(cells)) for _, cells in margins.values()]
    joined = (sheet.separator or ",").join
    sheet.set_aside([(line, NOT_DATA, what, joined(filled(cells))) for line, (what, cells) in margins.items()])
    sheet.exclude(list(margins))
    return [row for row in ragged if row[0] not in margins]


Margins = dict[int, tuple[str, Sequence[str]]]


def _units(head: Sequence[Row]) -> Margins:
    """The first row, if it is a row of units: only words, and only above numbers."""
    if len(head) < 3:
        return {}
    line, cells = head[0]
    for position, cell in enumerate(cells):
        below = filled([row[position] for _, row in head[1:]])
        if cell and (_is_number(cell) or not below or sum(map(_is_number, below)) < 0.8 * len(below)):
            return {}
    return {line: ("a row of units", cells)}


def _footer(tail: Sequence[Row], width: int) -> Margins:
    """The rows of totals and the footnotes at the end of the table."""
    margins: Margins = {}
    lone = list(takewhile(lambda row: width > 1 and len(filled(row[1])) == 1, reversed(tail)))
    # Below a rule, a line of one word is still part of the notes.
    rule = min((line for line, cells in lone if _RULE.fullmatch(filled(cells)[0])), default=math.inf)
    for line, cells in reversed(tail):
        words = filled(cells)
        if line >= rule:
            margins[line] = ("a footnote", cells)
        elif headers.key(words[0]).rstrip(":") in _TOTALS:
            margins[line] = ("a row of totals", cells)
        elif width > 1 and _PROSE.search(words[0]) and (len(words) == 1 or _is_prose(cells, width)):
            margins[line] = ("a footnote", cells)
        else:
            break
    return margins


def _is_prose(cells: Sequence[str], width: int) -> bool:
    """Whether the cells are one sentence, split at its own commas."""
    return len(cells) != width and (bool(re.search(r"[:：]\s*\D|^[#*]", cells[0])) or cells[-1].startswith(" "))


def _repeated_headers(sheet: Sheet, written: Sequence[str]) -> Margins:
    tests = [
        f"c{position} = {literal(name.strip())}"
        for position, name in enumerate(written)
        if name.strip().isprintable() and name.strip()
    ]
    is_ruled_out = any(
        any(map(str.isalpha, name)) and not sheet.survey(f"c{position}").has_letters
        for position, name in enumerate(written)
    )
    if not tests or is_ruled_out:
        return {}
    lines = sheet.database.column(f"select line from {sheet.cells} where {' and '.join(tests[:4])} limit 10000")
    return dict.fromkeys(lines, ("the header again", written))
