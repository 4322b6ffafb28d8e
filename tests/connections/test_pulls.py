"""Pulls from real databases."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime

import pytest
import sqlalchemy as sa
from helpers import DAY, day, holders, killed_after

import scoring
from scoring.connections import adbc

TICKETS = {
    "query": "select * from tickets; -- all",
    "cursor": "updated_at",
    "columns": {"key": "id", "time": "opened_at"},
}
TAGS = "select id, tag from known.tickets order by id::integer"


def add(db, *rows):
    values = ", ".join(
        f"({id_}, 'C{id_}', '2025-01-01', '{tag}', {f'{at!r}' if at else 'null'})" for id_, tag, at in rows
    )
    db.run(
        f"delete from tickets where id in ({', '.join(str(row[0]) for row in rows)})",
        f"insert into tickets values {values}",
    )


@pytest.fixture
def tickets(ws, db):
    moment = "timestamp" if db.family == "postgresql" else "datetime"
    db.run(f"create table tickets (id integer, customer_id text, opened_at date, tag text, updated_at {moment})")
    add(db, (1, "open", "2025-02-01 09:00:00"), (2, "open", "2025-02-02 09:00:00"), (3, "open", "2025-02-03 09:00:00"))
    ws.connect("pull.tickets", url_env="DB_URL", **TICKETS)
    return db


def pulled(ws, expect="succeeded", name=()):
    (outcome,) = scoring.pull(ws.workspace, name)
    assert outcome.status == expect, outcome.message
    return outcome.loaded.row_count if outcome.loaded else outcome.message


def test_a_cursor_takes_changes_ties_and_late_rows_and_nothing_twice(ws, tickets):
    assert pulled(ws) == 3
    pulled(ws, "unchanged")
    add(tickets, (4, "tied", "2025-02-03 09:00:00"), (5, "late", "2025-02-03 08:30:00"), (6, "blank", None))
    assert pulled(ws) == 4
    add(tickets, (1, "closed", "2025-02-10 09:00:00"), (7, "typo", "2205-02-10 09:00:00"))
    pulled(ws)
    pulled(ws, "unchanged")
    add(tickets, (2, "closed", f"{datetime.now():%F %T}"))
    assert pulled(ws) == 3
    assert [tag for _, tag in ws.known(TAGS)] == ["closed", "closed", "open", "tied", "late", "blank", "typo"]
    assert ws.count("loads") == ws.count("pulls") == 4


def test_unloading_winds_the_cursor_back_even_past_later_loads(ws, tickets):
    pulled(ws)
    for number in (4, 5, 6):
        add(tickets, (number, "new", f"2025-02-0{number} 09:00:00"))
        pulled(ws)
    for load_id in (2, 3):
        scoring.unload(ws.workspace, load_id)
    assert len(ws.known(TAGS)) == 5
    assert pulled(ws) == 4
    assert len(ws.known(TAGS)) == 6
    pulled(ws, "unchanged")
    scoring.unload(ws.workspace, 1)
    assert pulled(ws) == 6


def test_a_changed_schema_fetches_everything_or_fails_by_name(ws, tickets):
    pulled(ws)
    tickets.run("alter table tickets add priority integer default 2")
    assert pulled(ws) == 3
    assert ws.known("select sum(priority) from known.tickets") == [(6,)]
    tickets.run("alter table tickets rename column updated_at to touched_at")
    assert "The pull tickets failed. There is no column for the cursor 'updated_at'" in pulled(ws, "failed")


@pytest.mark.parametrize("has_arrow_driver", [True, False])
def test_types_arrive_exactly(ws, db, monkeypatch, has_arrow_driver):
    if not has_arrow_driver:
        monkeypatch.setattr(adbc, "find_spec", lambda name: None)
    uuid, text = "123e4567-e89b-12d3-a456-426614174000", "100% 'sûr' ☃"
    types, zero, quoted = {
        "postgresql": ("numeric(30, 10), double precision, timestamptz, jsonb, uuid, date, boolean", "null", "'{}'"),
        "mysql": ("decimal(30, 10), double, timestamp, json, uuid, date, bit(1)", "'0000-00-00'", "'{}'"),
        "sqlite": ("integer, real, text, text, text, text, boolean", "null", "'{}'"),
    }[db.family]
    names = ["customer_id", "amount", "happened_at", "payload", "id", "ended_on", "is_paid"]
    columns = ", ".join(
        f"{name} {type_}" for name, type_ in zip(names, types.replace("0, 1", "0,1").split(", "), strict=True)
    )
    # The MariaDB server is five hours behind UTC.
    moment = "2024-12-31 19:00:00" if db.family == "mysql" else "2025-01-01 00:00:00+00"
    first = f"9007199254740993123, 0.1234567890123456789, '{moment}', '{{\"a\": [1]}}', '{uuid}', {zero}, true"
    second = f"7, 2, '{moment}', null, '{uuid[:-1]}1', '2025-01-05', false"
    note = quoted.format(text.replace("'", "''"))
    db.run(f"create table t ({columns}, note text)", f"insert into t values ({first}, {note}), ({second}, '007')")
    ws.connect(
        "pull.things", url_env="DB_URL", query="select * from t where note like '%'", columns={"time": "happened_at"}
    )
    pulled(ws)
    rows = ws.known(
        "select customer_id, amount, happened_at, payload, id, ended_on, is_paid, note from known.things order by 1 "
        "desc"
    )
    assert json.loads(rows[0][3]) == {"a": [1]}
    assert rows[0][:3] + rows[0][4:] == (
        "9007199254740993123",
        0.1234567890123456789,
        datetime(2025, 1, 1, 8),
        uuid,
        None,
        True,
        text,
    )
    assert rows[1][:2] + rows[1][5:] == ("7", 2, date(2025, 1, 5), False, "007")
    pulled(ws, "unchanged")


@pytest.mark.parametrize("family", ["postgresql", "mysql"])
def test_a_server_that_stops_midway_stores_nothing_and_shows_no_password(ws, database, family):
    db = database(family)
    many, sleep = (
        ("generate_series(1, 200000) as s(seq)", "pg_sleep(60)::text")
        if family == "postgresql"
        else ("seq_1_to_200000", "sleep(60)")
    )
    db.run("create table pause (at_row integer)", "insert into pause values (150000)")
    query = f"select seq as id, case when seq = (select at_row from pause) then {sleep} end as nap from {many}"
    ws.connect("pull.numbers", url_env="DB_URL", query=query, cursor="id", columns={"key": "id"})
    with ThreadPoolExecutor() as pool:
        pool.submit(db.server.crash_once_busy, "nap")
        said = ws.cli("pull", expect=1)
    assert "The pull numbers failed" in said
    assert ws.count("loads") == 0
    said += ws.cli("status", expect=1) + pulled(ws, "failed")
    db.server.start()
    db.run("update pause set at_row = 0")
    assert pulled(ws) == 200_000
    assert scoring.status(ws.workspace).is_healthy
    secret = db.server.password[-16:]
    assert secret not in said
    assert holders(ws, secret) == []


def test_a_pull_only_reads(ws, database):
    db = database("postgresql")
    db.run(
        "create table t (id integer)",
        "create function grow() returns integer as 'insert into t values (1) returning id' language sql",
    )
    ws.connect("pull.customers", url_env="DB_URL", query="select grow() as id")
    ws.connect("pull.events", url_env="DB_URL", query="with gone as (delete from t returning *) select * from gone")
    first, second = scoring.pull(ws.workspace)
    assert ("read-only" in first.message, "may only read" in second.message) == (True, True)
    assert db.run("select count(*) from t") == [(0,)]


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    "step", ["loading.pulling.read_query", "loading.loading.record", "loading.pulling._record", "loading.pulling._pull"]
)
def test_a_kill_at_each_step_loses_and_doubles_nothing(ws, tickets, step):
    pulled(ws)
    add(tickets, (4, "new", "2025-02-04 09:00:00"))
    killed_after(f"scoring.{step}", ws, "pull")
    pulled(ws, "unchanged" if step.endswith("_pull") else "succeeded")
    assert (len(ws.known(TAGS)), ws.count("raw.tickets"), ws.count("pulls")) == (4, 5, 2)


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("custmers", {}, "Did you mean customers?"),
        ("evnts", {"columns": {"time": "updated_at"}}, 'into = "table"'),
        ("notes", {}, "give the pull its roles"),
        ("customers", {"cursor": "updated_at"}, "must hold every customer"),
        ("notes", {"cursor": "tag", "columns": {}}, "does not sort"),
        ("notes", {"cursor": "id", "look_back": "2 hours", "columns": {}}, "should be a number"),
        ("notes", {"cursor": "updated_at", "columns": {"key": "", "time": "opened_at"}}, "has no key"),
        ("customers", {"url_env": "UNSET_URL"}, "UNSET_URL is not set"),
    ],
)
@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
def test_a_pull_that_would_mislead_fails(ws, tickets, name, settings, words):
    ws.connect(f"pull.{name}", **{"url_env": "DB_URL", "query": "select * from tickets", **settings})
    assert words in pulled(ws, "failed", name)
    assert ws.count("loads") == 0


def test_wrong_settings_are_named_and_an_address_is_not_repeated(ws):
    ws.connect("pull.a", url_env="postgresql://me:hunter2@db/x", qery="select 1", retries=2)
    ws.connect("deliver.b", job="churn", table="t")
    said = ws.cli("pull", expect=1)
    assert "hunter2" not in said
    assert all(
        words in said
        for words in ("pull.a.url_env", "Did you mean query?", "above the first", "both url_env and table")
    )


def test_a_quiet_day_still_dates_outcomes_and_confirms_a_subscription_s_end(ws, database):
    db = database("sqlite")
    db.run(
        "create table subscriptions (id, customer_id, started_on, ended_on, updated_at)",
        f"insert into subscriptions values (1, 'A', '2024-01-01', '{day(1)}', '2025-01-01'), (2, 'B', '2024-01-01', "
        f"null, '2025-02-01')",
        "create table leavers as select 'C' as customer_id, '2025-02-20' as left_on",
    )
    ws.connect("pull.subscriptions", url_env="DB_URL", query="select * from subscriptions", cursor="updated_at")
    ws.connect("pull.outcomes", url_env="DB_URL", query="select * from leavers", cursor="left_on")
    for offset, expected in ((0, "succeeded"), (0, "unchanged"), (3, "succeeded")):
        with ws.on(day(offset)):
            assert [each.status for each in scoring.pull(ws.workspace)] == [expected] * 2
    assert ws.known("select customer_id, ended_on from known.subscriptions order by 1", day(3)) == [
        ("A", day(1)),
        ("B", None),
    ]
    assert ws.value("select data_through from sources where source = 'outcomes'") == day(2)
    assert len(ws.known("from known.outcomes", day(3))) == 1


def test_a_list_with_no_time_keeps_its_past(ws, database):
    db = database("sqlite")
    db.run("create table products as select 'P1' as item_id, 5 as price")
    ws.connect("pull.products", url_env="DB_URL", query="select * from products", columns={"key": "item_id"})
    for offset, expected in ((0, "succeeded"), (1, "unchanged"), (2, "succeeded")):
        db.run(f"update products set price = {5 + offset // 2}")
        with ws.on(day(offset)):
            pulled(ws, expected)
    assert [ws.known("select price from known.products", each) for each in (DAY, day(2))] == [[(5,)], [(6,)]]


def test_a_query_from_the_command_line_streams_and_its_password_goes_nowhere(ws, database):
    url = database("postgresql").url
    password = sa.make_url(url).password[-16:]
    query = """select n::text as user_id, 9007199254740993123 as item_id, 'buy' as behavior, 1.50::numeric as price,
        timestamptz '2025-01-01 00:00+00' as event_time from generate_series(1, 120000) as n where 'a' not like '%b'"""
    said = ws.cli("load", "events", "--from-url", url, "--query", query)
    assert ws.rows("select item_id, price, event_at::varchar, count(*) from raw.events group by all") == [
        ("9007199254740993123", 1.5, "2025-01-01 08:00:00+08", 120_000)
    ]
    said += ws.cli("load", "events", "--from-url", url, "--query", "select * from nowhere", expect=1)
    said += ws.cli("load", "events", "--from-url", url.replace(password, f"{password}x"), "--query", query, expect=1)
    assert "authentication failed" in said
    short = url.replace("postgresql://", "postgres://")
    asking = "select 'a' as id, current_setting('transaction_read_only') as is_read_only"
    ws.cli("load", "customers", "--from-url", short, "--query", asking)
    assert ws.column("select is_read_only from raw.customers") == ["on"]
    assert password not in said + str(ws.rows("from loads"))
    assert not any(password.encode() in file.read_bytes() for file in ws.path.rglob("*") if file.is_file())


def test_small_pulls_of_orders_add_up_to_the_whole(ws, database):
    db = database("sqlite")
    db.run("create table lines (line_id integer primary key, order_id, customer_id, sku, order_date, total)")
    ws.connect("pull.orders", url_env="DB_URL", query="select * from lines", cursor="line_id")
    # The same customer buys the same two items on one day, again and again.
    for orders in (range(1, 8), [8], [9, 10]):
        lines = ", ".join(
            f"(null, 'O{order}', 'X', '{sku}', '2025-02-01', {10 * order})" for order in orders for sku in "ab"
        )
        db.run(f"insert into lines values {lines}")
        pulled(ws)
    assert ws.known("select count(*), sum(amount) from known.orders") == [(20, 550)]


def test_a_few_changes_overrule_nothing_and_block_nothing(ws, database):
    db = database("sqlite")
    rows = ", ".join(
        f"({n}, 'C{n}', '2025-01-01', {'null' if n % 3 else repr('2025-01-05')}, {n % 7}, 1)" for n in range(200)
    )
    db.run(
        "create table parcels (id, customer_id, made_on, shipped_on, shipping_cost, version)",
        f"insert into parcels values {rows}",
    )
    db.run("update parcels set version = 2 where id = 0")
    settings = {"query": "select * from parcels", "cursor": "version", "look_back": 0, "columns": {"time": "made_on"}}
    ws.connect("pull.parcels", url_env="DB_URL", **settings)
    pulled(ws)
    db.run("update parcels set customer_id = 'merged', version = 3 where id < 5")
    assert pulled(ws) == 5
    assert ws.known("select count(shipping_cost), count(*) filter (customer_id = 'merged') from known.parcels") == [
        (200, 5)
    ]


def test_a_whole_pull_follows_deletions(ws, database):
    db = database("sqlite")
    db.run(
        "create table t (id, customer_id, made_on)",
        "insert into t values (1, 'A', '2025-01-01'), (2, 'B', '2025-01-02'), (3, 'C', '2025-01-03')",
    )
    ws.connect("pull.notes", url_env="DB_URL", query="select * from t", replace=True, columns={"time": "made_on"})
    ws.connect("pull.customers", url_env="DB_URL", query="select customer_id, id as size from t")
    for _ in range(2):
        with ws.on(DAY):
            assert {each.status for each in scoring.pull(ws.workspace)} == {"succeeded"}
        db.run("delete from t where id <> 2")
    assert ws.known("select customer_id from known.notes union all select customer_id from known.customers") == [
        ("B",),
        ("B",),
    ]


def test_a_serial_id_that_commits_late_is_fetched_and_an_edited_row_is_not(ws, db):
    db.run("create table t (seq integer, customer_id text, made_on date)")
    db.run("insert into t values (4980, 'A', '2025-01-01'), (5000, 'B', '2025-01-01')")
    ws.connect("pull.notes", url_env="DB_URL", query="select * from t", cursor="seq", columns={"time": "made_on"})
    pulled(ws)
    db.run("insert into t values (4990, 'C', '2025-01-01')", "update t set customer_id = 'edited' where seq = 4980")
    pulled(ws)
    pulled(ws, "unchanged")
    assert ws.known("select customer_id from known.notes order by 1") == [("A",), ("B",), ("C",)]


def test_ids_that_start_again_or_shift_move_no_event(ws, database):
    db = database("sqlite")
    db.run("create table t (id integer, user_id, item_id, behavior, event_time)")
    ws.connect("pull.events", url_env="DB_URL", query="select * from t")
    # The same rows and one more under other ids, then another day's under the same ids.
    for first_id, count, day_, expected in ((0, 60, 1, 60), (-1, 61, 1, 61), (0, 60, 2, 121)):
        rows = (f"({n + first_id}, 'U{day_}', 'I{n}', 'pv', '2025-01-0{day_}')" for n in range(count))
        db.run("delete from t", f"insert into t values {', '.join(rows)}")
        pulled(ws)
        assert ws.known("select count(*) from known.events") == [(expected,)]


@pytest.mark.parametrize("odd_row", [1, 60_000])
def test_sqlite_columns_may_hold_other_than_they_were_declared_as(ws, database, odd_row):
    db = database("sqlite")
    db.run(
        "create table t (id integer, size integer, share real)",
        "with recursive n(i) as (select 1 union all select i + 1 from n limit 60000) "
        "insert into t select i, 2, 0.1 from n",
        f"update t set size = 2.123456789, share = '' where id = {odd_row}",
    )
    ws.connect("pull.things", url_env="DB_URL", query="select * from t", columns={"key": "id"})
    assert pulled(ws) == 60_000
    assert ws.known("select max(size), count(share) from known.things") == [(2.123456789, 59_999)]


@pytest.mark.parametrize("cursor", [{"cursor": "updated_at"}, {}])
@pytest.mark.parametrize("has_line_id", [True, False])
def test_an_order_that_is_moved_counts_once(ws, database, cursor, has_line_id):
    db = database("sqlite")
    lines = ", ".join(
        f"({n}, 'O{n // 2}', 'C{n // 2}', 'S{n % 2}', '2025-01-1{n // 2}', 5, '2025-01-1{n // 2}')" for n in range(8)
    )
    db.run(
        "create table t (line_id, order_id, customer_id, sku, order_date, price, updated_at)",
        f"insert into t values {lines}",
    )
    query = f"select {'line_id,' * has_line_id} order_id, customer_id, sku, order_date, price, updated_at from t"
    ws.connect("pull.orders", url_env="DB_URL", query=query, **cursor)
    pulled(ws)
    changes = [
        "customer_id = 'merged' where order_id = 'O0'",
        "order_date = '2025-02-01' where order_id = 'O1'",
        "customer_id = 'C0' where order_id = 'O0'",
        *["sku = 'S7' where line_id = 5", "price = 9 where line_id = 5"] * has_line_id,
    ]
    held = "select order_id, user_id, item_id, event_at::date::varchar, price from known.orders order by all"
    seen = []
    for number, change in enumerate(changes, 2):
        db.run(f"update t set updated_at = '2025-02-0{number}', {change}")
        pulled(ws)
        seen.append(db.run("select order_id, customer_id, sku, order_date, price from t order by 1, 2, 3, 4, 5"))
        assert ws.known(held) == seen[-1]
    scoring.unload(ws.workspace, len(changes) + 1)
    assert ws.known(held) == seen[-2]


def test_a_subscription_that_is_given_to_another_customer_counts_once(ws, database):
    db = database("sqlite")
    rows = ", ".join(f"('S{n}', 'C{n}', '2024-01-01', null, '2025-01-{n + 1:02}')" for n in range(25))
    db.run(
        "create table t (subscription_id, customer_id, started_on, ended_on, updated_at)",
        f"insert into t values {rows}",
    )
    ws.connect("pull.subscriptions", url_env="DB_URL", query="select * from t", cursor="updated_at")
    with ws.on(DAY):
        pulled(ws)
    db.run("update t set customer_id = 'C1', updated_at = '2025-03-01' where subscription_id = 'S0'")
    with ws.on(day(1)):
        pulled(ws)
    for as_of in (DAY, day(2)):
        assert ws.known("select count(*), count(distinct customer_id) from known.subscriptions", as_of) == [(25, 24)]
    db.run("delete from t where subscription_id = 'S0'")
    with ws.on(day(2)):
        pulled(ws, "unchanged")
