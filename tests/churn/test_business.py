"""Churn from subscriptions and the tables beside them."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from helpers import DAY, day, holders, load_business, run_of
from leaks import columns_of, with_blind_names
from sklearn.metrics import roc_auc_score

import scoring
from scoring.churn.cohorts.choice import cohort_of
from scoring.engine import jobs
from scoring.publishing import session
from scoring.synthetic.business import Business


def scores(ws, as_of=DAY):
    rows = f"select customer_id, probability from churn_scores_history where is_current and as_of = '{as_of}'"
    return ws.frame(rows).set_index("customer_id").probability.sort_index()


def notes(ws):
    return " ".join(ws.value("select notes::varchar[] from models order by model_id desc"))


def inputs(ws):
    return ws.column("select feature from feature_importance where model_id = (select max(model_id) from models)")


def test_the_active_are_scored_nearly_as_well_as_by_their_true_risk(subscribed, business):
    truth, found = business.truth(DAY).sort_index(), scores(subscribed)
    assert list(found.index) == list(truth.index)
    assert found.corr(truth.risk, "spearman") > 0.7
    assert found.sum() == pytest.approx(truth.left.sum(), rel=0.35)
    assert subscribed.rows("select distinct window_start, window_end from churn_scores") == [(DAY, day(30))]
    assert "Validated on the later dates" in notes(subscribed)
    assert {"days since last login", "invoices not yet paid", "days since last ticket with topic bug"} <= set(
        inputs(subscribed)
    )
    assert "login" in subscribed.value("select string_agg(reasons) from churn_scores")
    prices = business.export(DAY)["subscriptions"].set_index("customer_id").mrr
    at_risk = subscribed.frame("from churn_scores").set_index("customer_id")
    assert np.allclose(at_risk.revenue_at_risk, at_risk.probability * prices[at_risk.index])


def test_a_later_export_gives_the_same_scores_and_then_measures_them(ws, subscribed, business):
    load_business(ws, business.export(day(60)), day(60))
    ws.run("churn")
    pd.testing.assert_series_equal(scores(ws), scores(subscribed), atol=1e-6)
    ws.run("churn", day(31))
    truth = business.truth(DAY).sort_index()
    realised = dict(ws.rows(f"select name, value from metrics where run_id = {run_of(ws, 'churn')}"))
    assert realised["realised_positive_count"] == truth.left.sum()
    assert realised["realised_roc_auc"] == pytest.approx(roc_auc_score(truth.left, scores(ws)), abs=1e-3)


def test_fresh_exports_each_night_keep_the_model_and_raise_nothing(subscribed, business):
    for offset in (1, 2):
        for name, table in business.export(day(offset)).items():
            table.to_csv(subscribed.path / f"inbox/{name}/{name}-{day(offset)}.csv", index=False)
        assert not subscribed.night(day(offset)).has_failed
        assert list(scores(subscribed, day(offset)).index) == sorted(business.truth(day(offset)).index)
    assert subscribed.count("models") == 1
    assert subscribed.count("checks where not passed") == 0
    subscribed.run("churn", expect="unchanged")
    assert scoring.replay(subscribed.workspace, 1).is_identical


def test_an_export_of_only_the_active_or_a_silent_table_fails_by_name(subscribed, business):
    assert "logins has no rows after 2025-02-28" in subscribed.fails("churn", day(9))
    tables = business.export(day(9))
    load_business(subscribed, tables | {"subscriptions": tables["subscriptions"].query("status == 'active'")}, day(9))
    assert "subscriptions_whole" in subscribed.fails("churn", day(9))
    subscribed.load("subscriptions", tables["subscriptions"].query("status != 'active'"), date=day(9))
    subscribed.run("churn", day(9))


def test_a_log_that_is_two_days_late_makes_nobody_look_quiet(subscribed):
    subscribed.run("churn", day(2))
    recency = 'select "days since last login" from features.churn order by customer_id'
    assert subscribed.known(recency, day(2)) == subscribed.known(recency)


def test_the_printed_sql_scores_alike_and_can_be_edited(subscribed):
    before = scores(subscribed)
    subscribed.write_sql("churn", "")
    subscribed.write_sql("churn", subscribed.cli("features", "churn", "--as-of", DAY))
    subscribed.run("churn", restate=True)
    pd.testing.assert_series_equal(scores(subscribed), before, atol=1e-6)
    subscribed.edit_sql("churn", "days since last login", "quiet days")
    subscribed.run("churn", restate=True)
    assert "quiet days" in inputs(subscribed)


def test_a_score_is_explained_and_its_customer_erased(subscribed):
    customer = subscribed.value("select customer_id from churn_scores where label order by probability")
    tables = {table.title: table for table in scoring.explain(subscribed.workspace, "churn", customer)}
    assert "days since last login" in [row[0] for row in tables["Inputs"].rows]
    assert {row[0] for row in tables["Source files"].rows} == {"subscriptions", "logins", "invoices", "tickets"}
    scoring.erase(subscribed.workspace, customers=[customer])
    assert holders(subscribed, customer) == []
    assert scoring.replay(subscribed.workspace, 1).is_identical


def test_evaluate_has_the_papers_method_the_baselines_and_each_tables_worth(subscribed):
    subscribed.set("churn", max_training_rows=8000)
    methods, gains, _ = scoring.evaluate(subscribed.workspace, "churn", DAY)
    assert {"paper (MIPCA, XGBoost)", "recency (logins)", "RFM, logistic (logins)"} <= {row[0] for row in methods.rows}
    assert min(gains.records(), key=lambda row: row["roc_auc_without"])["table"] == "logins"


def test_tables_that_cannot_be_used_are_named_and_a_new_one_retrains(subscribed, business):
    tables = business.export(DAY)
    logins, active = tables["logins"], business.truth(DAY).index
    subscribed.table("strangers", logins.assign(customer_id="x" + logins.customer_id))
    subscribed.table("shouting", logins.assign(customer_id=logins.customer_id.str.upper()))
    subscribed.table("survivors", logins[logins.customer_id.isin(active)])
    subscribed.table("abandoned", logins[logins.logged_in_on < str(day(-200))])
    subscribed.table("bills", tables["invoices"].drop(columns="paid_on").rename(columns={"status": "kind"}))
    subscribed.run("churn", expect="outdated")
    subscribed.run("churn", restate=True)
    for said in (
        "strangers: it matches no customer",
        "shouting: it matches no customer, but",
        "survivors: it has next to no rows of those who have left",
        "abandoned: it has had no rows since",
        "'kind' of bills: it is different on the newest rows",
    ):
        assert said in notes(subscribed)
    assert subscribed.value("select sources::varchar[] from runs where is_current") == [
        "bills",
        "invoices",
        "logins",
        "subscriptions",
        "tickets",
    ]


@pytest.mark.parametrize(("seed", "place"), list(enumerate(["subscriptions", "a list", "a dated list", "a log"])))
def test_no_leak_lifts_a_backfill_above_the_true_risk(ws, seed, place):
    business, exported = Business(2500, day(120), 70, seed + 10), day(120)
    tables = business.export(exported)
    leaky, names, rewritten = with_blind_names(business, exported, seed)
    columns = leaky.drop(columns=["start_date", "ended_at"])
    load_business(ws, {"subscriptions": leaky if place == "subscriptions" else tables["subscriptions"]}, exported)
    ws.table("logins", tables["logins"].merge(columns) if place == "a log" else tables["logins"], time="logged_in_on")
    if "list" in place:
        ws.table("accounts", leaky.drop(columns="ended_at"), time="start_date" if place == "a dated list" else "")
    ws.run("churn")
    used = {names[column] for column in inputs(ws) if column in names}
    assert not used & rewritten
    assert {"fit", "size"} <= used
    truth = business.truth(DAY).sort_index()
    assert roc_auc_score(truth.left, scores(ws)) < roc_auc_score(truth.left, truth.risk) + 0.02


def test_include_vouches_for_a_column_and_exclude_drops_a_table(ws, business):
    tables = business.export(DAY)
    fit = columns_of(business, DAY, 0)[1].fit
    tables["subscriptions"] = tables["subscriptions"].assign(lead_score=fit)
    load_business(ws, tables, DAY)
    assert ws.known("select count(lead_score) from known.subscriptions", day(-1)) == [(0,)]
    ws.set("churn", include=["Lead Score"], exclude=["logins", "amount"], max_training_rows=8000)
    ws.run("churn")
    assert "lead_score" in inputs(ws)
    assert not [name for name in inputs(ws) if "login" in name or "amount" in name]


def test_a_notice_makes_a_customer_all_but_sure_to_leave(ws, business):
    table = business.export(day(25))["subscriptions"][["customer_id", "start_date", "ended_at"]]
    table = table.assign(canceled_at=table.ended_at - pd.to_timedelta(table.index % 25, "D"))
    ws.load("subscriptions", table, date=day(25))
    ws.run("churn")
    gave_notice = table[(table.canceled_at < str(DAY)) & (table.ended_at >= str(DAY)) & (table.start_date < str(DAY))]
    assert scores(ws)[gave_notice.customer_id].min() > 0.6 > 0.1 > scores(ws).drop(gave_notice.customer_id).max()


@pytest.mark.parametrize(("grace_days", "leavers"), [(1, {"gone", "late", "away"}), (7, {"gone", "away"})])
def test_what_is_leaving(ws, grace_days, leavers):
    spans = {
        "gone": [(-99, -50)],
        "ends on the last day": [(-99, -30)],
        "changes plan": [(-99, -50), (-50, None)],
        "has two": [(-99, -50), (-80, None)],
        "renews next day": [(-99, -31), (-30, None)],
        "late": [(-99, -33), (-26, None)],
        "away": [(-99, -40), (-20, None)],
        "is back in time": [(-99, -55), (-35, None)],
        "left before": [(-99, -61)],
        "starts that day": [(-60, -40)],
    }
    rows = (f"{who},{day(start)},{day(end) if end else ''}\n" for who, own in spans.items() for start, end in own)
    ws.load("subscriptions", "customer_id,start_date,end_date\n" + "".join(rows), date=DAY)
    ws.set("churn", grace_days=grace_days)
    with session.reading(ws.workspace, "test") as warehouse:
        cohort = cohort_of(jobs.context_for(warehouse, jobs.read_job(ws.workspace, "churn"), DAY))
        asked = f"(select distinct customer_id, date '{day(-60)}' as day, day + 30 as until from raw.subscriptions)"
        found = dict(warehouse.rows(f"select customer_id, churned from {cohort.outcomes(asked)}"))
    assert found == {who: who in leavers for who in list(spans)[:-2]}


def test_too_little_history_names_a_horizon_that_works(ws):
    ws.load("subscriptions", Business(3000, DAY, 8).export(DAY)["subscriptions"], date=DAY)
    ws.set("churn", horizon="3 months")
    message = ws.fails("churn")
    assert "more days would be enough" in message
    ws.set("churn", horizon=message.split('"')[1])
    ws.run("churn")


def test_snapshots_with_outcomes_gain_the_features_and_an_extract_does_not(ws, business):
    tables, extract = business.export(DAY), ws.copy(ws.path.with_name("extract"))
    listed = tables["subscriptions"].set_index("customer_id")
    days = [day(-30 * back) for back in range(9)]
    ws.set("churn", horizon="30 days")
    ws.load(
        "customers",
        pd.concat(
            listed.loc[business.truth(on).index, ["plan"]]
            .assign(snapshot_date=on)
            .rename_axis("customer_id")
            .reset_index()
            for on in days
        ),
    )
    ws.load("outcomes", listed.ended_at.dropna().add(pd.Timedelta(days=1)).rename("churn_date").reset_index(), date=DAY)
    extract.load("customers", listed[["plan", "channel", "status"]].reset_index(), date=DAY)
    for each in (ws, extract):
        each.table("logins", tables["logins"])
        each.run("churn")
    assert "days since last login" in inputs(ws)
    assert scores(ws).corr(business.truth(DAY).risk, "spearman") > 0.55
    assert set(inputs(extract)) == {"plan", "channel"}


def test_contracts_that_all_renew_on_one_day(ws):
    random, rows = np.random.default_rng(0), []
    for customer in range(900):
        for year in range(2021 + customer % 4, 2025):
            rows.append(
                (
                    f"c{customer}",
                    f"{year}-01-01",
                    f"{year}-12-31",
                    9 + 20 * (customer % 2),
                    "jpy" if customer < 9 else "eur",
                )
            )
            if random.random() < 0.2:
                break
        else:
            rows.append((f"c{customer}", "2025-01-01", "2025-12-31", *rows[-1][3:]))
    table = pd.DataFrame(rows, columns=["customer_id", "start", "end", "price", "currency"])
    ws.load("subscriptions", table, date=DAY)
    ws.set("churn", horizon="30 days")
    for on, risk in (("2024-11-25", 0), ("2024-12-05", 0.2), ("2024-12-28", 0.2), ("2025-01-01", 0)):
        ws.run("churn", date.fromisoformat(on))
        assert scores(ws, on).mean() == pytest.approx(risk, abs=0.05)
    assert len(scores(ws, on)) == (table.start == "2025-01-01").sum()
    assert {
        int(each[1:]) < 9 for each in ws.column("select customer_id from churn_scores where revenue_at_risk is null")
    } == {True}
