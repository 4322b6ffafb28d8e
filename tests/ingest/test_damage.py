"""A file that is cut or corrupted anywhere is refused by name, or loads rightly."""

import gzip
import io
import random
import zipfile

import pandas as pd
import pytest

import scoring

FRAME = pd.DataFrame(
    {"customer_id": [f"C{number:04}" for number in range(300)], "town": ["Köln", "Nice", "Graz"] * 100}
)
FRAME = FRAME.assign(seats=range(1000, 1300), plan="basic")
CSV = FRAME.to_csv(index=False).encode()


def written(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def zipped(buffer):
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", CSV)


def as_xls(buffer):
    import xlwt

    sheet = (book := xlwt.Workbook()).add_sheet("a")
    for row, cells in enumerate([FRAME.columns, *FRAME.to_numpy().tolist()]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(buffer)


WITH_CHECKSUMS = {
    "gzip": gzip.compress(CSV, mtime=0),
    "zip": written(zipped),
    "xlsx": written(lambda buffer: FRAME.to_excel(buffer, index=False)),
    "parquet": FRAME.to_parquet(write_page_checksum=True),
}
WITHOUT = {
    "csv": CSV,
    "utf-16": FRAME.to_csv(index=False).encode("utf-16"),
    "aligned": FRAME.to_string(index=False).encode(),
    "json": FRAME.to_json(orient="records").encode(),
    "jsonl": FRAME.to_json(orient="records", lines=True).encode(),
    "xls": written(as_xls),
}


@pytest.mark.parametrize("format_", [*WITH_CHECKSUMS, *WITHOUT])
def test_damage_ends_in_a_refusal_by_name_or_a_right_load(empty, tmp_path, format_):
    whole, chance = (WITH_CHECKSUMS | WITHOUT)[format_], random.Random(format_)
    truth = set(FRAME.astype(str).itertuples(index=False, name=None))
    for trial in range(12):
        at, size = chance.randrange(len(whole)), chance.choice([1, 4, 16])
        damaged = [
            whole[:at],
            whole[:at] + chance.randbytes(size) + whole[at + size :],
            whole[:at] + whole[at + size :],
        ][trial % 3]
        ws = empty.copy(tmp_path / str(trial) / "ws")
        try:
            ws.load("customers", ws.file(damaged, "damaged.bin"))
        except scoring.ScoringError as error:
            assert str(error).startswith("damaged.bin was refused")
            assert ws.count("loads") == 0
            continue
        stored = ws.frame("select * exclude (snapshot_date, load_id, churned) from raw.customers", "warehouse.duckdb")
        rows = {tuple(str(cell).removesuffix(".0") for cell in row[:4]) for row in stored.to_numpy()}
        # Without a checksum, nothing can tell a changed byte from the data. It must harm only the rows that it hit.
        assert rows == truth if format_ in WITH_CHECKSUMS else len(rows - truth) <= 2, (trial, at, size)
