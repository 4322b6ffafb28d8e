"""No one file stops a night, is misdated, or leaks into what is stored and sent."""

import errno
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pandas as pd
import pytest
from helpers import DAY, day

import scoring

PEOPLE = "customer_id,seats\na,1\nb,2\n"


def drop(ws, name, content=PEOPLE):
    (file := ws.path / "inbox" / name).write_bytes(content.encode() if isinstance(content, str) else content)
    os.utime(file, (moment := pd.Timestamp(DAY).timestamp(), moment))


def test_damaged_files_on_another_mount_are_refused_and_the_rest_load(ws, monkeypatch):
    rename = os.rename

    def across_mounts(source, target, **options):
        if Path(source).parent == ws.path / "inbox/customers":
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        return rename(source, target, **options)

    monkeypatch.setattr(os, "rename", across_mounts)
    for name, content in {
        "a.parquet": b"PAR1" + bytes(99) + b"PAR1",
        "b.zip": b"PK\3\4" + bytes(99),
        "c.csv": PEOPLE,
    }.items():
        drop(ws, f"customers/{name}", content)
    inbox = ws.night().inbox
    assert (len(inbox.refused), [each.name for each in inbox.loaded]) == (2, ["c.csv"])
    assert list((ws.path / "inbox/customers").iterdir()) == []


def test_names_that_are_not_understood_do_not_merge(ws):
    for number, name in enumerate(["week17.csv", "week18.csv", "x 01-02-2025.csv"]):
        drop(ws, f"customers/{name}", PEOPLE.replace("1", str(number)))
    drop(ws, "customers/week17 north 2.csv", "customer_id,seats\nc,1\n")
    first, second = ws.night().inbox.refused
    assert "would override week17.csv" in first and "two ways" in second
    assert ws.known("select sum(seats) from known.customers") == [(3,)]


def test_a_header_alone_says_that_nobody_left_and_forgets_no_option(ws):
    ws.load("outcomes", "ref,gone\na,2025-01-05\n", columns={"id": "ref", "date": "gone"})
    drop(ws, "outcomes/2025-02-20.csv", "ref,gone\n")
    drop(ws, "outcomes/2025-02-21.csv", "ref,gone\nb,2025-02-21\n")
    drop(ws, "customers/none.csv", "customer_id,seats\n")
    assert len(ws.night().inbox.refused) == 1
    assert ws.rows("select row_count, day(data_through) from loads order by load_id") == [(1, 5), (0, 20), (1, 21)]


def test_corrected_events_win_until_they_are_withdrawn(ws):
    def categories():
        return ws.known("select category_id from known.events order by user_id")

    good = pd.DataFrame({"user": [1, 2], "item": 7, "category": "good", "behavior": "pv", "time": f"{day(-1)} 10:00"})
    for log in (good, good[:1].assign(category="bad")):
        ws.load("events", log)
    assert categories() == [("bad",), ("good",)]
    again = ws.load("events", good)
    ws.load("events", good.drop(columns="category"))
    assert categories() == [("good",), ("good",)]
    scoring.unload(ws.workspace, again.load_id)
    assert categories() == [("bad",), ("good",)]


@pytest.mark.parametrize("code", [301, 302, 307])
def test_a_redirected_webhook_gets_the_alert_and_no_values(ws, code):
    received = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            received.extend([json.loads(body)] if self.path == "/new" else [])
            self.send_response(200 if self.path == "/new" else code)
            self.send_header("Location", "/new")
            self.end_headers()

    ws.load("customers", PEOPLE, date=day(-1))
    drop(ws, "customers/shifted.csv", "customer_id,seats\na,ann@example.org\nb,o'neil@example.org\n")
    drop(ws, "events/no header.csv", "bo@example.org,hat,view\ncy@example.org,hat,view\n")
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        ws.set("scoring", webhook_url=f"http://127.0.0.1:{server.server_port}/old")
        assert all("@example.org" in message for message in ws.night().inbox.refused)
        server.shutdown()
    (sent,) = [each["message"] for each in received if each["subject"] == "inbox"]
    assert "'seats'" in sent and "example.org" not in sent + str(ws.rows("from actions"))
