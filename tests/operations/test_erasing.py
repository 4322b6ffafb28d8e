"""Erasing a person from every table and file."""

import numpy as np
import pandas as pd
from helpers import day, holders, run_of
from old_schema import downgrade

import scoring
from scoring.operations import inbox
from scoring.publishing import session


def test_erasure_reaches_every_byte_and_later_loads(scored, customers, events, tmp_path, monkeypatch):
    monkeypatch.setattr(inbox, "PAUSE_SECONDS", 0)
    customer, user = (
        scored.value("select min(customer_id) from churn_scores"),
        scored.value("select min(user_id) from purchase_scores"),
    )
    referred = customers.assign(referrer=[customer] * 9 + [""] * 1191)
    scored.load("customers", referred.to_csv(index=False) + f"{customer},cut\n", date=day(1))
    scored.load("events", events.iloc[::2])
    (scored.path / "sql/checks/churn/quote.sql").write_text("select min(customer_id) from scores")
    assert customer in scored.fails("churn", day(1))
    for folder in ("loaded/customers", "refused/events"):
        (scored.path / "inbox" / folder).mkdir(parents=True)
    referred.to_excel(scored.path / "inbox/loaded/customers/a.xlsx", index=False)
    referred.to_csv(scored.path / "inbox/loaded/customers/b.csv", index=False, sep=";", encoding="utf-16")
    events.astype(str).to_json(scored.path / "inbox/refused/events/c.jsonl.gz", orient="records", lines=True)
    downgrade(scored.path)
    backup = scoring.backup(scored.workspace, tmp_path / "backup")
    scoring.export(scored.workspace, "churn", scored.path / "mine.csv")
    others = {
        sql: scored.rows(sql)
        for sql in (
            f"from churn_scores_history where customer_id <> '{customer}' order by all",
            f"from raw.events where user_id <> '{user}' order by all",
        )
    }

    erasure = scoring.erase(scored.workspace, [customer], [user])
    assert (erasure.backups, erasure.files_left) == ([backup], [scored.path / "mine.csv"])
    (scored.path / "mine.csv").unlink()
    assert holders(scored, customer) == []
    assert (
        scored.count(f"purchase_scores_history where user_id = '{user}'")
        + scored.count(f"raw.repeated_events where user_id = '{user}'")
        == 0
    )
    assert scored.frame(f"from raw.events where user_id = '{user}'", "backups/schema_0001.duckdb").empty
    assert {sql: scored.rows(sql) for sql in others} == others
    kept = {
        file.name: len(pd.read_csv(file, sep=None, engine="python")) for file in (scored.path / "inbox").rglob("*.*")
    }
    assert kept == {"a.xlsx.csv": 1199, "b.csv": 1199, "c.jsonl.gz.csv": (events.user_id != int(user)).sum()}
    assert scored.column("select subject from actions where action = 'erase'") == ["1 customer and 1 user"]

    replayed = scoring.replay(scored.workspace, run_of(scored, "churn"))
    assert replayed.is_identical
    assert "can no longer be compared" in replayed.notes[0]
    assert "erased after this run" in " ".join(scoring.replay(scored.workspace, run_of(scored, "purchase")).notes)

    (scored.path / f"inbox/customers/{day(2)}.csv").write_text(referred.to_csv(index=False) + f"{customer},cut\n")
    with session.writing(scored.workspace, "test") as warehouse:
        assert inbox.load_inbox(warehouse).loaded[0].row_count == 1199
    assert holders(scored, customer) == []


def test_a_short_id_takes_no_one_elses_rows(ws):
    text = "7,1,1,pv,1511546400\n1,7,7,pv,1511546400\n17,2,2,pv,1511546400\n"
    (ws.path / "inbox/loaded/events").mkdir(parents=True)
    (file := ws.path / "inbox/loaded/events/log.csv").write_text(text)
    ws.load("events", file)
    scoring.erase(ws.workspace, users=["7"])
    assert ws.rows("select user_id, item_id from raw.events order by 1") == [("1", "7"), ("17", "2")]
    assert file.read_text() == text.partition("\n")[2]


def test_a_person_leaves_the_levels_of_a_purchase_model_and_others_keep_their_scores(ws, events):
    referrers = np.array(["Friend-1", "via FRIEND-2", "Friend-3"])
    ws.load("events", events.assign(referrer=referrers[events.user_id % 3]))
    extra = "(select max(referrer) from known.events as own where own.user_id = pairs.user_id) as referrer,"
    ws.edit_sql("purchase", "    pairs.view_count,", extra)
    run_id = ws.run("purchase").run_id
    assert "friend-2" in ws.value("select artifact from audit.models")
    scoring.erase(ws.workspace, users=["FRIEND-2"])
    assert holders(ws, "friend-2") == holders(ws, "FRIEND-2") == []
    assert scoring.replay(ws.workspace, run_id).is_identical


def test_own_tables_and_their_files_lose_the_person_and_no_one_else(ws):
    def ids(table):
        return ws.column(f"select customer_id from raw.{table} order by 1")

    ws.load("customers", "customer_id,seats\n7,1\n8,2\n")
    ws.load("events", "user_id,item_id,behavior,time\n7,1,pv,2025-01-01\n")
    files = {
        "tickets": "id,account,opened\n8,7,2025-01-01\n7,8,2025-01-01\n",
        "profiles": "user_id,age\n7,30\n8,40\n",
        "products": "sku,price\n7,1\n8,2\n",
    }
    for name, content in files.items():
        ws.table(name, content)
        (ws.path / f"inbox/{name}/again.csv").write_text(content)
    ws.night()
    assert scoring.erase(ws.workspace, users=["7"]).namesakes == ["raw.customers", "raw.tickets"]
    assert (ids("profiles"), ids("tickets")) == (["8"], ["7", "8"])
    scoring.erase(ws.workspace, customers=["7"])
    ws.load("tickets", "id,account,opened\n9,7,2025-01-02\n10,9,2025-01-02\n")
    assert (ids("tickets"), ws.count("raw.products")) == (["8", "9"], 2)
    assert (ws.path / "inbox/loaded/tickets/again.csv").read_text() == "id,account,opened\n7,8,2025-01-01\n"
    assert (ws.path / "inbox/loaded/products/again.csv").read_text() == files["products"]


def test_a_mention_stays_erased_in_the_next_export(ws):
    export = "customer_id,created,note\nAnn@x.org,2025-01-01,hi\nbo@x.org,2025-01-02,From: Ann <ann@x.org>.\n"
    ws.table("notes", export)
    scoring.erase(ws.workspace, ["ann@x.org"])
    ws.load("notes", export + "bo@x.org,2025-01-03,see ann@x.org.\n")
    assert ws.known("select note from known.notes order by created") == [("From: Ann <erased>.",), ("see erased.",)]
    assert holders(ws, "nn@x.org") == []


def test_a_file_whose_id_column_is_unclear_is_named_and_left_whole(ws):
    ws.table("bills", "id,client_ref,created\n1,7,2025-01-01\n", customer="client_ref")
    (ws.path / "inbox/bills/other.csv").write_text(content := "id,buyer,created\n7,9,2025-01-02\n8,7,2025-01-02\n")
    ws.night()
    (left,) = scoring.erase(ws.workspace, ["7"]).files_left
    assert left.read_text() == content
