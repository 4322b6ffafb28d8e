from datetime import date

import numpy as np
import pandas as pd
import pytest
from helpers import DAY

import scoring
from scoring.mortality import trend_gp
from scoring.synthetic import data

WIDTH = "avg((rate_upper - rate_lower) / rate)"


def with_rate(counts):
    return counts.assign(rate=1000 * counts.deaths / counts.exposure)


def test_the_filter_is_the_gaussian_process_with_that_kernel(monkeypatch):
    shocks, noise, moving, constant = 0.02, 0.03, 0.01, 0.004
    monkeypatch.setattr(trend_gp, "_GRID", np.array([[shocks, noise, moving]]))
    monkeypatch.setattr(trend_gp, "_PRIOR", np.ones(1))
    values = np.cumsum(np.random.default_rng(0).normal(0, 0.03, 12))
    values[[0, 5]] = np.nan
    years = np.arange(1, 16)
    jumps = 0.01 * (years == 8)
    summed = np.tril(np.ones((15, 15)))
    changes = constant**2 + moving**2 * 0.85 ** np.abs(years[:, None] - years) + np.diag(shocks**2 + jumps)
    kernel = 1e3 + summed @ changes @ summed.T + noise**2 * np.eye(15)
    seen = np.flatnonzero(~np.isnan(values))
    weights = np.linalg.solve(kernel[np.ix_(seen, seen)], kernel[seen, 14])
    mean, variance = trend_gp.posterior(values[None], np.zeros((1, 12)), constant, np.zeros(1, int), jumps).forecast(
        11, np.array([3])
    )
    assert mean[0, 0] == pytest.approx(weights @ values[seen], abs=1e-7)
    assert variance[0, 0] == pytest.approx(kernel[14, 14] - weights @ kernel[seen, 14], rel=1e-5)


@pytest.mark.parametrize("method", ["default", "paper"])
def test_each_method_gives_nested_growing_intervals_that_hold(ws, method):
    counts = data.mortality(40, 23, 2027)
    ws.set("mortality", method=method, levels=[0.5, 0.95])
    ws.load("mortality", counts)
    ws.run("mortality")
    rows = ws.frame("from mortality_forecasts").merge(
        with_rate(counts), on=["region", "year"], suffixes=("", "_actual")
    )
    assert len(rows) == 40 * 3 * 2
    coverage = rows.rate_actual.between(rows.rate_lower, rows.rate_upper).groupby(rows.level).mean()
    assert 0.3 < coverage[0.5] < 0.85
    assert coverage[0.95] > 0.88
    widths = ws.column(f"select {WIDTH} from mortality_forecasts group by level, year order by level, year")
    assert widths[0] < widths[1] < widths[2] < widths[5]
    assert widths[3] < widths[4] < widths[5] < 0.35
    assert ws.count("similar_regions") == 40 * 5


@pytest.mark.parametrize("method", ["default", "paper"])
def test_ragged_tables_lose_no_region_silently(ws, rates, method):
    ragged = rates.query(
        "year != 2020 and not (region == 'East' and year < 2024) and not (region == 'South' and year > 2022)"
    )
    ragged = ragged.query("not (region == 'West' and year > 2012)")
    tiny = pd.DataFrame(
        {"region": "Tiny", "year": range(2015, 2025), "deaths": [0, 1, 0, 0, 2, 0, 1, 0, 0, 0], "exposure": 90}
    )
    ws.set("mortality", method=method)
    ws.load("mortality", pd.concat([ragged, tiny]))
    ws.run("mortality")
    years = dict(ws.rows("select region, list(year order by year) from mortality_forecasts group by 1"))
    assert years["East"] == years["Tiny"] == [2025, 2026, 2027]
    assert years["South"] == [2023, 2024, 2025, 2026, 2027]
    assert "West (ends in 2012)" in ws.value("select seen from checks where name = 'skipped_series' and not passed")
    assert ws.rows(
        "select rate_lower, rate_upper > 2000 / 90 from mortality_forecasts where region = 'Tiny' and year = 2025"
    ) == [(0, True)]


@pytest.mark.parametrize("method", ["default", "paper"])
def test_a_single_series_reaches_the_as_of_year(ws, method):
    ws.set("mortality", method=method)
    ws.load("mortality", "year,rate\n2017,7.1\n2018,7.0\n2019,7.2\n2020,7.1\n")
    assert "2 years" in ws.fails("mortality", date(2019, 6, 1))
    ws.run("mortality")
    assert ws.rows("select min(year), max(year), round(avg(rate)) from mortality_forecasts") == [(2021, 2025, 7)]


def test_small_populations_get_wider_intervals(ws):
    random = np.random.default_rng(0)
    sizes = {"small": 2e4, "middling": 3e5, "large": 1e7}
    rows = [
        (name, year, random.poisson(0.008 * size), size) for name, size in sizes.items() for year in range(2010, 2025)
    ]
    ws.load("mortality", pd.DataFrame(rows, columns=["region", "year", "deaths", "exposure"]))
    ws.run("mortality")
    assert ws.column(f"select region from mortality_forecasts group by 1 order by {WIDTH} desc") == list(sizes)


def test_pricing_compares_like_ages(ws):
    """An old region with the same rates at each age is no dearer."""
    regions = {"old": (1, 0.5), "young": (1, 0.1), "dear": (1.3, 0.3)}
    rows = [
        (region, "female", age, year, factor * rate * size, size)
        for region, (factor, old_share) in regions.items()
        for age, rate, size in (("0-64", 0.002, 1e7 * (1 - old_share)), ("65+", 0.04, 1e7 * old_share))
        for year in range(2015, 2025)
    ]
    ws.load("mortality", pd.DataFrame(rows, columns=["region", "sex", "age_group", "year", "deaths", "exposure"]))
    ws.run("mortality")
    prices = ws.frame("from mortality_pricing where year = 2025").set_index("region")
    np.testing.assert_allclose(
        prices.relative_rate[["young", "dear"]] / prices.relative_rate["old"], [1, 1.3], rtol=1e-3
    )
    assert set(prices.basis) == {"age-standardised"}
    assert (prices.loading > 0).all()
    assert ws.count("similar_regions") == 6 * 2


def test_dispersion_exceedances_and_realised_coverage(ws, rates):
    table = with_rate(rates)[["region", "year", "rate"]]
    table.loc[(table.region == "East") & (table.year == 2024), "rate"] *= 1.5
    ws.load("mortality", table)
    scoring.backfill(ws.workspace, [], date(2024, 12, 30), date(2025, 1, 1))
    share = table.query("year == 2024").rate.pipe(lambda rate: rate / rate.mean())
    assert ws.rows(
        "select theil_index, coefficient_of_variation, basis from mortality_dispersion where year = 2024"
    ) == [(pytest.approx((share * np.log(share)).mean()), pytest.approx(share.std(ddof=0)), "crude")]
    assert ws.rows("select region, year, forecast_as_of from mortality_exceedances") == [
        ("East", 2024, date(2024, 12, 30))
    ]
    assert ws.column("select value from metrics where name = 'realised_coverage'") == [7 / 8]
    assert ws.column("select cutoff from models") == [date(2024, 12, 30), date(2025, 1, 1)]


def test_a_halved_count_of_regions_fails(ws, rates):
    ws.load("mortality", rates.query("year < 2024"))
    ws.run("mortality", date(2025, 1, 1))
    ws.load("mortality", rates.iloc[: 16 * 3])
    assert "count of regions is 3" in ws.fails("mortality")


def test_evaluate_compares_ten_methods(ws):
    ws.load("mortality", data.mortality(3, 9, 2024))
    by_horizon, by_year = scoring.evaluate(ws.workspace, "mortality", DAY)
    assert len(by_horizon.rows) == len(by_year.rows) == 10 * 3
    last_value = [row for row in by_horizon.records() if row["method"] == "last value"]
    assert [row["mse_over_last_value"] for row in last_value] == pytest.approx([1, 1, 1])
    assert all(row["interval_score"] >= row["width"] > 0 for row in by_horizon.records())
