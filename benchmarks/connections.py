"""Pulling and delivering a million rows, beside pandas and a bare COPY.

Usage: connections.py URL, where URL is an empty PostgreSQL database. Each step is a process, and includes its imports.
"""

import os
import shutil
import statistics
import sys
from datetime import timedelta

import duckdb
import numpy as np
import pandas as pd
import sqlalchemy as sa
from measure import DAY, cost, customers_file, new_workspace, scoring, scratch, show, training_file

ROWS, ROUNDS = 1_000_000, 3
PULL = """
[pull.tickets]
url_env = "BENCHMARK_URL"
query = "select * from {}"
cursor = "updated_at"
columns = {{ key = "ticket_id", time = "opened_at" }}
"""
DELIVERY = '\n[deliver.crm]\njob = "churn"\nurl_env = "BENCHMARK_URL"\ntable = "delivered"\n'
READ_SQL = """
import os, sys, duckdb, pandas
frame = pandas.read_sql("select * from tickets", os.environ["BENCHMARK_URL"])
duckdb.connect(sys.argv[1]).execute("create or replace table tickets as from frame")
"""
TO_SQL = """
import os, sys, duckdb
frame = duckdb.connect(sys.argv[1], read_only=True).sql("from churn_scores").df()
frame.to_sql("by_pandas", os.environ["BENCHMARK_URL"], if_exists="replace", index=False)
"""
COPY = """
import os, sys, psycopg
with psycopg.connect(os.environ["BENCHMARK_URL"]) as connection, open(sys.argv[1], "rb") as file:
    connection.execute("drop table if exists by_copy; create table by_copy (like delivered)")
    with connection.cursor().copy("copy by_copy from stdin (format csv)") as copy:
        while block := file.read(2**20):
            copy.write(block)
"""


def fill(url, table, count):
    random = np.random.default_rng(0)
    opened = pd.Timestamp(DAY - timedelta(days=40)) - pd.to_timedelta(np.arange(count)[::-1] * 30, "s")
    columns = {
        "ticket_id": np.arange(count),
        "customer_id": pd.Series(random.integers(200_000, size=count)).map("C{:07}".format),
        "opened_at": opened,
        "topic": random.choice(["billing", "bug", "how to", "refund"], count),
        "priority": random.integers(1, 5, count),
        "minutes": random.gamma(2, 20, count).round(1),
        "channel": random.choice(["mail", "chat", "phone"], count),
        "updated_at": opened + pd.to_timedelta(random.integers(86_400, size=count), "s"),
    }
    pd.DataFrame(columns).to_sql(table, url, if_exists="replace", index=False, chunksize=100_000)
    with sa.create_engine(url).begin() as connection:
        connection.exec_driver_sql(f"create index {table}_cursor on {table} (updated_at)")
        connection.exec_driver_sql(f"analyze {table}")


def with_settings(workspace, text):
    shutil.rmtree(workspace, ignore_errors=True)
    with (new_workspace(workspace) / "scoring.toml").open("a") as file:
        file.write(text)
    return workspace


def compare(what, target, ours, peer):
    rounds = [(ours(), peer()) for _ in range(ROUNDS)]
    print(f"{what}. Ours: {rounds[-1][0]}. The peer: {rounds[-1][1]}.")
    show("  time", statistics.median(own.seconds / other.seconds for own, other in rounds), target)


with scratch() as folder:
    for name, url in (("SQLite", f"sqlite:///{folder}/crm.db"), ("PostgreSQL", sys.argv[1])):
        os.environ["BENCHMARK_URL"] = url
        fill(url, "tickets", ROWS)
        fill(url, "few_tickets", ROWS // 10)
        compare(
            f"A pull from {name}, beside read_sql",
            0.5,
            lambda: scoring(with_settings(folder / "many", PULL.format("tickets")), "pull"),
            lambda: cost(sys.executable, "-c", READ_SQL, folder / "peer.duckdb"),
        )
        scoring(with_settings(folder / "few", PULL.format("few_tickets")), "pull")
        compare(
            f"Nothing new in {name}, beside a tenth of the history",
            1.1,
            lambda: scoring(folder / "many", "pull"),
            lambda: scoring(folder / "few", "pull"),
        )

    workspace = with_settings(folder / "scored", DELIVERY)
    scoring(workspace, "load", "customers", training_file(folder / "history.csv"), "--date", DAY - timedelta(days=1))
    scoring(workspace, "load", "customers", customers_file(folder / "customers.csv", ROWS), "--date", DAY)
    scoring(workspace, "run", "--as-of", DAY)
    scoring(workspace, "deliver")
    with duckdb.connect(workspace / "results.duckdb", read_only=True) as results:
        results.sql("from churn_scores").write_csv(str(folder / "scores.csv"), header=False)
    for peer, target, script, file in (
        ("to_sql", 0.2, TO_SQL, workspace / "results.duckdb"),
        ("a bare COPY", 2, COPY, folder / "scores.csv"),
    ):
        compare(
            f"A delivery over the last one, beside {peer}",
            target,
            lambda: scoring(workspace, "deliver", "--again"),
            lambda script=script, file=file: cost(sys.executable, "-c", script, file),
        )
