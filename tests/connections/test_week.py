"""A week of nights from one PostgreSQL database to another, with an outage in the middle."""

import pandas as pd
from helpers import day

import scoring
from scoring.operations import webhook
from scoring.synthetic.business import Business


def test_an_outage_loses_and_doubles_nothing(ws, database, monkeypatch):
    source, target = database("postgresql", "CRM_URL"), database("postgresql", "OUT_URL")
    business, sent, held = Business(700, day(10), 40), [], None
    monkeypatch.setattr(
        webhook, "_send", lambda workspace, url, event, subject, message: sent.append((event, subject)) or True
    )
    ws.set("scoring", webhook_url="http://127.0.0.1/unused")
    ws.set("churn", horizon="30 days")
    ws.connect("pull.subscriptions", url_env="CRM_URL", query="select * from subscriptions", cursor="updated_at")
    ws.connect(
        "pull.logins",
        url_env="CRM_URL",
        query="select * from logins",
        cursor="logged_in_on",
        columns={"time": "logged_in_on"},
    )
    ws.connect("deliver.crm", job="churn", url_env="OUT_URL", table="public.risk")

    for offset in range(7):
        source.server.start()
        tables = business.export(day(offset))
        rows = tables["subscriptions"].drop(columns=["total_billed", "last_login"])
        held = rows.assign(updated_at=pd.Timestamp(day(-1))) if held is None else rows.merge(held, how="left")
        held = held.fillna({"updated_at": pd.Timestamp(day(offset - 1)) + pd.Timedelta(hours=12)})
        held.to_sql("subscriptions", source.engine, if_exists="replace", index=False)
        tables["logins"].to_sql("logins", source.engine, if_exists="replace", index=False)
        if is_down := offset in (3, 4):
            source.server.crash()
        night = ws.night(day(offset))
        assert night.has_failed == is_down, night
        assert {each.status for each in (*night.pulls, *night.deliveries)} == {"failed" if is_down else "succeeded"}

    assert ws.count("raw.logins") < 1.1 * len(tables["logins"])
    assert ws.known("select count(*) from known.logins", day(6)) == source.run("select count(*) from logins")
    assert ws.known("select count(*), count(ended_on) from known.subscriptions", day(6)) == source.run(
        "select count(*), count(ended_at) from subscriptions"
    )
    assert ws.column("select as_of from runs where is_current order by 1") == [day(offset) for offset in range(7)]
    scores = "select customer_id, as_of, probability from {} order by 1"
    assert target.run(scores.format("risk")) == ws.rows(scores.format("churn_scores"))
    subjects = ("pull subscriptions", "pull logins", "delivery crm")
    assert sent == [(event, subject) for event in ("failed", "recovered") for subject in subjects]
    with ws.on(day(6)):
        assert scoring.status(ws.workspace).is_healthy
