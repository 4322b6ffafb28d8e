"""Make the frozen workspace of synthetic data that later releases must open.

Run it with the release to freeze installed: python freeze.py FOLDER ARCHIVE.tar.xz
"""

import sys
import tarfile
from datetime import date, timedelta
from pathlib import Path

import scoring
from scoring.synthetic import data

DAY = date(2025, 3, 1)
MONTHS = [date(2024, 9, 30), date(2024, 10, 31), date(2024, 11, 30), date(2024, 12, 31), date(2025, 1, 31)]
# A second table, with labels that the churn job's horizon decides when to show.
OUTCOME_COUNT = "    (select count(*) from known.outcomes where customer_id = pairs.user_id) as outcome_count,\n"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def make(folder):
    ws = scoring.init(folder, "Asia/Shanghai")

    def load(kind, frame, name, **options):
        frame.to_csv(file := folder.parent / name, index=False)
        (loaded,) = scoring.load(ws, kind, file, options=scoring.LoadOptions(**options))
        file.unlink()
        return loaded.load_id

    def run(offset, jobs=(), **options):
        outcomes = scoring.run(ws, jobs, DAY + timedelta(days=offset), **options)
        assert {outcome.status for outcome in outcomes} == {"succeeded"}, outcomes

    edit(ws.jobs_folder / "churn.toml", 'horizon = "1 month"', 'horizon = "2 months"')
    edit(ws.jobs_folder / "churn.toml", '# keep_columns = ["region", "plan"]', 'keep_columns = ["region"]')
    (ws.jobs_folder / "north.toml").write_text('kind = "mortality"\nmethod = "paper"\nwhere = "region = \'North\'"\n')
    edit(ws.sql_folder / "features/purchase.sql", "    pairs.view_count,\n", f"    pairs.view_count,\n{OUTCOME_COUNT}")

    panel, events = data.customer_panel(400, MONTHS), data.events(60, 10, DAY + timedelta(days=2))
    events["user_id"] = "C" + (events.user_id - 100_000).astype(str).str.zfill(5)
    rates = data.mortality(4, 12, 2024)
    load("customers", panel, "panel.csv")
    load("outcomes", panel.query("churned == 'Yes'").tail(3)[["customer_id"]].assign(date="2025-02-03"), "left.csv")
    load("events", events.iloc[: len(events) * 2 // 3], "events-1.csv")
    load("events", events.iloc[len(events) // 2 :], "events-2.csv")
    load("mortality", rates, "rates.csv")
    scoring.erase(ws, users=["C00003"])
    run(-1)

    wrong = load("mortality", rates.query("year == 2024").assign(deaths=lambda rows: rows.deaths * 1.2), "wrong.csv")
    run(0)
    scoring.unload(ws, wrong)
    run(0, ["mortality", "north"], restate=True)
    (first,) = scoring.query(ws, "select min(model_id) from models where job = 'churn'").rows[0]
    edit(ws.sql_folder / "features/churn.sql", "select newest.*,", "select newest.*, data_gb * 2 as doubled,")
    run(0, ["churn"], restate=True)
    scoring.promote(ws, first)
    run(1)
    (stayer,) = scoring.query(ws, "select max(customer_id) from churn_scores").rows[0]
    scoring.erase(ws, customers=[stayer])
    assert scoring.run(ws, ["purchase"], DAY + timedelta(days=30))[0].status == "failed"


if __name__ == "__main__":
    folder, archive = map(Path, sys.argv[1:])
    make(folder)
    with tarfile.open(archive, "w:xz") as packed:
        packed.add(folder, "ws")
