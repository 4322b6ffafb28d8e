"""A purchase night, training included, on two years of synthetic order lines. Usage: order_history.py [LINES]"""

import sys

from measure import DAY, new_workspace, scoring, scratch, show, write_csv

from scoring.synthetic import shop

_LINES_PER_USER, _USERS_AT_ONCE = 258, 10_000

with scratch(6) as folder:
    users = (int(sys.argv[1]) if len(sys.argv) > 1 else 20_000_000) // _LINES_PER_USER
    starts = range(0, users, _USERS_AT_ONCE)
    frames = (shop.orders(min(_USERS_AT_ONCE, users - start), 730, DAY, start, start, 20_000) for start in starts)
    file, workspace = write_csv(folder / "orders.csv", frames), new_workspace(folder / "ws")
    (workspace / "jobs/purchase.toml").write_text('kind = "purchase"\nhorizon_days = 7')
    load, night = scoring(workspace, "load", "orders", file), scoring(workspace, "run", "--as-of", DAY)
    print(f"{sum(1 for _ in file.open('rb')) - 1:,} lines. Load: {load}. Night: {night}.")
    show("peak memory / 4 GB", max(load.megabytes, night.megabytes) / 4000, 1)
