"""Shock years stay out of the trend, and in the risk."""

import numpy as np
import pandas as pd
import pytest

from scoring.mortality.panel import Panel
from scoring.mortality.shocks import Risk, Shocks, quantile
from scoring.synthetic import data
from scoring.synthetic.lives import lives

MEAN = "select avg(rate) from mortality_forecasts group by year order by year"


def shaken(table, factors):
    return table.assign(deaths=table.deaths * table.year.map(factors).fillna(1))


def found(table, listed="auto"):
    panel = Panel.of(table.assign(sex=None, age_group=None, rate=1000 * table.deaths / table.exposure))
    return panel.years[Shocks.of(panel, listed).is_shock].tolist()


def test_shocks_are_found_and_calm_years_are_not():
    assert [found(data.mortality(8, 30, 2024, seed)) for seed in range(20)] == [[]] * 20
    table = data.mortality(8, 30, 2024)
    assert found(shaken(table, {2003: 1.12, 2020: 1.17, 2021: 1.15, 2022: 1.08})) == [2003, 2020, 2021, 2022]
    assert found(shaken(table, dict.fromkeys(range(2010, 2025), 1.2))) == [2010, 2011, 2012]
    assert found(shaken(table, {2020: 1.17}), [2015, 1900]) == [2015]


@pytest.mark.parametrize("factors", [{2024: 1.2}, {2023: 1.18, 2024: 1.2}, {2021: 1.18, 2022: 1.2, 2023: 1.08}])
def test_a_pandemic_does_not_move_the_long_run(ws, rates, factors):
    ws.set("mortality", horizon_years=12)
    ws.load("mortality", rates)
    ws.run("mortality")
    calm, upper = np.array(ws.column(MEAN)), ws.value("select avg(rate_upper / rate) from mortality_forecasts")
    ws.load("mortality", shaken(rates, factors))
    ws.run("mortality", restate=True)
    moved = np.array(ws.column(MEAN)) / calm
    assert moved.max() < 1.23
    assert moved[-1] == pytest.approx(1, abs=0.04)
    assert ws.column("select year from mortality_shocks order by 1") == list(factors)
    assert ws.value("select avg(rate_upper / rate) from mortality_forecasts") > upper
    assert "Shock years" in str(ws.column("select notes from models"))

    ws.set("mortality", shock_years=[])
    ws.run("mortality", restate=True)
    assert ws.count("mortality_shocks") == 0


def test_the_upper_bound_is_the_quantile_of_calm_and_shock_years_together():
    random, risk, count = np.random.default_rng(0), Risk(0.04, 0.14), 400_000
    errors = random.standard_t(5, count) * np.sqrt(3 / 5)
    for ahead, chance in ((1, 0.04), (10, 0.1)):
        years = np.where(random.random(count) < chance, 0.14 + np.hypot(0.02, 0.056) * errors, 0.02 * errors)
        reach = risk.upper_reach(np.array([0.02]), np.array([ahead]), 0.025)
        assert (years > reach).mean() == pytest.approx(0.025, abs=0.001)
    assert Risk().upper_reach(np.array([0.02]), np.array([1]), 0.025) == pytest.approx(0.02 * quantile(0.975))


def test_a_year_that_is_not_all_counted_fails(ws, rates):
    ws.load("mortality", shaken(rates, {2024: 0.6}))
    assert 'where = "year < 2024"' in ws.fails("mortality")
    ws.set("mortality", where="year < 2024")
    ws.run("mortality")


def test_chance_in_a_small_portfolio_is_no_shock():
    for seed in range(8):
        table = (
            lives(1, 15, 2024, seed, births=250)
            .query("55 <= age < 95")
            .astype({"age": str})
            .rename(columns={"age": "age_group"})
        )
        assert not Shocks.of(Panel.of(table.assign(rate=1000 * table.deaths / table.exposure))).is_shock.any()


def test_a_country_that_was_spared_hides_no_pandemic():
    table = data.mortality(1, 20, 2024).assign(
        deaths=lambda rows: 100 * rows.deaths, exposure=lambda rows: 100 * rows.exposure
    )
    spared = shaken(table.assign(region="Isle", deaths=table.deaths / 3, exposure=table.exposure / 3), {2020: 0.93})
    assert found(pd.concat([shaken(table, {2020: 1.15}), spared])) == [2020]


def test_a_mistyped_count_is_left_out_and_named(ws, rates):
    ws.load(
        "mortality",
        rates.assign(
            exposure=rates.exposure.mask(rates.eval("region == 'East' and year == 2024"), lambda each: each // 10)
        ),
    )
    ws.run("mortality")
    assert "East in 2024" in ws.value("select seen from checks where name = 'odd_rates' and not passed")
    assert ws.value("select max(relative_rate) from mortality_pricing") < 1.6
