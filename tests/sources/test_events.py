"""Event logs: overlaps, and events of no use."""

from helpers import DAY, day

import scoring

EVENTS = "user_id,item_id,behavior,time\n"


def test_overlapping_exports_count_once_and_survive_an_unload(ws):
    def held():
        return dict(ws.known("select item_id, count(*) from known.events group by 1"))

    def export(items):
        return EVENTS + "".join(f"u,{item},pv,2025-01-01 10:00\n" for item in items)

    for items in ("aab", "abbc", "ccd"):
        ws.load("events", export(items))
    assert ws.count("raw.events") == 7
    scoring.unload(ws.workspace, 1)
    assert held() == {"a": 1, "b": 2, "c": 2, "d": 1}
    ws.load("events", export("aae"))
    scoring.unload(ws.workspace, 2)
    assert held() == {"a": 2, "c": 2, "d": 1, "e": 1}


def test_events_of_no_use_are_skipped_and_are_not_bad(ws):
    rows = ["u,i,View", ",i,view", "u,,search", "u,i,remove_from_cart", "u,i,2", "u,i,加购", "u,i,purchase"]
    loaded = ws.load("events", EVENTS + "".join(f"{row},1511544070\n" for row in rows))
    assert (loaded.row_count, loaded.rejected_count) == (4, 0)
    assert "1 with no user" in " ".join(loaded.notes)
    assert ws.column("select behavior from raw.events") == ["pv", "fav", "cart", "buy"]


def test_a_later_date_on_an_event_is_blank_until_it_has_passed(ws):
    content = "user_id,item_id,behavior,time,shipped,due\nu,i,buy,2025-02-27,2025-03-01,2025-03-09\n"
    ws.load("events", content, planned=("Due",))
    assert ws.known("select shipped, due from known.events") == [(None, day(8))]
    assert ws.known("select shipped from known.events", day(1)) == [(DAY,)]
