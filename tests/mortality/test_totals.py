"""Totals are forecast, and never counted twice."""

import duckdb
import pandas as pd
import pytest

from scoring.mortality import totals
from scoring.mortality.panel import SERIES, Panel
from scoring.synthetic.lives import lives

PRICES = "select region, relative_rate, loading from mortality_pricing where year = 2025 order by region"


@pytest.fixture(scope="module")
def table():
    single = lives(6, 8, 2024)
    groups = pd.cut(single.age, [-1, 44, 64, 79, 200], labels=["0-44", "45-64", "65-79", "80+"]).astype(str)
    return single.assign(age_group=groups).groupby([*SERIES, "year"], as_index=False)[["deaths", "exposure"]].sum()


def summed(rows, share=1, **total):
    kept = [column for column in (*SERIES, "year") if column not in total]
    return (rows.groupby(kept)[["deaths", "exposure"]].sum() * share).reset_index().assign(**total)


def found(*parts):
    rows = pd.concat(parts, ignore_index=True)
    panel = Panel.of(rows.assign(rate=rows.get("rate", 1000 * rows.deaths / rows.exposure)))
    flags = totals.find(panel)
    return {label for column, own in zip(SERIES, flags.T, strict=True) for label in panel.keys[column][own].fillna("")}


def test_totals_are_known_by_their_counts_whatever_their_names(table):
    pair = table[table.region.isin(["North", "East"])]
    assert found(table) == found(pair) == set()
    assert found(table, summed(table, region="Utopia"), summed(pair, region="Uplands")) == {"Utopia", "Uplands"}
    assert found(table, summed(table, 1.02, region="With its islands")) == {"With its islands"}
    assert found(table, summed(table, sex="0")) == {"0"}
    assert found(table, summed(table, age_group="Alle")) == {"Alle"}
    assert found(table, summed(table[table.age_group > "65"], age_group="65 and over")) == {"65 and over"}
    assert found(table, summed(table, age_group=None)) == {""}


def test_a_region_as_large_as_all_others_is_no_total(table):
    twin = summed(table, region="Capital").assign(deaths=lambda rows: rows.deaths * 0.95)
    assert found(table, twin) == set()


@pytest.mark.parametrize(
    ("regions", "expected"),
    [
        (["National Capital Region", "Allier", "All India", "全国"], {"All India", "全国"}),
        (["DE", "DE1", "DE11", "DE2", "FR", "EU27_2020", "DE_TOT"], {"DE", "DE1", "EU27_2020", "DE_TOT"}),
        (["RG1", "RG10", "RG11", "NT", "NSW"], set()),
        (["Total"], set()),
    ],
)
def test_with_rates_alone_totals_are_known_by_name(regions, expected):
    rows = pd.DataFrame({"region": regions, "year": 2024, "rate": 8.0})
    assert found(rows.assign(sex=None, age_group=None, deaths=float("nan"), exposure=float("nan"))) == expected


def test_totals_and_empty_cells_change_no_price_or_forecast(ws, table):
    ws.load("mortality", table)
    ws.run("mortality")
    prices, spread = ws.rows(PRICES), ws.rows("select year, theil_index from mortality_dispersion order by 1")
    extra = [summed(table, region="Utopia"), summed(table, sex="both"), summed(table, age_group="Total")]
    ws.load("mortality", pd.concat(extra))
    with duckdb.connect(ws.path / "warehouse.duckdb") as connection:
        # As an earlier release stored a cell in which nobody lived.
        connection.execute("insert into raw.mortality values ('North', 'male', '110+', 2024, 0, 0, 0, 2)")
    ws.run("mortality", restate=True)
    assert ws.rows(PRICES) == [pytest.approx(row) for row in prices]
    assert ws.rows("select year, theil_index from mortality_dispersion order by 1") == list(map(pytest.approx, spread))
    assert ws.count("mortality_forecasts where age_group = 'Total' and year = 2025") == 6 * 2
    at_birth = dict(
        ws.rows("select sex, life_expectancy from life_tables where region = 'North' and age = 0 and year = 2025")
    )
    assert at_birth["male"] < at_birth["both"] < at_birth["female"]
