"""Mortality forecasts from past years, beside what happened, on public tables.

Usage: mortality_quality.py FOLDER, where FOLDER has china.csv, australia.csv, us.csv, us_by_age.csv, norway.csv.gz,
eurostat_demo_gind.tsv, and the Human Mortality Database's deaths and exposures in hmd_australia/ and hmd_uk/.
"""

import sys
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
from measure import scratch

import scoring
from scoring.mortality import age_baselines, backtest, life_tables, projection
from scoring.mortality.panel import Panel

AGE_ORIGINS, LAST_CALM_YEAR = range(2003, 2019, 3), 2019
public = Path(sys.argv[1])


def frame(workspace, sql, **where):
    return pd.DataFrame(scoring.query(workspace, sql, **where).records())


def loaded(folder, *files, settings="", **options):
    workspace = scoring.init(folder, "UTC")
    (workspace.jobs_folder / "mortality.toml").write_text(f'kind = "mortality"\n{settings}')
    scoring.load(workspace, "mortality", *files, options=scoring.LoadOptions(**options))
    known = frame(workspace, "from known.mortality where sex is distinct from 'Total'", as_of=date(2100, 1, 1))
    return workspace, Panel.of(known.astype(dict.fromkeys(("rate", "deaths", "exposure"), float)))


def forecasts(workspace, panel, origins):
    """The rows of each origin's run beside the actual rates, and its life expectancies at birth."""
    series, position = np.nonzero(~np.isnan(panel.rate))
    seen = panel.keys.iloc[series].assign(
        year=panel.years[position], actual=panel.rate[series, position], log_actual=panel.log_rate[series, position]
    )
    seen = seen.fillna({"sex": "", "age_group": ""})
    rows, lives = [], []
    for origin in origins:
        (outcome,) = scoring.run(workspace, ["mortality"], date(origin + 1, 1, 1))
        assert outcome.status == "succeeded", outcome.message
        last = (
            seen[seen.year == origin].drop(columns="year").rename(columns={"actual": "last", "log_actual": "log_last"})
        )
        own = frame(workspace, "from mortality_forecasts").fillna({"sex": "", "age_group": ""})
        rows.append(own.merge(seen).merge(last).assign(ahead=lambda rows, origin=origin: rows.year - origin))
        lives.append(frame(workspace, f"from life_tables where age = 0 and year = {origin + 10}"))
    return pd.concat(rows), pd.concat(lives)


def figures(rows, horizons, *names):
    found = [backtest.errors(rows[rows.ahead == ahead]) for ahead in horizons]
    return ", ".join(f"{name} " + " / ".join(f"{each[name]:.3f}" for each in found) for name in names)


def crude(folder, name, file, **options):
    workspace, panel = loaded(folder / name, file, **options)
    last = int(panel.years[-1])
    rows, _ = forecasts(workspace, panel, range(last - 10, last))
    names = ("mse_over_last_value", "coverage", "interval_score")
    print(f"{name}: {figures(rows[rows.year > last - 8], (1, 3), *names)}", flush=True)


def by_age(folder, name, *files):
    workspace, panel = loaded(folder / name, *files, settings="horizon_years = 10\n")
    panel = panel.series(panel.keys.sex.to_numpy() != "total")
    young = projection.modelled(panel)
    made = {
        origin: age_baselines.project(age_baselines.lee_carter, young.window(origin, 40), origin + 10)
        for origin in AGE_ORIGINS
    }
    peer_rows = backtest.against_observed(young, {origin: each.forecast for origin, each in made.items()})
    peer_lives = pd.concat(
        life_tables.life_table(surface, origin + 10).query(f"age == 0 and year == {origin + 10}")
        for origin, each in made.items()
        for surface in life_tables.surfaces(each)
    )
    actual = (
        life_tables.observed(panel).rename(columns={"life_expectancy": "actual"}).query(f"year <= {LAST_CALM_YEAR}")
    )
    for method, (rows, lives) in (
        ("default", forecasts(workspace, young, AGE_ORIGINS)),
        ("Lee-Carter", (peer_rows, peer_lives)),
    ):
        found = figures(rows[rows.year <= LAST_CALM_YEAR], (1, 3, 10), "log_mse_over_last_value", "coverage")
        misses = lives.merge(actual).eval("life_expectancy - actual").abs()
        print(f"{name}, {method}: {found}, life expectancy off by {misses.mean():.2f} years", flush=True)


with scratch() as folder:
    for name in ("china", "australia", "us"):
        crude(folder, name, public / f"{name}.csv")
    states = pd.read_csv(public / "us_by_age.csv")
    states.groupby(["region", "year"])[["deaths", "exposure"]].sum().to_csv(folder / "states.csv")
    crude(folder, "us to 2021", folder / "states.csv")
    crude(folder, "us aged 65 to 74", public / "us_by_age.csv", only={"age_group": "65-74"})
    crude(folder, "europe", public / "eurostat_demo_gind.tsv", only={"indic_de": "GDEATHRT"})
    for name in ("hmd_australia", "hmd_uk"):
        by_age(folder, name, *(public / name / f"{part}_1x1.txt" for part in ("Deaths", "Exposures")))
    by_age(folder, "norway", public / "norway.csv.gz")
