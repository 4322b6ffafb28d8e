"""Tables by age, from the load to the valuations."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from helpers import DAY, ZONE, Bench

import scoring
from scoring.synthetic.lives import lives


def in_groups(table, width=10):
    start = (table.age // width * width).clip(upper=90)
    labels = np.where(start == 90, "90+", start.astype(str) + "-" + (start + width - 1).astype(str))
    return (
        table.assign(age=labels).groupby(["region", "sex", "age", "year"], as_index=False)[["deaths", "exposure"]].sum()
    )


@pytest.fixture(scope="module")
def truth():
    return lives(1, 35, 2034)


@pytest.fixture(scope="module")
def country(tmp_path_factory, truth):
    ws = Bench(scoring.init(tmp_path_factory.mktemp("country") / "ws", ZONE).path)
    ws.set("mortality", horizon_years=60, interest_rate=0.02)
    ws.load("mortality", truth.drop(columns="true_rate"))
    ws.run("mortality")
    return ws


def test_forecasts_beat_the_last_value_and_their_intervals_hold(country, truth):
    rows = country.frame("select *, age_group::integer as age from mortality_forecasts where year <= 2034").merge(truth)
    rows = rows.merge(
        truth.query("year == 2024").eval("last = 1000 * (deaths + 0.5) / exposure")[["sex", "age", "last"]]
    )
    assert (np.log(rows.rate / rows.true_rate) ** 2).mean() < 0.2 * (np.log(rows["last"] / rows.true_rate) ** 2).mean()
    assert (1000 * rows.deaths / rows.exposure).between(rows.rate_lower, rows.rate_upper).mean() > 0.93


def test_long_forecasts_keep_their_order_and_stay_possible(country):
    rates = country.frame("select sex, age_group::integer as age, year, rate from mortality_forecasts")
    rates = rates.pivot(index="age", columns=["sex", "year"], values="rate")
    assert (rates.loc[40:].diff().dropna() >= 0).all(axis=None)
    assert (rates.male >= rates.female).loc[15:].all(axis=None)
    assert rates.max(axis=None) < 1000


def test_an_analyst_can_value_an_annuity_from_the_life_tables(country):
    cohort = "select death_probability from life_tables where sex = 'male' and year - age = 2025 - 65 order by age"
    alive = np.cumprod([1, *(1 - np.array(country.column(cohort)))])
    assert alive[-1] == 0
    assert country.rows("""
        select value, first_year, interest_rate from mortality_valuations
        where sex = 'male' and age = 65 and product = 'annuity_due' and term_years is null""") == [
        (pytest.approx(alive @ 1.02 ** -np.arange(len(alive))), 2025, 0.02)
    ]


def test_the_products_balance_and_every_stress_is_against_the_insurer(country):
    values = country.frame("from mortality_valuations").fillna({"term_years": 0})
    assert len(values) == 2 * 121 * 12
    each = values.pivot(index=["sex", "age", "term_years"], columns="product", values="value")
    np.testing.assert_allclose(each.term_assurance + each.pure_endowment + each.annuity_due * 0.02 / 1.02, 1)
    loadings = values.query("age == 60 and value > 0").eval("value_stressed / value - 1")
    assert loadings.between(0.001, 0.6).all()
    widths = "select life_expectancy_upper - life_expectancy_lower from life_tables where sex = 'male' and age = 0"
    assert (np.diff(country.column(f"{widths} order by year")) > 0).all()


def test_a_valuation_does_not_depend_on_the_horizon(country, tmp_path):
    short = country.copy(tmp_path / "short")
    short.set("mortality", horizon_years=1)
    short.run("mortality", restate=True)
    values = "select value, value_stressed from mortality_valuations order by sex, age, product, term_years"
    assert short.rows(values) == country.rows(values)
    assert short.column("select distinct year from life_tables") == [2025]


def test_valuations_are_explained_replayed_and_drawn(country, tmp_path):
    tables = {table.title: table for table in scoring.explain(country.workspace, "mortality", "North", "male", "65")}
    stored = "select value from mortality_valuations where sex = 'male' and age = 65 order by 1"
    assert sorted(row["value"] for row in tables["Valuations"].records()) == pytest.approx(country.column(stored))
    assert scoring.replay(country.workspace, 1).is_identical
    page = scoring.report(country.workspace).read_text()
    assert "Life expectancy at birth: North male" in page
    assert page.count('class="cell c0"') > 5 * page.count('class="cell c1"') > 0

    changed = country.copy(tmp_path / "changed")
    with duckdb.connect(changed.path / "warehouse.duckdb") as connection:
        connection.execute("update results.mortality_valuations set value_stressed = 99 where age = 65")
    found = scoring.replay(changed.workspace, 1)
    assert (found.moved, "mortality_valuations" in found.notes[0]) == (24, True)


def test_a_small_region_borrows_from_the_nation(ws):
    table = pd.concat([lives(1, 15, 2024, births=3e5), lives(1, 15, 2024, births=150).assign(region="Islet")])
    ws.load("mortality", in_groups(table, 5))
    ws.run("mortality")
    rows = ws.frame("from life_tables where age = 0 and year = 2025 and sex = 'female'").set_index("region")
    assert rows.life_expectancy["Islet"] == pytest.approx(rows.life_expectancy["North"], abs=0.8)
    widths = rows.life_expectancy_upper - rows.life_expectancy_lower
    assert widths["Islet"] > 3 * widths["North"]


@pytest.mark.parametrize("method", ["default", "paper"])
def test_working_ages_value_only_the_terms_that_they_cover(ws, method):
    ws.set("mortality", method=method)
    ws.load("mortality", in_groups(lives(1, 10, 2024).query("30 <= age < 60 and sex == 'male'")))
    ws.run("mortality")
    assert ws.rows("select min(age), max(age), count(life_expectancy) from life_tables") == [(30, 59, 0)]
    assert ws.rows("select term_years, max(age) from mortality_valuations group by 1 order by 1") == [
        (10, 50),
        (20, 40),
        (30, 30),
    ]


def test_one_cause_of_death_and_crude_rates_have_no_life_table(ws, rates):
    one_cause = in_groups(lives(1, 10, 2024)).assign(deaths=lambda rows: rows.deaths // 8)
    ws.load("mortality", one_cause)
    ws.run("mortality")
    assert "have no life table" in str(ws.value("select notes from models"))
    assert ws.count("life_tables") == 0
    scoring.unload(ws.workspace, 1)
    ws.load("mortality", in_groups(lives(1, 10, 2024)).assign(cause="Circulatory"))
    ws.run("mortality", restate=True)
    assert ws.count("mortality_valuations") == 0
    scoring.unload(ws.workspace, 2)
    ws.load("mortality", rates)
    ws.run("mortality", restate=True)
    assert ws.count("life_tables") == ws.count("mortality_valuations") == 0


def test_rates_alone_and_an_unmarked_open_age_give_the_same_life_expectancy(ws):
    table = lives(1, 12, 2024).query("sex == 'female' and age >= 60")
    topped = table.assign(age=table.age.clip(upper=85)).groupby(["sex", "age", "year"], as_index=False)
    topped = topped[["deaths", "exposure"]].sum().eval("mx = deaths / exposure")[["sex", "age", "year", "mx"]]
    found = []
    for load_id, rows in enumerate((table.drop(columns="true_rate"), topped), 1):
        ws.load("mortality", rows)
        ws.run("mortality", restate=True)
        found.append(ws.value("select life_expectancy from life_tables where age = 60 and year = 2025"))
        scoring.unload(ws.workspace, load_id)
    assert found[1] == pytest.approx(found[0], abs=0.15)


def test_evaluate_adds_the_actuary_s_models(ws, monkeypatch):
    from scoring.mortality import evaluation

    monkeypatch.setattr(evaluation, "_MOST_SERIES", 2)
    monkeypatch.setattr(evaluation, "_ORIGINS", 6)
    monkeypatch.setattr(evaluation, "baselines", dict)
    ws.load("mortality", in_groups(lives(1, 30, 2024, births=5e5).query("sex == 'male'"), 5))
    *_, every_age, old, expectancy = scoring.evaluate(ws.workspace, "mortality", DAY)
    errors = {(row["ahead"], row["method"]): row["log_mse_over_last_value"] for row in every_age.records()}
    # This table is what Lee-Carter assumes.
    assert max(errors[10, "default"], errors[10, "Lee-Carter"]) < 0.3
    assert {row["method"] for row in old.records()} == {"default", "Lee-Carter", "Cairns-Blake-Dowd"}
    assert {row["age"] for row in expectancy.records()} == {0, 65}
    assert all(row["mae"] < 0.8 < row["coverage"] + 0.4 for row in expectancy.records())
