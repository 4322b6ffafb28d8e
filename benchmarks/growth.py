"""What ten times the rows, columns or tables cost, for the loads and the run. Usage: growth.py [NAME...]"""

import sys

import numpy as np
import pandas as pd
from measure import (
    DAY,
    business_files,
    customers_file,
    events_file,
    new_workspace,
    scoring,
    scratch,
    show,
    training_file,
    write_csv,
)

from scoring.synthetic import data

EARLIER = "2025-02-28"


def customers(folder, count):
    yield "customers", training_file(folder / "history.csv"), "--date", EARLIER
    yield "customers", customers_file(folder / "rows.csv", count), "--date", DAY


def events(folder, count):
    yield "events", events_file(folder / "rows.csv", count)


def mortality(folder, count):
    yield "mortality", write_csv(folder / "rows.csv", [data.mortality(count, 20, DAY.year - 1)])


def columns(folder, count):
    frame = data.customers(12_000)
    noise = pd.DataFrame(np.random.default_rng(0).gamma(2, 20, (len(frame), count)).round(1)).add_prefix("usage_")
    yield "customers", write_csv(folder / "rows.csv", [frame.join(noise)]), "--date", DAY


def tables(folder, count):
    files = business_files(folder, 10_000)
    yield "subscriptions", files["subscriptions"], "--date", DAY
    for number in range(count):
        yield "table", files["invoices"], "--name", f"invoices_{number}"


with scratch() as folder:
    for loads, smaller in ((customers, 300_000), (events, 1_000_000), (mortality, 300), (columns, 50), (tables, 2)):
        if (name := loads.__name__) not in (sys.argv[1:] or [name]):
            continue
        seconds = []
        for count in (smaller, 10 * smaller):
            workspace = new_workspace(folder / f"{name}{count}")
            *loaded, run = costs = [
                *(scoring(workspace, "load", *arguments) for arguments in loads(folder, count)),
                scoring(workspace, "run", "--as-of", DAY),
            ]
            seconds.append((sum(each.seconds for each in loaded), run.seconds))
            print(f"{name}, {count:,}. Loads: {seconds[-1][0]:.1f} s. Run: {run}.")
        for step, small, large in zip(("loads", "run"), *seconds, strict=True):
            show(f"{name} {step}, ten times / once", large / small, 12)
        show(f"{name} peak memory / the 3 GB limit", max(each.megabytes for each in costs) / 3000, 1)
