"""Deliveries to real databases, and to files."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest
import sqlalchemy as sa
from helpers import DAY, day, holders, killed_after
from servers import Db

import scoring
from scoring.connections import adbc, targets

SCORES = "select customer_id, probability from {} order by 1"


def delivered(ws, expect="succeeded", **options):
    (outcome,) = scoring.deliver(ws.workspace, **options)
    assert outcome.status == expect, outcome.message
    return outcome.message


@pytest.fixture
def ws(scored):
    scored.connect("deliver.crm", job="churn", url_env="DB_URL", table="risk")
    return scored


def test_each_run_is_delivered_once_and_views_and_grants_survive(ws, db):
    delivered(ws)
    delivered(ws, "unchanged")
    assert db.run(SCORES.format("risk")) == ws.rows(SCORES.format("churn_scores"))
    db.run("create view calls as select customer_id, as_of from risk where label")
    reader = db
    if db.server:
        name = f"reader_{db.engine.url.database}"
        user = f"{name} password 'x'" if db.family == "postgresql" else f"{name} identified by 'x'"
        db.run(f"create user {user}", f"grant select on risk to {name}")
        reader = Db(sa.make_url(db.url).set(username=name, password="x").render_as_string(False))

    scoring.backfill(ws.workspace, "churn", DAY, DAY)
    delivered(ws, "unchanged")
    ws.set("churn", keep_columns=["region"])
    ws.run("churn", day(1))
    delivered(ws)
    assert str(db.run("select max(as_of) from calls")[0][0]) == str(day(1))
    assert reader.run("select count(*), count(region) from risk") == [(ws.count("churn_scores"),) * 2]
    assert ws.column("select status from deliveries") == ["succeeded"] * 2


def test_a_query_keeps_ids_exact_and_text_as_text(scored, db):
    texts = ["007", "9007199254740993123", "1e5", "", "\\.", "a\n'b\", ☃😀", "=1+1", "NULL", "id ", "ID"]
    query = f"""select unnest({texts!r}) as
        "user's %id", 9007199254740993 as big, 0.1::double + 0.2 as share, 'nan'::double as odd,
        1.50 as price, date '2025-01-31' as day, [1, 2] as list, true as "select", null::varchar as nothing;"""
    query = query.replace(repr(texts), "[" + ", ".join("'" + text.replace("'", "''") + "'" for text in texts) + "]")
    scored.connect("deliver.odd", query=query, url_env="DB_URL", table="Odd one")
    for _ in range(2):
        delivered(scored, again=True)
    rows = db.run("select * from `Odd one`" if db.family == "mysql" else 'select * from "Odd one"')
    assert sorted(row[0] for row in rows) == sorted(texts)
    _, big, share, odd, price, on, listed, is_true, nothing = rows[0]
    assert (big, share, odd, str(price), str(on), listed, is_true, nothing) == (
        (9007199254740993, 0.1 + 0.2, None, "1.50", "2025-01-31", "[1,2]", True, None)
    )


def test_a_reader_sees_the_old_rows_until_the_new_are_whole(ws, db, monkeypatch):
    delivered(ws)
    ws.run("churn", day(1))
    days, seen, replace = "select count(*), max(as_of) from risk", [], targets._replace
    before = db.run(days)

    def watched(batches):
        for batch in batches:
            yield batch
            seen.append(db.run(days))

    def replace_watched(connection, table, changes, batches):
        stream = batches()
        seeing = pa.RecordBatchReader.from_batches(stream.schema, watched(stream))
        return replace(connection, table, changes, lambda: seeing)

    monkeypatch.setattr(targets, "_BATCH_ROWS", 400)
    monkeypatch.setattr(targets, "_replace", replace_watched)
    delivered(ws)
    assert seen == [before] * len(seen) != []
    assert db.run(days) != before


@pytest.mark.parametrize("has_arrow_driver", [True, False])
def test_postgresql_gets_every_digit_also_in_a_narrowed_column(scored, database, monkeypatch, has_arrow_driver):
    if not has_arrow_driver:
        monkeypatch.setattr(adbc, "find_spec", lambda name: None)
    db = database("postgresql")
    amounts = ["0", "-0.000001", "10000", "44.123456", "100000000.0001", "-9999.9999", "1000000000000000000000.01"]
    query = f"""select unnest({amounts})::decimal(30, 7) as amount, 0.5::decimal(3, 1) as half, 7 as count,
        timestamptz '1969-07-20 20:17:40.5+00' as instant, '2025-01-02 03:04:05'::timestamp_ns as local"""
    db.run("create schema crm")
    scored.connect("deliver.sums", query=query, url_env="DB_URL", table="crm.sums")
    delivered(scored)
    db.run("alter table crm.sums alter count type smallint", "alter table crm.sums add note text default 'mine'")
    delivered(scored, again=True)
    others = (Decimal("0.5"), 7, datetime(1969, 7, 20, 20, 17, 40, 500_000, UTC), datetime(2025, 1, 2, 3, 4, 5), "mine")
    assert db.run("select * from crm.sums order by 1") == [(each, *others) for each in sorted(map(Decimal, amounts))]
    db.run("alter table crm.sums alter instant type timestamp")
    assert "instant has another type" in delivered(scored, "failed", again=True)


def test_a_table_is_found_along_the_search_path(ws, database):
    db = database("postgresql")
    delivered(ws)
    db.run("create schema tester")
    delivered(ws, again=True)
    assert db.run("select count(*) from public.risk") == [(ws.count("churn_scores"),)]


def test_only_its_own_table_is_replaced_and_only_with_the_same_types(ws, db):
    delivered(ws)
    db.run("alter table risk drop column probability", "alter table risk add probability decimal(3, 1)")
    assert "probability has another type" in delivered(ws, "failed", again=True)
    db.run("drop table risk", "create table risk (customer_id text)", "insert into risk values ('mine')")
    assert "risk is there already" in delivered(ws, "failed")
    assert db.run("select * from risk") == [("mine",)]


@pytest.mark.parametrize("family", ["postgresql", "mysql"])
def test_a_server_that_stops_midway_keeps_the_old_rows(ws, database, family):
    db = database(family)
    delivered(ws)
    before, last = db.run(SCORES.format("risk")), ws.value("select max(customer_id) from churn_scores")
    if family == "postgresql":
        body = f"begin if new.customer_id = '{last}' then perform pg_sleep(60); end if; return new; end"
        db.run(f"create function nap() returns trigger as $${body}$$ language plpgsql")
        db.run("create trigger nap before insert on risk for each row execute function nap()")
    else:
        db.run(
            f"create trigger nap before insert on risk for each row set @x = if(new.customer_id = '{last}', "
            f"sleep(60), 0)"
        )
    ws.run("churn", day(1))
    with ThreadPoolExecutor() as pool:
        pool.submit(db.server.crash_once_busy, "")
        said = ws.cli("deliver", expect=1)
    assert "The delivery crm failed" in said
    assert "The delivery crm failed" in ws.cli("status", expect=1)
    db.server.start()
    assert db.run(SCORES.format("risk")) == before
    db.run("drop trigger nap" + " on risk" * (family == "postgresql"))
    delivered(ws)
    assert db.server.password[-16:] not in said
    assert holders(ws, db.server.password[-16:]) == []


@pytest.mark.parametrize(
    "step", ["connections.targets._prepared", "connections.targets.replace_rows", "operations.delivering._deliver"]
)
def test_a_kill_at_each_step_is_finished_by_the_next_delivery(ws, database, step):
    db = database("postgresql")
    killed_after(f"scoring.{step}", ws, "deliver")
    delivered(ws, "unchanged" if step.endswith("_deliver") else "succeeded")
    assert db.run(SCORES.format("risk")) == ws.rows(SCORES.format("churn_scores"))
    assert ws.count("deliveries where status = 'succeeded'") == 1


def test_files_are_named_by_day_and_replace_no_one_else_s(scored):
    scored.connect("deliver.list", job="churn", file="out/churn-{as_of}.csv")
    delivered(scored)
    assert len(pd.read_csv(scored.path / f"out/churn-{DAY}.csv")) == scored.count("churn_scores")
    delivered(scored, again=True)
    scored.run("churn", day(1))
    (mine := scored.path / f"out/churn-{day(1)}.csv").write_text("mine")
    assert "was not written by a delivery" in delivered(scored, "failed")
    assert mine.read_text() == "mine"


def test_erasing_delivers_again_but_never_from_a_backup(ws, database, tmp_path):
    db = database("sqlite")
    delivered(ws)
    backup = scoring.Workspace(scoring.backup(ws.workspace, tmp_path / "backup"))
    ws.run("churn", day(1))
    person = ws.value("select min(customer_id) from churn_scores")
    assert [each.status for each in scoring.erase(ws.workspace, person).deliveries] == ["succeeded"]
    assert scoring.erase(backup, person).deliveries == []
    assert db.run(f"select distinct as_of, customer_id = '{person}' from risk") == [(str(day(1)), 0)]


def test_a_night_does_not_deliver_an_old_backfill(empty, tmp_path, customers, database):
    ws, db = empty.copy(tmp_path / "old"), database("sqlite")
    ws.connect("deliver.crm", job="churn", url_env="DB_URL", table="risk")
    delivered(ws, "waiting")
    ws.load("customers", customers, date=date(2024, 1, 1))
    scoring.backfill(ws.workspace, "churn", "2024-01-01", "2024-01-01")
    ws.set("scoring", catch_up_days=1)
    assert [each.status for each in ws.night().deliveries] == ["waiting"]
    assert db.run("select count(*) from sqlite_master") == [(0,)]
