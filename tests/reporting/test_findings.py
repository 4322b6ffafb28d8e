"""The report's figures, against the tables that they come from."""

import html
import json
import re

import pandas as pd
import pytest
from helpers import DAY, day, load_business

import scoring
from scoring.base.errors import ScoringError
from scoring.engine.charts import Map
from scoring.reporting import maps
from scoring.synthetic import shop


def figures(bench):
    """The text of each figure in the page, by its title."""
    page = scoring.report(bench.workspace).read_text(encoding="utf-8")
    found = re.findall(r"<figcaption>(.*?)</figcaption>(.*?)</figure>", page, re.DOTALL)
    texts = {
        html.unescape(title): html.unescape(" ".join(re.sub("<[^>]*>", " ", rest).split())) for title, rest in found
    }
    return texts, page


def square(x, y, size=1):
    return {"type": "Polygon", "coordinates": [[[x, y], [x + size, y], [x + size, y + size], [x, y + size], [x, y]]]}


def collection(*features):
    listed = [{"type": "Feature", "properties": own, "geometry": geometry} for own, geometry in features]
    return json.dumps({"type": "FeatureCollection", "features": listed})


def test_churn_reach_is_what_calling_would_have_reached(subscribed, business):
    assert "rows that the model had not seen" in figures(subscribed)[0]["What calling the riskiest would reach"]
    scores = subscribed.frame("from churn_scores order by probability desc").set_index("customer_id")
    load_business(subscribed, business.export(day(35)), day(35))
    subscribed.set("churn", retrain_days=90, keep_columns=["subscription_id", "mrr"])
    subscribed.run("churn", day(35))
    texts, page = figures(subscribed)

    left = business.truth(DAY, 31).left[scores.index]
    calls = texts["What calling the riskiest would reach"]
    assert f"Measured on the scores of {DAY}" in calls
    reached = int(re.search(r"top 10% reached (\d+)%", calls)[1]) / 100
    assert reached == pytest.approx(left[: len(left) // 10].sum() / left.sum(), abs=0.03)
    assert f"<strong>{subscribed.value('select sum(probability) from churn_scores'):,.0f}</strong>" in page
    assert f"about {subscribed.value('select sum(revenue_at_risk) from churn_scores'):,.0f} at risk" in page
    ((count, risk),) = subscribed.rows("select count(*), avg(probability) from churn_scores where mrr = 120")
    assert f"120 ({count}) {round(100 * risk, 1):g}%" in texts["Risk by mrr"]
    # A kept column of ids must not list them.
    assert not re.search(r"(cus|sub)_\d", page)

    started = business.export(day(35))["subscriptions"].query("'2024-07-01' <= start_date < '2024-10-01'")
    stayed = ~(started.ended_at < started.start_date + pd.DateOffset(months=3))
    row = rf"2024 Q3 {len(started)} \d+% {stayed.mean():.0%}"
    assert re.search(row, texts["Retention by starting cohort"])
    assert re.search(r"churn 'total_billed' of subscriptions.* it adds up", texts["Columns and tables left out"])
    assert re.search(r"logins \S+ [\d,]+ days churn", texts["Sources"])


def test_a_shops_cohorts_are_each_followed_as_long(ws):
    orders = shop.orders(1500, 420, DAY, items=50).drop_duplicates("order_id")
    ws.load("orders", orders.assign(town=[f"Town {each % 11}" for each in orders.customer_id]))
    ws.set("churn", activity="orders", keep_columns=["town"], where="town <> 'Town 10'", max_training_rows=3000)
    ws.run("churn")
    texts, page = figures(ws)
    days = orders.assign(day=orders.order_date.dt.normalize())[orders.customer_id % 11 != 10]
    days["mark"] = days.groupby("customer_id").day.transform("min") + pd.DateOffset(months=1)
    days["is_seen"] = (days.day >= days.mark) & (days.day < days.mark + pd.DateOffset(months=1))
    cohort = days[days.groupby("customer_id").day.transform("min").between("2024-04-01", "2024-06-30")]
    seen = cohort.groupby("customer_id").is_seen.any()
    assert f"2024 Q2 {len(seen)} {seen.mean():.0%}" in texts["Retention by starting cohort"]
    risks = ws.column("select town from churn_scores group by 1 order by avg(probability)")
    assert re.search(f"town is {risks[-1]}, .* it is {risks[0]}. .* of 10 groups", texts["Risk by town"])
    assert "filter on town." in page
    assert "Town 10" not in page


def test_a_job_that_reads_events_reads_orders(ws):
    ws.load("orders", shop.orders(80, 60, DAY, items=30))
    ws.set("purchase", window_days=7, lookback_days=7, horizon_days=3)
    ws.run("purchase")
    assert ws.value("select read_by from sources where source = 'orders'") == ["purchase"]
    assert f"from the run of {day(3)} on" in figures(ws)[1]


def test_lists_stand_beside_the_rules_and_the_data_is_accounted_for(scored):
    scored.connect("deliver.calls", job="churn", file="calls.csv")
    scored.connect("pull.customers", url_env="NOT_SET", query="select 1")
    scoring.deliver(scored.workspace)
    scored.load(
        "outcomes", "customer_id,churn_date\n" + "".join(f"X{n},2025-02-03\n" for n in range(200)) + "secret,soon\n"
    )
    texts, page = figures(scored)
    recall = scored.value("select value from metrics where name = 'realised_recall_at_10'")
    ours, again, popular = map(float, re.findall(r"([\d.]+)%", texts["Our lists beside simple rules"])[:3])
    assert ours == pytest.approx(100 * recall, abs=0.06)
    assert ours > max(again, popular)
    assert f"<strong>{scored.value('select sum(likelihood) from user_segments'):,.0f}</strong>" in page
    assert "outcomes 200 1 0 0" in texts["Rows left out"]
    assert "secret" not in page
    assert re.search("pull customers has not run delivery calls succeeded", texts["Pulls and deliveries"])


def test_a_map_needs_no_new_run_and_a_bad_file_stops_nothing(scored):
    scored.set("mortality", geojson="regions.json")
    assert "regions.json cannot be read" in figures(scored)[1]
    shapes = [({"code": 1, "name": name}, square(x, 0)) for x, name in enumerate(["北京", "EAST", "Elsewhere"])]
    (scored.path / "regions.json").write_text(collection(*shapes), encoding="utf-8-sig")
    text = figures(scored)[0]["Where mortality is higher in 2025"]
    ratio = scored.value("select relative_rate from mortality_pricing where region = '北京市' and year = 2025")
    assert f"北京市: {ratio - 1:+.0%}" in text
    assert "East: " in text
    assert re.search("no shape for .*South", text)
    scored.run("mortality", expect="unchanged")


@pytest.mark.parametrize(
    "geometries",
    [(square(179, 50), square(-180, 50)), (square(4e5, 5e6, 1e4), square(4.1e5, 5e6, 1e4))],
    ids=["across the date line", "in metres"],
)
def test_neighbours_are_drawn_side_by_side(tmp_path, geometries):
    (file := tmp_path / "map.json").write_text(collection(*zip([{"n": "A"}, {"n": "B"}], geometries, strict=True)))
    plot = maps.layout(Map("", file, {"A": -0.1, "B": 0.1}, ""))
    (_, west, y), (_, east, other_y) = plot["places"]
    assert (west + east, y) == pytest.approx((plot["width"], other_y), abs=2)
    assert west < 0.3 * plot["width"]
    assert plot["shapes"][0]["shade"] < 3 < plot["shapes"][1]["shade"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"type": "Topology"}', "not a GeoJSON"),
        ("[1", "not a GeoJSON"),
        (collection(({"n": "A"}, {"type": "Polygon", "coordinates": [[1, 2, 3]]})), "not a GeoJSON"),
        (collection(({"n": "Z"}, square(0, 0))), "No shape"),
        (collection(({"n": "A"}, {"type": "Point", "coordinates": [1, 2]}), (None, None)), "No shape"),
    ],
)
def test_a_file_that_is_no_map_is_named(tmp_path, text, cause):
    (file := tmp_path / "map.json").write_text(text)
    with pytest.raises(ScoringError, match=cause):
        maps.layout(Map("", file, {"A": 0.1}, ""))
