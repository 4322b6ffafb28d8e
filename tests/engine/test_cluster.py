"""Scoring on a real Dask scheduler with two worker processes, on loopback."""

import json
import socket
import subprocess
import sys
import time

import pandas as pd
import pytest
from helpers import DAY, day

import scoring
from scoring.engine import cluster
from scoring.purchase import sampling

QUERIES = (
    "customer_id, probability, label, reasons from churn_scores",
    "user_id, item_id, probability, label from purchase_scores",
)
# The first worker to be given a partition dies with it in hand.
SABOTAGE = """
import os, signal
from scoring.engine import cluster
from scoring.engine import partition
class DiesOnce(partition.Worker):
    def score(self, *arguments):
        try:
            os.unlink({flag!r})
        except FileNotFoundError:
            return super().score(*arguments)
        os.kill(os.getpid(), signal.SIGKILL)
cluster.Worker = DiesOnce
"""


@pytest.fixture
def workers(scored, tmp_path):
    def start(module, *arguments):
        line = [
            sys.executable,
            "-m",
            f"distributed.cli.{module}",
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        processes.append(subprocess.Popen([*line, *map(str, arguments)], stderr=subprocess.DEVNULL))

    processes, file = [], tmp_path / "scheduler.json"
    try:
        start("dask_scheduler", "--port", 0, "--scheduler-file", file)
        while not (file.exists() and file.read_text().strip().endswith("}")):
            assert processes[0].poll() is None
            time.sleep(0.1)
        address = json.loads(file.read_text())["address"]
        (tmp_path / "sabotage.py").write_text(SABOTAGE.format(flag=str(tmp_path / "die")))
        for _ in range(2):
            start(
                "dask_worker",
                address,
                "--nthreads",
                1,
                "--no-nanny",
                "--preload",
                tmp_path / "sabotage.py",
                "--local-directory",
                tmp_path,
            )
        with cluster.connected(address) as connected:
            connected.client.wait_for_workers(2, timeout=120)
        scored.set("scoring", dask_scheduler=address)
        yield processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_the_scores_equal_the_embedded_ones_even_when_a_worker_dies(scored, workers, customers, tmp_path):
    # A month-old snapshot, and an own table, so that the workers read those too.
    scored.load("customers", customers.drop(columns="churned").assign(data_gb=1), date=day(-40))
    scored.table(
        "tickets",
        customers[["customer_id"]].loc[customers.index.repeat(customers.support_calls)].assign(opened=day(-9)),
    )
    scored.edit_sql(
        "churn",
        "select newest.*,",
        "select newest.*, (select count(*) from known.tickets as t where t.customer_id = newest.customer_id) as "
        "tickets,",
    )
    scored.set("churn", separable=True, exclude=["support_calls"])
    embedded = scored.copy(tmp_path / "embedded")
    embedded.set("scoring", dask_scheduler=None)
    for offset in (1, 2):
        if offset == 2:
            (tmp_path / "die").touch()
        for bench in (scored, embedded):
            assert {outcome.status for outcome in scoring.run(bench.workspace, ["purchase", "churn"], day(offset))} == {
                "succeeded"
            }
        for query in QUERIES:
            pd.testing.assert_frame_equal(
                *(bench.frame(f"select {query} order by 1, 2") for bench in (scored, embedded)), rtol=1e-9
            )
        assert sum(worker.poll() is None for worker in workers) == 3 - offset
    assert scored.count("churn_scores where reasons like '%tickets is %'") > 0


def test_each_worker_gets_its_own_customers_rows_of_every_table(scored, workers, subscribed):
    subscribed.run("churn", day(1))
    embedded = subscribed.frame(f"select {QUERIES[0]} order by 1")
    subscribed.set("scoring", dask_scheduler=scored.workspace.settings.dask_scheduler)
    subscribed.set("churn", min_count_share=0.5)
    subscribed.run("churn", day(1), restate=True)
    pd.testing.assert_frame_equal(subscribed.frame(f"select {QUERIES[0]} order by 1"), embedded, rtol=1e-9)


def test_a_model_trained_on_the_workers_features_is_the_same(scored, workers, events, tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "_EVENTS_PER_DAY", 3000)
    items = events[["item_id"]].drop_duplicates()
    scored.table("products", items.assign(price=items.item_id % 37))
    embedded = scored.copy(tmp_path / "embedded")
    embedded.set("scoring", dask_scheduler=None)
    embedded.run("purchase", day(1))
    monkeypatch.setattr(sampling, "_drawn_events", None)
    (tmp_path / "die").touch()
    scored.run("purchase", day(1))
    assert scored.count("feature_importance where feature = 'products price'") == 1
    pd.testing.assert_frame_equal(
        *(bench.frame(f"select {QUERIES[1]} order by 1, 2") for bench in (scored, embedded)), rtol=1e-9
    )

    (scored.path / "sql/features/purchase_categories.sql").write_text(
        "select category_id, sum(behavior::integer) as event_count, 1 as buys_per_100_events "
        "from known.events group by 1"
    )
    assert "sql/features/purchase_categories.sql failed" in scored.fails("purchase", day(2))


def test_an_unreachable_cluster_keeps_the_old_scores(scored, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 1)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        scored.set("scoring", dask_scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
        assert "cannot be reached" in scored.fails("churn", day(1))
    assert scored.column("select distinct as_of from churn_scores") == [DAY]
    assert scored.column("select is_retryable from runs where status = 'failed'") == [True]
