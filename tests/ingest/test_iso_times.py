"""Times that a program wrote are read by a cast, and must come out as the careful reading has them."""

import pandas as pd
import pytest

from scoring.ingest import values


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y-%m-%d %H:%M:%S.%f", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S-05"])
@pytest.mark.parametrize("last", [None, "2024-02-30", "5 Jan 2024"])
def test_both_readings_store_the_same(ws, monkeypatch, form, last):
    times = pd.date_range("2024-01-01", periods=300, freq="4111s").strftime(form).tolist()
    table = pd.DataFrame({"id": range(301), "made_at": [*times, times[0]], "seen_at": [*times, last]})
    monkeypatch.setattr(values, "_SAMPLE_ROWS", 50)
    ws.table("quick", table, time="made_at")
    monkeypatch.setattr(values.Values, "is_iso", lambda self, cell: False)
    ws.table("careful", table, time="made_at")
    quick, careful = (
        ws.rows(f"select id, made_at, seen_at from raw.{name} order by 1") for name in ("quick", "careful")
    )
    assert quick == careful
    assert ws.count("raw.set_aside") == 2 * (last == "2024-02-30")
