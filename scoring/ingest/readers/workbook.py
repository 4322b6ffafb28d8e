"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from scoring.base.errors import ScoringError, listed, unknown
from scoring.ingest import headers, layout, limits
from scoring.ingest.sheet import Reading, Sheet, columns_of, text_of, write_cells

_CELL_ADDRESS = re.compile(rb"""c [^>]*?\br=["']([A-Z]+)(\d+)["']""")


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return any(name.startswith("xl/workbook.") or name == "content.xml" for name in archive.namelist())


def read_workbook(file: Path, reading: Reading) -> Sheet:
    workbook = open_workbook(file)
    name = _choose_sheet(workbook, reading)
    rows = sheet_rows(workbook, name)
    sample = list(islice(rows, layout.SAMPLE_ROWS))
    found = layout.find_layout([cells for _, cells in sample], reading.vocabulary)
    width = len(found.header)
    limits.check_columns(width)
    data = chain(sample[found.rows_before :], rows)
    batches = iter(lambda: list(islice(data, 20_000)), [])
    write_cells(reading.cells_file, width, (columns_of(batch, width) for batch in batches))
    sheet = Sheet(
        reading.database, reading.cells_file, found.header, found.has_header, f"sheet '{name}'", captions=found.titles
    )
    layout.remove_margins(sheet, found.header, [])
    return sheet


def open_workbook(file: Path) -> CalamineWorkbook:
    if zipfile.is_zipfile(file):
        _check_size(file)
    try:
        with file.open("rb") as stream:
            return CalamineWorkbook.from_filelike(stream)
    except CalamineError as error:
        raise ScoringError(f"It cannot be read as a workbook ({error}). Save it again, with no password.") from None


def sheet_rows(workbook: CalamineWorkbook, name: str) -> Iterator[tuple[int, list[str]]]:
    """Each row of the sheet, as its line number and its cells as text."""
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    except CalamineError as error:
        raise ScoringError(f"Its sheet '{name}' cannot be read ({error}). Save it again.") from None
    if sheet.start is not None:
        for line, row in enumerate(sheet.iter_rows(), 1):
            yield line, [text_of(value) or "" for value in row]


def _check_size(file: Path) -> None:
    """Refuse a workbook that is too large to read.

    The reader holds a sheet as a full grid, so one far-off cell could take all memory.
    """
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
            raise ScoringError(f"It unpacks to over the limit of {limits.WORKBOOK_BYTES // 2**20} MB. Save it as CSV.")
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


def _choose_sheet(workbook: CalamineWorkbook, reading: Reading) -> str:
    if wanted := reading.options.sheet:
        if name := headers.find(wanted, workbook.sheet_names):
            return name
        raise unknown("sheet", wanted, workbook.sheet_names)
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
            f"It has the sheets {listed(tables)}. Choose one with --sheet." if tables else "It is empty."
        )
    return tables[0]
