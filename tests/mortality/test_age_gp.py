"""The GP over ages, against the same model written out as one covariance matrix."""

from dataclasses import replace

import numpy as np
import pytest

from scoring.mortality import age_sizes, projection
from scoring.mortality.age_base import USUAL_SIZES
from scoring.mortality.age_gp import AgeGP, Cells, Prior
from scoring.mortality.panel import Panel
from scoring.mortality.shocks import Shocks
from scoring.synthetic.lives import lives

CELLS = Cells(np.array([0, 0, 0, 1, 1]), np.array([60, 61, 70, 60, 70]), np.array([61, 62, 80, 61, 80]))


def written_out(prior, years):
    """The covariance of all cells in all years, year by year."""
    one_year = prior.moved(np.eye(len(prior.covariance)))
    states = [prior.covariance]
    for _ in range(years - 1):
        states.append(one_year @ states[-1] @ one_year.T + prior.step)
    reads = [prior.log_rate(np.eye(len(one_year)), year) for year in range(years)]

    def block(later, earlier):
        if later < earlier:
            return block(earlier, later).T
        carried = np.linalg.matrix_power(one_year, later - earlier) @ states[earlier]
        return reads[later] @ carried @ reads[earlier].T + prior.passing * (later == earlier)

    return np.block([[block(one, other) for other in range(years)] for one in range(years)])


@pytest.mark.parametrize("cohort", [0, 0.02])
def test_the_filter_is_the_gaussian_process_with_that_kernel(cohort):
    prior = Prior(CELLS, 8, replace(USUAL_SIZES["nation"], usual_drift=0, cohort=cohort))
    log_rate = np.cumsum(np.random.default_rng(0).normal(-0.01, 0.02, (5, 8)), axis=1)
    size = np.full((5, 8), 1e9)
    size[2, 3] = size[:, 5] = 0
    gp = AgeGP(prior, size * np.exp(log_rate), size, np.zeros(5), np.zeros(8), 7)
    kernel, seen, later = written_out(prior, 12), np.flatnonzero(size.T > 0), np.arange(40, 60)
    weights = np.linalg.solve(kernel[np.ix_(seen, seen)], kernel[np.ix_(seen, later)])
    covariance = kernel[np.ix_(later, later)] - weights.T @ kernel[np.ix_(seen, later)]
    mean, variance = gp.forecast(7, np.arange(1, 5))
    np.testing.assert_allclose(mean.T.ravel(), weights.T @ log_rate.T.ravel()[seen], atol=1e-5)
    if not cohort:
        # The variance leaves out the small doubt about the cohorts that move through a cell.
        joint = np.einsum("kab,kij->iajb", *gp.joint(np.arange(5), np.arange(1, 5))).reshape(20, 20)
        np.testing.assert_allclose(joint, covariance, atol=1e-7)
        np.testing.assert_allclose(variance.T.ravel(), covariance.diagonal(), atol=1e-7)


def test_years_with_no_deaths_do_not_bias_a_small_population():
    size = np.full((5, 30), 0.7)
    deaths = np.random.default_rng(0).poisson(size)
    steady = replace(USUAL_SIZES["nation"], usual_drift=0, lasting=1e-6, turning=1e-6, fading=1e-6)
    mean, _ = AgeGP(Prior(CELLS, 30, steady), deaths, size, np.zeros(5), np.zeros(30), 29).forecast(29, np.ones(1, int))
    assert np.exp(mean).mean() == pytest.approx(deaths.sum() / size.sum(), rel=0.08)


def test_sizes_follow_the_table():
    def passing(table):
        table = table.assign(age_group=table.age.astype(str), rate=1000 * table.deaths / table.exposure)
        panel = projection.modelled(Panel.of(table.query("exposure > 0")))
        return age_sizes.fit(panel, Shocks.of(panel, []))["nation"]["passing"]

    winters = dict(enumerate(np.random.default_rng(0).normal(0, 0.05, 25), 2000))
    assert passing(lives(1, 25, 2024, shocks=winters)) > 1.8 * passing(lives(1, 25, 2024))
