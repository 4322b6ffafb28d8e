"""The user's own tables: roles, the cut, later dates, and overlapping exports."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
from helpers import DAY, day, refusal
from hypothesis import given, settings
from hypothesis import strategies as st

import scoring

INVOICES = """Invoice No,Account,Issued,Due,Paid On,Status,Amount
A-1,007,2025-02-01,2025-03-03,2025-02-02,paid,10
A-2,007,2025-02-20,2025-03-22,2025-03-10,paid,20
A-3,8,2025-02-28,2025-03-30,,open,30
A-4,8,2025-03-01,2025-03-31,,open,40
"""


def test_roles_are_found_and_the_table_is_cut_with_its_later_dates(ws):
    loaded = ws.table("Invoices", INVOICES, planned=("due",))
    assert loaded.roles == {"customer": "Account", "key": "Invoice No", "time": "Issued"}
    assert ws.known(
        'select customer_id, "Invoice No", Due, "Paid On", Status, Amount from known.invoices order by 2'
    ) == [
        ("007", "A-1", date(2025, 3, 3), date(2025, 2, 2), "paid", 10),
        ("007", "A-2", date(2025, 3, 22), None, None, 20),
        ("8", "A-3", date(2025, 3, 30), None, None, 30),
    ]
    assert ws.known('select count(*), count("Paid On"), count(Status) from known.invoices', day(10)) == [(4, 2, 2)]


def invoices(seed, exported):
    """A shop's invoices as an export of that day shows them."""
    random = np.random.default_rng(seed)
    issued = pd.Series(pd.Timestamp(day(-60)) + pd.to_timedelta(random.integers(90, size=900), "D"))
    paid = (issued + pd.to_timedelta(random.integers(1, 40, 900), "D")).where(random.random(900) < 0.9)
    amount, stars, tier = (
        random.uniform(5, 90, 900).round(2),
        random.integers(1, 9, 900),
        random.choice(["a", "b"], 900),
    )
    is_paid = paid < pd.Timestamp(exported)
    return pd.DataFrame(
        {
            "ref": [f"R{number}" for number in range(900)],
            "customer_id": [f"C{number}" for number in random.integers(600, size=900)],
            "made": issued,
            "settled": paid.where(is_paid),
            "amount": amount,
            "tier": tier,
            "phase": np.where(is_paid, "done", np.where(tier == "a", "sent", "chased")),
            "owing": np.where(is_paid, 0, amount),
            "stars": np.where(is_paid & (stars <= 5), stars, np.nan),
        }
    )[issued < pd.Timestamp(exported)]


@settings(max_examples=4)
@given(seed=st.integers(0, 1000), has_key=st.booleans(), later=st.integers(5, 30))
def test_a_day_looks_the_same_from_its_own_export_and_from_later_ones(empty, tmp_path_factory, seed, has_key, later):
    then, since = (empty.copy(tmp_path_factory.mktemp("export") / "ws") for _ in range(2))
    for bench, exports in ((then, [DAY]), (since, [day(-20), day(later)])):
        for exported in exports:
            frame = invoices(seed, exported)
            bench.table("bills", frame if has_key else frame.drop(columns="ref"), **({"key": "ref"} if has_key else {}))
    rows = then.known("from known.bills order by all")
    assert rows == since.known("from known.bills order by all")
    assert since.known("select count(amount), count(tier) from known.bills") == [(len(invoices(seed, DAY)),) * 2]


def test_a_later_row_wins_until_its_load_is_withdrawn(ws):
    def amounts():
        return [row[0] for row in ws.known('select Amount from known.invoices order by "Invoice No"')]

    ws.table("invoices", INVOICES)
    ws.load("invoices", INVOICES.replace(",10\n", ",11\n").replace("Invoice No", "invoice_no"))
    ws.load("INVOICES", INVOICES.split("A-1")[0] + "A-2,007,2025-02-20,2025-03-22,,open,22\n")
    assert amounts() == [11, 22, 30]
    for load_id, left in ((2, [10, 22, 30]), (1, [22]), (3, [])):
        scoring.unload(ws.workspace, load_id)
        assert amounts() == left
    ws.table("invoices", "sku,name\n1,Tea\n")
    assert ws.known("from known.invoices") == [("1", "Tea")]


def test_a_key_at_several_times_is_a_history(ws):
    ws.table("plans", "id,customer,changed_at,plan\n1,c,2025-02-01 09:00,basic\n1,c,2025-03-02 10:00,pro\n", key="id")
    assert ws.known("select plan, changed_at from known.plans") == [("basic", datetime(2025, 2, 1, 9))]
    assert ws.known("select plan from known.plans", day(2)) == [("pro",)]


@settings(max_examples=6)
@given(
    spans=st.lists(st.tuples(st.integers(0, 9), st.integers(1, 10)), min_size=2, max_size=4),
    withdrawn=st.integers(1, 5),
)
def test_overlapping_exports_with_no_key_count_each_row_once(empty, tmp_path_factory, spans, withdrawn):
    random, bench = np.random.default_rng(0), empty.copy(tmp_path_factory.mktemp("overlap") / "ws")
    # With so few values, many true rows are alike.
    log = pd.DataFrame({"customer": random.integers(4, size=300), "at": random.integers(20, size=300), "minutes": 5})
    exported = {}
    for number, (first, length) in enumerate(spans):
        rows = log[log["at"].between(first, first + length - 1)]
        content = rows.assign(at=[day(offset - 30) for offset in rows["at"]]).to_csv(index=False) + "\n" * number
        exported[bench.table("logins", content).load_id] = rows.index
    if withdrawn in exported:
        scoring.unload(bench.workspace, withdrawn)
        del exported[withdrawn]
    assert bench.known("select count(*) from known.logins") == [(len(set().union(*exported.values())),)]


def test_with_no_key_a_fresh_export_corrects_and_a_second_feed_adds(ws):
    web = pd.DataFrame({"customer": range(20), "day": day(-1), "channel": "web", "minutes": 5})
    ws.table("logins", web)
    ws.load("logins", web.assign(channel="app"))
    ws.load("logins", pd.concat([web.assign(minutes=[9] * 2 + [5] * 18), web.assign(channel="app")]).assign(extra=1))
    assert ws.known("select count(*), sum(minutes) from known.logins") == [(40, 208)]
    ws.load("logins", web.iloc[:3], replace=True)
    assert ws.known("select count(*) from known.logins") == [(3,)]


def test_a_table_with_no_time_is_cut_by_the_date_of_its_load(ws):
    def prices(offset):
        return dict(ws.known("select item_id, price from known.products", day(offset)))

    ws.table("products", "sku,price\n01,1\n02,2\n", date=day(-5))
    (ws.path / f"inbox/products/list {DAY}.csv").write_text("sku,price\n01,3\n02,2\n03,4\n")
    ws.night()
    ws.load("products", "sku,price\n01,9\n02,2\n03,9\n", date=day(-2))
    assert [prices(-6), prices(-3)] == [{}, {"01": 1, "02": 2}]
    assert [prices(-1), prices(0)] == [{"01": 9, "02": 2, "03": 9}, {"01": 3, "02": 2, "03": 4}]


def test_an_undated_list_holds_on_every_day_and_loads_once(ws):
    file = ws.file("customer_id,birth_date,segment\na,1980-01-02,x\nb,,y\n")
    ws.table("people", file)
    assert not ws.load("people", file).is_new
    assert ws.known("select count(*), count(segment) from known.people", day(-999)) == [(2, 2)]


@pytest.mark.parametrize(
    ("content", "time"),
    [
        ("customer,year,month\na,2025,1\na,2025,2\na,2025,3\n", "month_end"),
        ("customer,ts\na,1738000000\na,1740758399\na,1740758400\n", "ts"),
        ("customer,day\na,20250101\na,20250228\na,20250301\n", "day"),
        ("customer,paid_on\na,2025-01-01\na,2025-02-28\na,2025-03-01\n", "paid_on"),
        ("customer,joined,seen\na,2020-01-01,2025-01-01\na,2020-01-01,2025-02-28\na,2020-01-01,2025-03-01\n", "seen"),
        ("customer,at\na,2025-02-28T10:00Z\na,2025-02-28T15:59Z\na,2025-02-28T16:00Z\n", '"at"'),
    ],
)
def test_the_time_is_found_however_it_is_written(ws, content, time):
    ws.table("usage", content)
    assert ws.known(f"select count({time}), count(*) from known.usage") == [(2, 2)]


def test_a_customer_column_is_found_by_its_values(ws, customers):
    ws.load("customers", customers, date=DAY)
    assert ws.table("calls", "who,minutes\nC00001,1\nC00002,2\n").roles["customer"] == "who"


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("customer,a,b\nc,2025-01-01,2025-01-02\nd,2025-01-01,2025-01-03\n", {}, "--col time='a'"),
        ("customer,opened\nc,2025-01-01\nc,\nd,\n", {}, "--col time='opened'"),
        ("customer,week,spend\nc,1,5\nc,2,6\n", {}, "'week'"),
        ("customer,line\nc,1\nc,2\nc,3\n", {"columns": {"key": "customer"}}, "repeats the key"),
        (INVOICES, {"planned": ("amount",)}, "columns of dates"),
        (INVOICES, {"name": None}, "--name"),
        (INVOICES, {"name": "my tickets"}, "underscores"),
        (INVOICES, {"name": "../x"}, "underscores"),
        (INVOICES, {"name": "Events"}, "built in"),
        (INVOICES, {"name": "repeated_events"}, "taken"),
        (INVOICES, {"name": "loaded"}, "taken"),
    ],
)
def test_what_is_unclear_is_refused_and_makes_no_table(ws, content, options, cause):
    assert cause in refusal(ws, "table", content, **{"name": "things", **options})
    assert not (ws.path / "inbox/things").exists()


def test_later_loads_must_fit_the_table(ws):
    ws.table("tickets", "id,customer,opened\n" + "".join(f"{row},c{row},2025-01-01\n" for row in range(9)))
    restarted = "id,customer,opened\n" + "".join(f"{row},d{row},2025-01-02\n" for row in range(9))
    assert "row number" in refusal(ws, "tickets", restarted)
    assert "--col time=" in refusal(ws, "tickets", "id,customer\n20,c\n")
    assert "unload 1 first" in refusal(ws, "tickets", restarted, columns={"key": ""})
    assert "Did you mean tickets" in refusal(ws, "tickts", restarted)


@pytest.mark.parametrize("name", ["发票", "order", "main"])
def test_odd_names_stay_names(ws, name):
    ws.table(name, 'customer,"a ""b""",load_id,row_time,"x\'y"\nc,2025-01-01,1,2,3\n')
    ws.load(name, 'customer,"a ""b""",load_id,row_time,"x\'y"\nd,2025-01-01,1,2,3\n')
    assert ws.known(f'select load_id_2, row_time, "x\'y" from known."{name}"') == [(1, 2, 3)] * 2


def test_the_inbox_status_and_a_backup_know_the_table(ws, tmp_path):
    ws.table("invoices", INVOICES, dry_run=True)
    assert not (ws.path / "inbox/invoices").exists()
    ws.table("invoices", INVOICES)
    (ws.path / "inbox/invoices/more.csv").write_text(INVOICES.replace("A-", "B-"))
    (ws.path / "inbox/invoice").mkdir()
    (ws.path / "inbox/invoice/more.csv").write_text(INVOICES)
    assert [loaded.row_count for loaded in ws.night().inbox.loaded] == [4]
    shown = ws.cli("status")
    assert "Did you mean inbox/invoices" in shown
    assert ["invoices", "2", "2025-03-01"] in [line.split() for line in shown.splitlines()]
    copy = scoring.backup(ws.workspace, tmp_path / "copy")
    assert (copy / "inbox/invoices").is_dir()
    assert scoring.query(scoring.Workspace.open(copy), "select count(*) from known.invoices", as_of=DAY).rows == [(6,)]


@pytest.mark.parametrize(
    ("columns", "hidden"),
    [
        ({"paid_on": 1740830400, "status": "paid"}, ["paid_on", "status"]),
        ({"paid_on": 45717, "amount": 5}, ["paid_on"]),
        ({"closed_at": ["2025-03-01", "9999-12-31"] * 20, "phase": ["closed", "open"] * 20}, ["closed_at", "phase"]),
        ({"updated_at": ["2025-03-01", "2025-01-01"] * 20, "stars": [4, None] * 20}, ["stars"]),
        ({"paid_at": [day(row) for row in range(40)], "wait": range(59, 99)}, ["paid_at", "wait"]),
    ],
)
def test_what_happened_later_is_hidden_however_it_is_written(ws, columns, hidden):
    ws.table("bills", pd.DataFrame({"id": range(40), "customer": "c", "created": "2025-01-01", **columns}))
    counts = f"select {', '.join(f'count({column})' for column in hidden)} from known.bills"
    assert ws.known(counts, date(2025, 2, 1)) == [(0,) * len(hidden)]
    assert min(ws.known(counts, day(60))[0]) >= 20


def test_a_status_follows_whichever_of_its_dates_is_filled(ws):
    ws.table(
        "bills",
        "id,customer,created,status,paid_at,voided_at\n1,a,2025-01-01,paid,2025-01-05,\n2,b,2025-01-01,void,,2025-03-06\n",
    )
    assert [ws.known("select status from known.bills order by id", day(offset)) for offset in (0, 9)] == [
        [("paid",), (None,)],
        [("paid",), ("void",)],
    ]


def test_dated_lists_of_customers_are_snapshots_and_the_newest_load_wins(ws):
    free, pro = (ws.file(f"customer_id,signup_date,plan\nA,2024-01-01,{plan}\n") for plan in ("free", "pro"))
    ws.table("plans", free, date=day(-50))
    ws.load("plans", pro, date=DAY)
    assert [ws.known("select plan from known.plans", day(offset)) for offset in (-1, 0)] == [[("free",)], [("pro",)]]
    for file in (free, pro):
        assert ws.load("plans", file, date=DAY).is_new
    assert ws.known("select plan from known.plans") == [("pro",)]


def test_older_history_loaded_later_does_not_win(ws):
    for row in ("1,A,2025-02-20,pro", "1,A,2025-02-01,basic"):
        ws.table("plans", f"id,customer_id,updated_at,plan\n{row}\n", time="updated_at")
    assert [ws.known("select plan from known.plans", day(offset)) for offset in (-20, 0)] == [[("basic",)], [("pro",)]]


def test_a_number_that_differs_in_every_export_doubles_nothing(ws):
    log = pd.DataFrame({"customer": np.arange(60) % 7, "day": [day(-1 - row // 5) for row in range(60)]})
    for rows in (log[20:], log[:40]):
        ws.table("logins", rows.reset_index(drop=True).to_csv())
    assert ws.known("select count(*) from known.logins") == [(60,)]


def test_row_numbers_in_a_table_about_no_one_are_no_key(ws):
    ws.table("sales", "id,created\n1,2025-01-01\n2,2025-01-01\n3,2025-01-01\n")
    assert "row number" in refusal(ws, "sales", "id,created\n1,2025-01-02\n2,2025-01-02\n3,2025-01-02\n")
