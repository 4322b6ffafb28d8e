"""The arithmetic of life tables, against closed forms, another library and simulation."""

from itertools import pairwise

import numpy as np
import pyliferisk
import pytest

from scoring.mortality import actuarial, life_tables, single_ages
from scoring.mortality.forecast import Forecast
from scoring.mortality.panel import Panel
from scoring.mortality.projection import Projection
from scoring.mortality.shocks import quantile
from scoring.synthetic.lives import lives

GOMPERTZ = 0.0002 + 0.00002 * np.exp(0.1 * np.arange(0.5, 121))


def value(product, term, force, interest_rate=0.03):
    return actuarial.cash_flows(product, term, len(force), interest_rate) @ actuarial.survival(force, is_closed=True)


def test_a_constant_force_has_closed_forms():
    force, staying = np.full(2000, 0.05), np.exp(-0.05) / 1.03
    annuity = (1 - staying**20) / (1 - staying)
    assert actuarial.life_expectancy(force)[0] == pytest.approx(20)
    assert value("annuity_due", 20, force) == pytest.approx(annuity)
    assert value("annuity_due", None, force) == pytest.approx(1 / (1 - staying))
    assert value("pure_endowment", 20, force) == pytest.approx(staying**20)
    assert value("term_assurance", 20, force) == pytest.approx(annuity * -np.expm1(-0.05) / 1.03)


@pytest.mark.parametrize("age", [0, 40, 65, 85])
def test_values_agree_with_another_library(age):
    table = pyliferisk.Actuarial(qx=[*(-1000 * np.expm1(-GOMPERTZ[:-1])), 1000], i=0.04)
    force = GOMPERTZ[age:]
    assert value("annuity_due", None, force, 0.04) == pytest.approx(pyliferisk.aax(table, age))
    assert value("term_assurance", None, force, 0.04) == pytest.approx(pyliferisk.Ax(table, age))
    for term in (10, 20, 30):
        assert value("annuity_due", term, force, 0.04) == pytest.approx(pyliferisk.aaxn(table, age, term))
        assert value("term_assurance", term, force, 0.04) == pytest.approx(pyliferisk.Axn(table, age, term))
        assert value("pure_endowment", term, force, 0.04) == pytest.approx(pyliferisk.nEx(table, age, term))
    # That library spreads deaths evenly over a year of age.
    assert actuarial.life_expectancy(force)[0] == pytest.approx(pyliferisk.ex(table, age), abs=0.03)


def panel_of(table):
    return Panel.of(table.assign(rate=1000 * table.deaths / table.exposure))


@pytest.mark.parametrize("starts", [[0, 1, *range(5, 100, 5)], [0, 1, *range(15, 95, 10)], [0, 25, 45, 65, 75, 85]])
def test_age_groups_give_the_life_expectancy_of_their_single_ages(starts):
    table = lives(1, 3, 2024).query("sex == 'male'").assign(deaths=lambda rows: rows.true_rate * rows.exposure / 1000)
    labels = [f"{start}-{end - 1}" for start, end in pairwise(starts)] + [f"{starts[-1]}+"]
    grouped = table.assign(age_group=np.array(labels)[np.searchsorted(starts, table.age, "right") - 1])
    grouped = grouped.groupby(["region", "sex", "age_group", "year"], as_index=False)[["deaths", "exposure"]].sum()
    single, abridged = (
        life_tables.observed(panel_of(each)).query("age in (0, 65)").life_expectancy.to_numpy()
        for each in (table.assign(age_group=table.age.astype(str)), grouped)
    )
    np.testing.assert_allclose(abridged, single, atol=0.12)


def test_bounds_and_stresses_are_the_quantiles_of_simulated_joint_paths():
    table = lives(1, 3, 2024, births=1e12).query("sex == 'male' and 50 <= age < 100")
    panel = panel_of(table.assign(age_group=table.age.astype(str)))
    (population,), ahead = single_ages.populations(panel), np.arange(1, 72)
    ages, walk = panel.spans[:, 0], np.minimum(ahead[:, None], ahead)
    steps = 0.02**2 * np.exp(-(((ages[:, None] - ages) / 30) ** 2))
    mean = panel.log_rate[:, -1:] - 0.01 * ahead
    forecast = Forecast(panel, 2025, mean, np.outer(steps.diagonal(), ahead))
    surface = life_tables.Surface(Projection(forecast, [population], lambda *_: (steps[None], walk[None])), population)

    moves = np.random.default_rng(0).multivariate_normal(np.zeros(50), steps, (3000, 30), method="eigh").cumsum(axis=1)
    paths = (mean[:, :30].T + moves).reshape(-1, 50).T
    forces = population.force(paths).T.reshape(3000, 30, -1)

    def simulated(values, level):
        """The value as many deviations out as the product's quantile, allowing for skew."""
        deviations, standard = quantile(level), (values - values.mean()) / values.std()
        return values.mean() + values.std() * (deviations + (standard**3).mean() * (deviations**2 - 1) / 6)

    row = life_tables.life_table(surface, 2054).query("age == 65 and year == 2054").iloc[0]
    expectancies = actuarial.life_expectancy(forces[:, -1])[:, 15]
    assert row.life_expectancy_lower == pytest.approx(simulated(expectancies, 0.025), abs=0.1)
    assert row.life_expectancy_upper == pytest.approx(simulated(expectancies, 0.975), abs=0.1)
    alive = actuarial.survival(forces[:, np.arange(30), 15 + np.arange(30)], is_closed=False)
    for row in life_tables.valuations(surface, 0.03).query("age == 65 and term_years == 30").itertuples():
        loading = simulated(alive @ actuarial.cash_flows(row.product, 30, 30, 0.03), 0.995) - row.value
        assert row.value_stressed - row.value == pytest.approx(loading, rel=0.08)
