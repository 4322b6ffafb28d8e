"""Work that is split by user gives what it gives in one piece."""

import pandas as pd
import pytest
from helpers import DAY, day

import scoring
from scoring.engine import features, partition
from scoring.purchase import sampling
from scoring.purchase.kind import Purchase

SCORES = "select user_id, item_id, probability, label from purchase_scores order by 1, 2"


@pytest.fixture
def splits(monkeypatch):
    """The number of partitions in each split that is made."""
    counts, split = [], partition.split

    def counting(*arguments):
        counts.append(arguments[-1])
        return split(*arguments)

    monkeypatch.setattr(partition, "split", counting)
    return counts


@pytest.mark.parametrize(
    ("extra", "separable", "is_split"),
    [
        ("pairs.view_count /* as shipped */", False, True),
        ("pairs.view_count * 2 as extra", True, True),
        ("pairs.view_count * 2 as extra", False, False),
        # Two small groups of users would seldom show that this compares them.
        ("count(*) over (partition by pairs.pair_item_id, pairs.decayed_events::float) as twins", False, False),
    ],
)
def test_only_sql_known_to_be_separable_is_split(scored, monkeypatch, splits, extra, separable, is_split):
    scored.edit_sql("purchase", "    pairs.view_count,", f"    {extra},")
    scored.set("purchase", separable=separable)
    run_id = scored.run("purchase", day(1)).run_id
    assert splits == []
    monkeypatch.setattr(Purchase, "partition_rows", 3000)
    assert scoring.replay(scored.workspace, run_id).is_identical
    assert [count > 1 for count in splits] == [True] * is_split


@pytest.mark.parametrize("machine", [{"threads": 1, "memory_limit": "256MB"}, {"threads": 5, "memory_limit": "5GB"}])
def test_partitions_carry_own_columns_and_other_sources(ws, events, monkeypatch, splits, machine):
    """Twelve users in more partitions than that, so that some are empty."""
    events = events[events.user_id.isin(events.user_id.value_counts().index[:12])]
    own = {'单价 "net"': events.item_id % 7 + 0.5, "shipped": events.event_time.dt.date, "gift": events.item_id % 2 > 0}
    ws.load("events", events.assign(**own))
    ws.load("customers", pd.DataFrame({"id": events.user_id.unique(), "age": range(30, 42)}), date=day(-20))
    ws.table(
        "products", pd.DataFrame({"item_id": events.item_id.unique()}).assign(margin=lambda rows: rows.item_id % 5)
    )
    ws.set("purchase", separable=True)
    extra = """
        (select max(margin) from known.products where item_id = pairs.pair_item_id) as margin,
        (select max(age) from known.customers where customer_id = pairs.user_id) as age,
        (select sum("单价 ""net""\") filter (gift) + max(day(shipped)) from known.events as own
            where own.user_id = pairs.user_id) as spent,"""
    ws.edit_sql("purchase", "    pairs.view_count,", extra)
    run_id = ws.run("purchase").run_id
    assert {"age", "spent", "margin"} <= set(ws.column("select feature from feature_importance"))
    ws.set("scoring", **machine)
    monkeypatch.setattr(Purchase, "partition_rows", 100)
    assert scoring.replay(ws.workspace, run_id).is_identical
    assert splits[0] > 12


def test_an_error_in_a_partition_names_the_sql_file(scored, monkeypatch, splits):
    breaks = f"case when getvariable('as_of') > date '{DAY}' then ('x' || pairs.user_id)::integer else 1 end"
    scored.edit_sql("purchase", "    pairs.view_count,", f"    pairs.view_count * {breaks} as views,")
    monkeypatch.setattr(Purchase, "partition_rows", 3000)
    scored.set("purchase", separable=True)
    assert "sql/features/purchase.sql failed: Conversion Error" in scored.fails("purchase", day(1))
    assert scored.column("select distinct as_of from purchase_scores") == [DAY]
    assert splits


def test_an_error_after_the_first_rows_names_the_sql_file(ws, customers):
    ws.load("customers", customers, date=day(-1))
    breaks = "case when customer_id = 'last' then customer_id::integer else tenure_months end as months"
    ws.edit_sql("churn", "select newest.*,", f"select newest.*, {breaks},")
    ws.run("churn", day(-1))
    many = customers.drop(columns="churned").sample(600_000, replace=True, random_state=0)
    ws.load("customers", many.assign(customer_id=[*range(len(many) - 1), "last"]), date=DAY)
    assert "sql/features/churn.sql failed: Conversion Error" in ws.fails("churn")
    assert ws.column("select is_retryable from runs where status = 'failed'") == [False]


@pytest.mark.parametrize("settings", [{}, {"method": "paper", "window_days": 3, "lookback_days": 5, "horizon_days": 2}])
def test_training_on_drawn_users_alone_gives_the_same_model(ws, events, monkeypatch, tmp_path, settings):
    monkeypatch.setattr(sampling, "_EVENTS_PER_DAY", 3000)
    ws.load("events", events)
    ws.set("purchase", **settings)
    whole = ws.copy(tmp_path / "whole")
    ws.run("purchase", day(2))
    monkeypatch.setattr(features, "is_separable", lambda context: False)
    whole.run("purchase", day(2))
    pd.testing.assert_frame_equal(ws.frame(SCORES), whole.frame(SCORES), atol=1e-6)


def test_drawn_users_do_not_see_a_later_date_before_it_has_passed(ws, events, monkeypatch, tmp_path):
    monkeypatch.setattr(sampling, "_EVENTS_PER_DAY", 3000)
    ws.load("events", events.assign(returned_on=events.event_time.dt.normalize() + pd.Timedelta(days=2)))
    returned = "(select count(returned_on) from known.events as own where own.user_id = pairs.user_id) as returned,"
    ws.edit_sql("purchase", "    pairs.view_count,", returned)
    whole = ws.copy(tmp_path / "whole")
    ws.set("purchase", separable=True)
    for bench in (ws, whole):
        bench.run("purchase")
    pd.testing.assert_frame_equal(ws.frame(SCORES), whole.frame(SCORES), atol=1e-6)


def test_drawn_users_are_read_although_a_column_was_blank_on_earlier_days(ws, events, monkeypatch):
    monkeypatch.setattr(sampling, "_EVENTS_PER_DAY", 3000)
    is_early = events.event_time < pd.Timestamp(day(-3))
    ws.load("events", events[is_early].assign(price=None))
    ws.load("events", events[~is_early].assign(price=events.item_id % 7 + 0.5))
    price = "(select max(price) from known.events as own where own.user_id = pairs.user_id) as top_price,"
    ws.edit_sql("purchase", "    pairs.view_count,", price)
    ws.set("purchase", separable=True)
    ws.run("purchase")
    assert "top_price" in ws.column("select feature from feature_importance")
