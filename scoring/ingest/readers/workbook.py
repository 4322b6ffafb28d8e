"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from scoring.base.cells import text_of
from scoring.base.errors import ScoringError, adding, listed, unknown
from scoring.ingest import headers, layout, limits
from scoring.ingest.cells import columns_of, write_texts
from scoring.ingest.sheet import Reading, Sheet

Row = tuple[int, list[str]]
# The first and last cell, each as its row and column from 0.
Range = tuple[tuple[int, int], tuple[int, int]]
_CELL_ADDRESS = re.compile(rb"""c [^>]*?\br=["']([A-Z]+)(\d+)["']""")


def read_workbook(file: Path, reading: Reading) -> Sheet:
    workbook = open_workbook(file)
    named = _named_sheet(workbook, reading)
    name = named or _only_table(workbook, reading)
    cells = workbook.get_sheet_by_name(name, load_merged_cells=True)
    rows = _rows(cells)
    sample = list(islice(rows, layout.SAMPLE_ROWS))
    found = layout.find_layout([row for _, row in sample], reading.vocabulary)
    width = len(found.header)
    limits.check_columns(width)
    data = _unmerged(chain(sample[found.rows_before :], rows), _merged_ranges(cells))
    batches = iter(lambda: list(islice(data, 20_000)), [])
    staged = write_texts(reading.cells_file, width, (columns_of(batch, width) for batch in batches))
    sheet = Sheet(reading, staged, found.header, found.has_header, f"sheet '{name}'", captions=found.titles)
    sheet.facts |= {"sheet": named, "sheet_names": workbook.sheet_names} if named else {}
    layout.remove_margins(sheet, found.header, [])
    return sheet


def _unmerged(rows: Iterable[Row], ranges: Iterable[Range]) -> Iterator[Row]:
    """The rows, with a cell that is merged over several of them repeated in each."""
    starting = defaultdict(list)
    for (top, column), (bottom, _) in ranges:
        starting[top + 1].append((column, bottom + 1))
    held: dict[int, tuple[str, int]] = {}
    for line, cells in rows:
        for column, (value, last_line) in held.items():
            cells[column] = value if line <= last_line else cells[column]
        held |= {column: (cells[column], last) for column, last in starting.get(line, ()) if 0 <= column < len(cells)}
        yield line, cells


def open_workbook(file: Path) -> CalamineWorkbook:
    if zipfile.is_zipfile(file):
        _check_size(file)
    try:
        with file.open("rb") as stream:
            return CalamineWorkbook.from_filelike(stream)
    except CalamineError as error:
        raise ScoringError(f"It cannot be read as a workbook ({error}). Save it again, with no password.") from None


def sheet_rows(workbook: CalamineWorkbook, name: str) -> Iterator[Row]:
    """Each row of the sheet, as its line number and its cells as text."""
    return _rows(workbook.get_sheet_by_name(name, load_merged_cells=False))


def unmerged_rows(workbook: CalamineWorkbook, name: str) -> Iterator[Row]:
    """The same, with a cell that is merged over several rows repeated in each."""
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
    return _unmerged(_rows(sheet), _merged_ranges(sheet))


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    if sheet.start is not None:
        for line, row in enumerate(sheet.iter_rows(), 1):
            yield line, [text_of(value) or "" for value in row]


def _merged_ranges(sheet: CalamineSheet) -> list[Range]:
    """The merged cells, with columns counted from the first that is used, as in the rows."""
    first = (sheet.start or (0, 0))[1]
    with suppress(MergedCellsNotSupported):
        return [((top, left - first), end) for (top, left), end in sheet.merged_cell_ranges]
    return []


def _check_size(file: Path) -> None:
    """Refuse a workbook that is too large to read.

    The reader holds a sheet as a full grid, so one far-off cell could take all memory.
    """
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
            raise ScoringError(f"It unpacks to over the limit of {limits.WORKBOOK_BYTES // 2**20} MB. Save it as CSV.")
        # The reader itself ignores checksums.
        if damaged := archive.testzip():
            raise zipfile.BadZipFile(f"{damaged} fails its checksum")
        for member in archive.namelist():
            if member.startswith("xl/worksheets/") and member.endswith(".xml"):
                with archive.open(member) as stream:
                    if _grid_size(stream) > limits.WORKBOOK_CELLS:
                        raise ScoringError(
                            f"A sheet spans over the limit of {limits.WORKBOOK_CELLS:,} cells. Save it as CSV."
                        )


def _grid_size(stream: Any) -> int:
    rows, columns, carried = 0, {b"A"}, b""
    for chunk in iter(partial(stream.read, 2**22), b""):
        if addresses := _CELL_ADDRESS.findall(carried + chunk):
            columns.update(letters for letters, _ in addresses)
            rows = max(rows, *{int(number) for _, number in addresses})
        carried = chunk[-200:]
    return rows * max(
        sum(26**place * (letter - 64) for place, letter in enumerate(letters[::-1])) for letters in columns
    )


def _named_sheet(workbook: CalamineWorkbook, reading: Reading) -> str | None:
    """The sheet that the user names, or named for earlier such workbooks."""
    names = workbook.sheet_names
    if wanted := reading.options.sheet:
        if name := headers.find(wanted, names):
            return name
        raise unknown("sheet", wanted, names)
    # A workbook that has gained a sheet, such as another month's, may want that one.
    earlier = {facts["sheet"] for facts in reading.earlier if set(names) <= set(facts.get("sheet_names", ()))}
    return earlier.pop() if len(earlier) == 1 and earlier <= set(names) else None


def _only_table(workbook: CalamineWorkbook, reading: Reading) -> str:
    names = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    if len(names) == 1:
        return names[0]
    tops = {name: [cells for _, cells in islice(sheet_rows(workbook, name), 50)] for name in names}
    # A cover or a page of notes has no rows of several cells, or no usual column names.
    used = [name for name in names if any(map(layout.filled, tops[name]))]
    wide = [name for name in used if any(len(layout.filled(row)) > 1 for row in tops[name])] or used
    tables = [name for name in wide if any(map(reading.vocabulary.count, tops[name]))] or wide
    if len(tables) != 1:
        raise ScoringError(
            f"It has the sheets {listed(tables)}. Choose one with --sheet." if tables else "It is empty.",
            *(adding("One of", "--sheet", sheet) for sheet in list(tables)[:8]),
        )
    return tables[0]
