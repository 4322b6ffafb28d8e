"""How often the checks raise anything on healthy data, and how often they catch a day taken out of a log.

Usage: false_alarms.py FOLDER, where FOLDER has the public files under churn/, purchase/, mortality/ and orders/.
"""

import logging
import sys
from collections import Counter
from datetime import date
from pathlib import Path

import pandas as pd
from measure import scratch

import scoring
from scoring.base.calendar import DAY, days, month_end
from scoring.engine import jobs
from scoring.publishing import session
from scoring.synthetic import data

START = date(2025, 1, 1)
CHURN = {
    "Telco-Customer-Churn.csv": ("customerID", "Churn"),
    "Telco_customer_churn.xlsx": ("CustomerID", "Churn Value"),
    "cell2celltrain.csv.zip": ("CustomerID", "Churn"),
    "iranian_customer_churn.csv": ("", "Churn"),
    "Churn_semicolon_ptbr.csv": ("X0", "X11"),
}
MORTALITY = ("china.csv", "china_wide_2001_2022.csv", "china_bureau_layout_gbk.csv", "australia.csv", "us.csv")


def raised(name, ws, job, some_days):
    statuses = Counter(scoring.run(ws, [job], day)[0].status for day in some_days)
    found = scoring.query(ws, "select as_of::varchar, seen from checks join runs using (run_id) where not passed").rows
    print(f"{name}: {dict(statuses)}, {len(found)} raised", *found, sep="\n  ", flush=True)


def order_logs(folder):
    retail = pd.read_csv(folder / "online_retail.csv.gz", dtype=str).dropna(subset="CustomerID")
    journey = pd.read_parquet(folder / "journey_transactions.parquet")
    cdnow = pd.read_csv(folder / "CDNOW_master.txt", sep=r"\s+", dtype=str)
    for name, user, item, time in (
        ("Online Retail", retail.CustomerID, retail.StockCode, retail.InvoiceDate),
        ("Complete Journey", journey.household_id, journey.product_id, journey.transaction_timestamp),
        ("CDNOW", cdnow.customer_id, "cd", cdnow.date),
    ):
        yield name, pd.DataFrame({"user": user, "item": item, "behavior": "buy", "time": pd.to_datetime(time)})


def failing_days(folder, log, zone, some_days):
    ws = scoring.init(folder, zone)
    log.to_parquet(file := folder / "log.parquet")
    scoring.load(ws, "events", file)
    with session.reading(ws, "benchmark") as warehouse:
        context = jobs.context_for(warehouse, jobs.read_job(ws, "purchase"), START)
        checks = {day: context.job.kind.freshness(context.at(day)).checks for day in some_days}
    return {day: failed for day, own in checks.items() if (failed := [each.seen for each in own if not each.passed])}


def main(public, folder):
    for name, log in order_logs(public / "orders"):
        span = days(log.time.min().date() + 7 * DAY, log.time.max().date())
        for zone in ("Europe/London" if name == "Online Retail" else "America/Chicago", "UTC"):
            found = failing_days(folder / f"{name} {zone[-3:]}", log, zone, span)
            print(f"{name} in {zone}: {len(found)} of {len(span)} nights fail", *found.items(), sep="\n  ", flush=True)
        lost = [day for day in span[10:-3:40] if (log.time.dt.date == day).any()]
        caught = failing_days(
            folder / f"{name} holes", log[~log.time.dt.date.isin(lost)], "UTC", [day + 3 * DAY for day in lost]
        )
        print(f"  with days taken out: {len(caught)} of {len(lost)} caught")

    for name, (id_, label) in CHURN.items():
        ws = scoring.init(folder / name, "UTC")
        options = scoring.LoadOptions(date=START, columns={"id": id_, "label": label})
        scoring.load(ws, "customers", public / "churn" / name, options=options)
        raised(name, ws, "churn", [START, START + DAY])
    ws = scoring.init(folder / "prepaid", "UTC")
    scoring.load(ws, "customers", public / "churn/customer_usage.csv")
    scoring.load(ws, "outcomes", public / "churn/customer_churn.csv")
    raised("prepaid", ws, "churn", days(date(2013, 10, 1), date(2013, 10, 2)))
    ws = scoring.init(folder / "taobao", "Asia/Shanghai")
    scoring.load(ws, "events", public / "purchase/taobao_UserBehavior_head.csv")
    raised("Taobao", ws, "purchase", days(date(2017, 11, 29), date(2017, 12, 4)))
    for name in MORTALITY:
        ws = scoring.init(folder / name, "UTC")
        scoring.load(ws, "mortality", public / "mortality" / name)
        raised(name, ws, "mortality", [date(year, 1, 1) for year in (2015, 2016, 2017)])

    months = [month_end(2023 * 12 + 8 + number) for number in range(16)]
    for size in (300, 5000):
        ws = scoring.init(folder / f"year {size}", "UTC")
        data.customer_panel(size, months, seed=7).to_csv(file := folder / "panel.csv", index=False)
        scoring.load(ws, "customers", file)
        raised(f"A synthetic year of {size} customers, weekly", ws, "churn", days(date(2024, 1, 1), months[-1])[::7])
    ws = scoring.init(folder / "clicks", "UTC")
    data.events(120, 380, START, seed=7).to_parquet(file := folder / "clicks.parquet")
    scoring.load(ws, "events", file)
    raised("A synthetic year of clicks, every fifth night", ws, "purchase", days(date(2024, 1, 1), START)[::5])


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with scratch() as folder:
        main(Path(sys.argv[1]), folder)
