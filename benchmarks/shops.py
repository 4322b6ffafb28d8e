"""Purchases over every buy, beside the baselines, on public logs and on a synthetic click log of three months.

Usage: shops.py FOLDER, where FOLDER has orders/ and purchase/ with the files that docs/measurements.md lists.
"""

import sys
from datetime import date, timedelta
from pathlib import Path

import pandas as pd
from measure import DAY, scratch, write_csv

import scoring
from scoring.synthetic import data

DATA, WEEK = Path(sys.argv[1]), timedelta(weeks=1)
REALISED = """select name[10:], round(avg(value), 3) from metrics
    where name[10:] in ('recall_at_10', 'ndcg_at_10', 'f1', 'calibration', 'roc_auc', 'pr_auc') group by 1 order by 1"""


def workspace(folder, kind, file, **settings):
    made = scoring.init(folder, "Asia/Shanghai")
    scoring.load(made, kind, file)
    lines = ['kind = "purchase"', *(f"{key} = {value}" for key, value in settings.items())]
    (made.jobs_folder / "purchase.toml").write_text("\n".join(lines))
    return made


def backtest(title, made, days):
    """Print the mean realised figures of runs on these days. The last day only measures the others."""
    for day in days:
        scoring.run(made, ["purchase"], day)
    print(f"{title}:", ", ".join(f"{name} {value}" for name, value in scoring.query(made, REALISED).rows), flush=True)


def baselines(made, day, titles, columns):
    for table in scoring.evaluate(made, "purchase", day):
        if table.title in titles:
            frame = pd.DataFrame(table.records()).filter(["method", *columns])
            print(frame.to_string(index=False), f"\n{table.note}\n", flush=True)


with scratch() as folder:
    households = pd.read_parquet(DATA / "orders/journey_transactions.parquet").query("household_id % 4 == 0")
    households.to_parquet(folder / "journey.parquet")
    for title, file, end in (
        ("Online Retail", DATA / "orders/online_retail.csv.gz", date(2011, 12, 6)),
        ("Complete Journey", folder / "journey.parquet", date(2017, 12, 12)),
    ):
        made = workspace(folder / title, "orders", file, horizon_days=7)
        backtest(title, made, [end - back * WEEK for back in (4, 3, 2, 1, 0)])
        baselines(made, end, ["Purchase methods"], ["recall_at_10", "ndcg_at_10", "f1"])

    made = workspace(folder / "cdnow", "orders", DATA / "orders/CDNOW_master.txt", horizon_days=30)
    backtest("CDNOW", made, [date(1998, 6, 1), date(1998, 7, 1)])
    baselines(made, date(1998, 7, 1), ["Whether a user buys at all"], ["roc_auc", "calibration"])

    made = workspace(folder / "taobao", "events", DATA / "purchase/taobao_UserBehavior_head.csv")
    baselines(made, date(2017, 12, 4), ["Purchase methods"], ["recall_at_10", "roc_auc", "pr_auc", "f1"])

    clicks = write_csv(folder / "clicks.csv", [data.events(1500, 91, DAY, items=60_000)])
    for lookback in ('"auto"', 7):
        made = workspace(
            folder / f"clicks{len(str(lookback))}", "events", clicks, window_days=7, lookback_days=lookback
        )
        backtest(f"Clicks, lookback_days = {lookback}", made, [DAY - timedelta(days=back) for back in range(4, -1, -1)])
