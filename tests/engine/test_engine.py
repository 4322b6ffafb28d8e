"""Runs, time, checks and the model lifecycle."""

import pandas as pd
import pytest
from helpers import DAY, day

import scoring
from scoring.synthetic import data

TABLES = ("churn_scores", "purchase_scores", "mortality_forecasts")


def test_every_score_names_its_run_and_a_model_from_its_past(scored_once):
    for table in TABLES:
        traced = f"{table}_history s join runs r using (run_id) join models m on m.model_id = s.model_id"
        assert scored_once.count(f"{traced} where m.cutoff <= s.as_of and r.status = 'succeeded'") == scored_once.value(
            f"select sum(row_count) from runs where job = '{table.split('_')[0]}'"
        )
    assert scored_once.count("audit.models where not json_valid(artifact) or sql is null or validation is null") == 0


def test_running_a_day_again_changes_nothing(scored):
    before = scored.rows("from runs")
    assert not scored.load("events", scored.path.parent / scored.file(data.events(150, 10, day(2)))).is_new
    assert {outcome.status for outcome in scoring.run(scored.workspace, [], DAY, restate=True)} == {"unchanged"}
    assert scored.rows("from runs") == before


def test_a_correction_changes_scores_only_on_request(scored, rates):
    first = scored.frame("select region, year, rate from mortality_forecasts order by all")
    scored.load(
        "mortality", rates.query("year == 2024 and region != 'North'").assign(deaths=lambda rows: rows.deaths * 1.1)
    )
    assert "--restate" in scored.run("mortality", expect="outdated").message
    scored.run("mortality", restate=True)
    assert scored.value("select avg(rate) from mortality_forecasts") > 1.02 * first.rate.mean()
    pd.testing.assert_frame_equal(
        scored.frame("select region, year, rate from mortality_forecasts_history where not is_current order by all"),
        first,
    )


def test_stale_data_fails_one_job_and_keeps_its_scores(scored):
    outcomes = {outcome.job: outcome for outcome in scoring.run(scored.workspace, [], day(60))}
    assert [outcome.status for outcome in outcomes.values()] == ["failed", "succeeded", "failed"]
    assert str(day(-1)) in outcomes["churn"].message
    assert str(day(1)) in outcomes["purchase"].message
    assert scored.column("select distinct as_of from churn_scores") == [DAY]
    assert (
        scored.count("runs join checks using (run_id) where status = 'failed' and name = 'freshness' and not passed")
        == 2
    )


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("from raw.mortality", "reads raw.mortality"),
        ("from warehouse.raw.mortality", "reads warehouse.raw.mortality"),
        ("from 'rates.csv'", "reads rates.csv"),
        ("from read_csv('rates.csv')", "reads read_csv"),
        ("from query('from raw.mortality')", "reads query"),
        ("with scores as (from scores) from scores", "reads scores"),
        ("from known.mortality where year in (select year from results.mortality_forecasts)", "reads results"),
        ("from known.mortality where year < year(now())", "clock"),
        ("from known.mortality where year < year(current_date)", "clock"),
        ("from known.mortality where age(make_date(year, 1, 1)) > interval 1 day", "clock"),
        ("from known.mortality where random() < 2", "same result twice"),
        ("from known.mortality using sample 50%", "same result twice"),
        ("delete from raw.mortality", "one SELECT"),
        ("select 1;\nselect 2", "one SELECT"),
        ("select 1\nfrm x y", "line 2"),
        ("select regoin from known.mortality", "regoin"),
        ("select region from known.mortality", "must return"),
    ],
)
def test_feature_sql_can_read_only_what_is_known(ws, rates, sql, cause):
    ws.load("mortality", rates)
    (ws.path / "sql/features/mortality.sql").write_text(sql)
    message = ws.fails("mortality")
    assert cause in message
    assert "features/mortality.sql" in message


def test_jobs_of_one_kind_have_their_own_filters(ws, rates):
    ws.load("mortality", rates)
    (ws.path / "jobs/north.toml").write_text(
        'kind = "mortality"\nwhere = "region = \'North\'"\nkeep_columns = ["Exposure"]\n'
    )
    (ws.path / "sql/features/mortality.sql").write_text("with recent as (from known.mortality)\nfrom recent; -- all\n")
    scoring.run(ws.workspace, [], DAY)
    assert ws.rows(
        "select job, count(distinct region), count(exposure) from mortality_forecasts group by 1 order by 1"
    ) == [("mortality", 8, 0), ("north", 1, 3)]
    assert ws.known(
        "select (select count(*) from features.north), max(year), count(*) from known.mortality", day(-365)
    ) == [(15, 2023, 120)]
    ws.set("north", where="year in (select year from raw.mortality)")
    assert "raw.mortality" in ws.fails("north", day(1))


def test_a_broken_job_file_is_recorded_and_stops_no_other(scored):
    scored.set("churn", method="best")
    assert [outcome.status for outcome in scoring.run(scored.workspace, ["churn", "mortality"], day(1))] == [
        "failed",
        "succeeded",
    ]
    assert "churn.toml" in scored.value("select error from runs where status = 'failed'")


def test_a_halved_base_fails_until_it_is_accepted(scored, customers):
    scored.load("customers", customers.iloc[:600].drop(columns="churned"), date=day(1))
    assert "--accept row_count" in scored.fails("churn", day(1))
    assert scored.column("select distinct as_of from churn_scores") == [DAY]
    scored.run("churn", day(1), accept=["row_count"], reason="Sold the south")
    assert scored.rows("select name, accepted_because from checks where accepted_because is not null") == [
        ("row_count", "Sold the south")
    ]
    scored.run("churn", day(2))


def test_an_input_that_turns_blank_fails_by_name_and_drift_only_warns(scored, customers):
    current = customers.drop(columns="churned")
    scored.load("customers", current.assign(contract=""), date=day(1))
    assert "'contract' (100%" in scored.fails("churn", day(1))
    scored.run("churn", day(1), accept=["blank_inputs"], reason="Field retired")
    scored.run("churn", day(2))
    scored.load("customers", current.assign(monthly_charge=current.monthly_charge * 1.6), date=day(3))
    run_id = scored.run("churn", day(3)).run_id
    assert "monthly_charge" in scored.value(
        f"select seen from checks where run_id = {run_id} and name = 'drift' and not passed"
    )
    assert (
        scored.value(f"select arg_max(feature, value) from metrics where run_id = {run_id} and name = 'drift'")
        == "monthly_charge"
    )


def test_the_users_own_check_and_repeated_keys_stop_the_commit(scored):
    (scored.path / "sql/checks/churn/calm.sql").write_text("select customer_id from scores where probability > 0.2")
    assert "Check calm failed" in scored.fails("churn", day(1))
    scored.edit_sql("churn", "from newest\n", "from newest cross join range(2)\n")
    message = scored.fails("churn", day(1), accept=["calm", "unique_keys"], reason="Try")
    assert "unique_keys" in message
    assert scored.count("models where job = 'churn'") == 1


def test_backfill_fills_holes_with_models_from_their_past(scored):
    plan = scoring.backfill(scored.workspace, ["purchase"], day(-3), DAY, dry_run=True)
    assert [outcome.status for outcome in plan] == ["planned", "planned", "unchanged", "unchanged"]
    assert scored.count("runs") == 6
    scoring.backfill(scored.workspace, ["purchase"], day(-3), DAY)
    assert scored.column("select distinct as_of from purchase_scores") == [DAY]
    assert scored.column("select state from models where job = 'purchase' order by cutoff") == [
        "never live",
        "never live",
        "retired",
        "live",
    ]
    assert scored.count("runs join models using (model_id) where cutoff > as_of or not is_backfill") == 0
    assert {outcome.status for outcome in scoring.backfill(scored.workspace, ["purchase"], day(-3), DAY)} == {
        "unchanged"
    }


def test_a_failed_day_makes_backfill_exit_1_and_stops_no_later_day(scored):
    assert f"churn failed for {day(-2)}" in scored.cli("backfill", "churn", "--from", day(-2), "--to", day(1), expect=1)
    assert scored.column("select distinct as_of from churn_scores") == [day(1)]
    assert scored.column("select as_of from gaps") == [day(-2)]


def test_a_model_is_replaced_for_its_sql_settings_or_data_and_not_for_a_label_rule(scored, customers):
    def because(offset):
        scored.run("churn", day(offset))
        return scored.column(f"select trained_because from models where job = 'churn' and cutoff = '{day(offset)}'")

    scored.set("churn", label_rule="top", top_n=5)
    assert because(1) == []
    scored.set("churn", exclude=["region"])
    assert because(2) == ["its settings changed"]
    scored.edit_sql("churn", "select newest.*,", "select newest.*, data_gb * 2 as doubled,")
    assert because(3) == ["its SQL changed"]
    correction = scored.load("customers", customers.iloc[:50].assign(churned="No"), date=day(-1))
    assert "corrected" in because(4)[0]
    assert scoring.unload(scored.workspace, correction.load_id)
    assert "unloaded" in because(5)[0]
    assert because(40) == []


def test_a_pinned_model_keeps_its_own_sql_until_released(scored):
    old = scored.value("select min(model_id) from models where job = 'purchase'")
    assert scoring.promote(scored.workspace, old) == ("purchase", DAY)
    scored.edit_sql("purchase", "    pairs.view_count,\n", "")
    scored.run("purchase", restate=True)
    assert not scoring.train(scored.workspace, "purchase", day(1)).is_live
    scored.run("purchase", day(1))
    assert scored.column(f"select model_id from runs where job = 'purchase' and is_current and as_of >= '{DAY}'") == [
        old,
        old,
    ]
    assert scored.column("select model_id from models where state = 'pinned'") == [old]
    assert scoring.release(scored.workspace, "purchase")
    assert not scoring.release(scored.workspace, "purchase")
    scored.run("purchase", day(2))
    assert scored.value("select distinct model_id from purchase_scores") > old


@pytest.mark.parametrize(
    ("is_spoilt", "last_size", "state"), [(False, 1500, "live"), (True, 1500, "rejected"), (True, 150, "live")]
)
def test_a_scheduled_retrain_is_rejected_only_when_surely_worse(ws, is_spoilt, last_size, state):
    months = [day(-1), day(30), day(60), day(91), day(121), day(152)]
    panel = data.customer_panel(1500, months)
    is_middle = panel.snapshot_date.isin(months[2:4])
    if is_spoilt:
        panel.loc[is_middle, "churned"] = (panel.tenure_months[is_middle] > 45).map({True: "Yes", False: "No"})
    panel.loc[
        (panel.snapshot_date == months[4]) & (panel.groupby("snapshot_date").cumcount() >= last_size), "churned"
    ] = ""
    # Fresh ids each month, so that no one is held to have left.
    panel.loc[panel.churned == "Yes", "customer_id"] += "-" + panel.snapshot_date.astype(str)
    ws.load("customers", panel)
    ws.run("churn", months[2])
    # A spoilt model that goes live halves the risk, which is another check's business.
    ws.run("churn", months[5], **({"accept": ["risk_jump"], "reason": "Spoilt on purpose"} if is_spoilt else {}))
    assert ws.value("select state from models where model_id = 2") == state
    assert ws.value("select distinct model_id from churn_scores") == (1 if state == "rejected" else 2)
    ws.run("churn", day(153))
    assert ws.count("models") == 2


def test_scores_ignore_the_order_of_rows_and_columns_and_the_threads(scored_once, ws, customers, events):
    ws.set("scoring", threads=1)
    ws.load("customers", customers.sample(frac=1, random_state=0).iloc[:, ::-1], date=day(-1))
    ws.load("events", events.sample(frac=1, random_state=0))
    scoring.run(ws.workspace, [], DAY)
    for query in (
        "customer_id, probability, label from churn_scores",
        "user_id, item_id, probability, label from purchase_scores",
    ):
        pd.testing.assert_frame_equal(
            *(bench.frame(f"select {query} order by 1, 2") for bench in (ws, scored_once)), rtol=1e-6
        )
