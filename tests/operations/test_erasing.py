"""Erasing a person from every table and file."""

import gzip
import os
import zipfile

import duckdb
import numpy as np
import pandas as pd
from helpers import DAY, day, holders, run_of
from old_schema import downgrade

import scoring
from scoring.engine import inputs
from scoring.operations import inbox
from scoring.publishing import session
from scoring.store.database import Database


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
    assert customer not in scored.fails("churn", day(1))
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
    folder = scored.path / "inbox"
    assert len(pd.read_csv(folder / "loaded/customers/a.xlsx.csv")) == 1199
    assert (
        len(pd.read_csv(folder / "loaded/customers/b.csv", sep=";", encoding="utf-16").query("referrer != @customer"))
        == 1199
    )
    assert len(pd.read_json(folder / "refused/events/c.jsonl.gz", lines=True)) == (events.user_id != int(user)).sum()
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


def test_archives_keep_their_form_and_a_damaged_one_is_named(ws):
    log = '5,7,pv,2025-01-01\r\n7,5,pv,2025-01-01\r\n"6\r\n6",7,buy,2025-01-02\r\n7,8,pv,2025-01-02\r\n'
    others = "7,5,pv,2025-01-01\r\n7,8,pv,2025-01-02\r\n"
    roles = dict(zip(("item", "user", "behavior", "time"), (f"column_{number}" for number in range(1, 5)), strict=True))
    ws.load("events", log, columns=roles)
    (folder := ws.path / "inbox/loaded/events").mkdir(parents=True)
    (folder / "a.gz").write_bytes(damaged := gzip.compress(log.encode())[:-9])
    (folder / "b.csv").write_bytes(log.encode())
    frame = pd.DataFrame({"user_id": [7, 8], "item_id": 7})
    with zipfile.ZipFile(folder / "c.zip", "w") as archive:
        for name, content in {
            "README.md": "hi",
            "x.csv.gz": gzip.compress(log.encode()),
            "y": frame.to_parquet(),
        }.items():
            archive.writestr(name, content)
    for file in folder.iterdir():
        file.chmod(0o600)
        os.utime(file, (10**9, 10**9))

    assert scoring.erase(ws.workspace, users=["7"]).files_left == [folder / "a.gz"]
    assert ((folder / "a.gz").read_bytes(), (folder / "b.csv").read_bytes()) == (damaged, others.encode())
    with zipfile.ZipFile(folder / "c.zip") as archive:
        assert (archive.read("README.md"), gzip.decompress(archive.read("x.csv.gz"))) == (b"hi", others.encode())
        assert pd.read_parquet(archive.open("y")).to_numpy().tolist() == [[8, 7]]
    assert [(file.stat().st_mode & 0o777, file.stat().st_mtime) for file in folder.iterdir()] == [(0o600, 10**9)] * 3


def test_every_export_with_the_person_is_named_wherever_it_lies(ws, customers, tmp_path):
    ws.load("customers", customers.assign(customer_id=customers.index), date=DAY)
    ws.run("churn")
    person = ws.value("select min(customer_id) from churn_scores")
    exports = [tmp_path / "a.xlsx", tmp_path / "b.parquet", ws.path / "c.csv"]
    for file in exports:
        scoring.export(ws.workspace, "churn", file)
    scoring.export(ws.workspace, "churn", tmp_path / "others.xlsx", f"customer_id <> '{person}'")
    assert scoring.erase(ws.workspace, [person]).files_left == sorted(exports)


def test_a_surname_is_no_level_of_a_model_and_goes_with_its_last_bearer(ws, customers):
    names = np.where(customers.index < 3, "Zyxwitz", np.resize(["Lee", "Roe"], len(customers)))
    ws.load("customers", customers.assign(surname=names), date=DAY)
    ws.run("churn")
    scoring.erase(ws.workspace, customers.customer_id[:2].tolist())
    assert "zyxwitz" in ws.value("select artifact from audit.models")
    scoring.erase(ws.workspace, [customers.customer_id[2]])
    assert holders(ws, "yxwitz") == []


def test_one_person_on_many_dates_makes_no_level():
    rows = (
        "select * from (values ('a', 'Zyx'), ('a', 'Zyx'), ('a', 'Zyx'), ('b', 'Lee'), ('c', 'Lee'), ('d', "
        "'Lee')) as t(id, surname)"
    )
    with Database() as database:
        assert inputs.discover(database, f"({rows})", ["id"], None, "id")[0].levels == ["lee"]


def test_errors_of_the_users_sql_quote_no_values_and_old_ones_are_cut(ws, customers):
    ws.load("customers", customers.assign(email=customers.customer_id + "@example.org"), date=DAY)
    ws.write_sql("churn", "select *, email::integer as number from known.customers")
    assert "Could not convert" in (message := ws.fails("churn")) and "example.org" not in message
    with duckdb.connect(ws.path / "warehouse.duckdb") as warehouse:
        warehouse.execute("update audit.runs set error = 'It returned 1 row. The first: phone = 555-0199.'")
    scoring.erase(ws.workspace, ["C00007"])
    assert holders(ws, "555-0199") == []


def test_mended_ids_and_folders_of_a_person_go_and_other_peoples_bad_rows_stay(ws):
    ws.load("customers", "customer_id,name\n000000042,Zeb\n000000043,Al\n", date=day(-1))
    rows = "customer_id,name\n42,Zeb\n43,Al\n44,Eve,friend of 000000042\n"
    (ws.path / f"inbox/customers/{DAY}.csv").write_text(rows)
    with zipfile.ZipFile(ws.path / f"inbox/customers/{day(-2)}.zip", "w") as archive:
        for number, name in ((42, "Zeb"), (43, "Al")):
            archive.writestr(f"customer_id={number:09}/part-0.csv", f"name,seats\n{name},1\n")
    ws.night()
    assert scoring.erase(ws.workspace, ["000000042"]).files_left == []
    assert holders(ws, "Zeb") == []
    assert (
        ws.path / f"inbox/loaded/customers/{DAY}.csv"
    ).read_text() == "customer_id,name\n43,Al\n44,Eve,friend of erased\n"
    assert ws.column("select content from raw.set_aside") == ["44,Eve,friend of erased"]
