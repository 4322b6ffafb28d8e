"""Forecasting past years from the years before them, and measuring the result."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from scoring.mortality.forecast import Forecast
from scoring.mortality.panel import SERIES, Panel

LEVEL = 0.95
FEWEST_YEARS = 3


def against_observed(panel: Panel, forecasts: Mapping[int, Forecast]) -> pd.DataFrame:
    """One row for each forecast whose origin and target years were both observed. The forecasts are by origin."""
    series, position = np.nonzero(~np.isnan(panel.rate))
    observed = panel.keys.iloc[series].assign(
        year=panel.years[position], actual=panel.rate[series, position], log_actual=panel.log_rate[series, position]
    )
    parts = []
    for origin, forecast in forecasts.items():
        last = observed[observed.year == origin].drop(columns="year")
        parts.append(
            forecast.rows([LEVEL])
            .merge(observed, on=[*SERIES, "year"])
            .merge(last.rename(columns={"actual": "last", "log_actual": "log_last"}), on=SERIES)
            .assign(ahead=lambda rows, origin=origin: rows.year - origin)
        )
    return pd.concat(parts, ignore_index=True)


def origins(panel: Panel, count: int, fewest_years: int = FEWEST_YEARS) -> list[int]:
    """The years to forecast from: the last `count` observed ones with enough years up to them and one after."""
    years = panel.years[~np.isnan(panel.rate).all(axis=0)].tolist()
    return list(years[fewest_years - 1 : -1][-count:])


def errors(rows: pd.DataFrame) -> dict[str, float]:
    """Error and interval figures by name, from rows with `actual`, `rate`, its bounds and `level`.

    The interval score is width plus a penalty for misses.
    """
    miss, width = rows.rate - rows.actual, rows.rate_upper - rows.rate_lower
    outside = (rows.rate_lower - rows.actual).clip(lower=0) + (rows.actual - rows.rate_upper).clip(lower=0)
    found = {
        "mse": (miss**2).mean(),
        "mae": miss.abs().mean(),
        "mre": (miss.abs() / rows.actual.where(rows.actual > 0)).mean(),
        "coverage": (outside == 0).mean(),
        "width": width.mean(),
        "interval_score": (width + 2 * outside / (1 - rows.level)).mean(),
    }
    if "last" in rows and (naive := ((rows["last"] - rows.actual) ** 2).mean()) > 0:
        found["mse_over_last_value"] = found["mse"] / naive
        log_misses = (np.log(rows.rate) - rows.log_actual) ** 2, (rows.log_last - rows.log_actual) ** 2
        found["log_mse_over_last_value"] = log_misses[0].mean() / log_misses[1].mean()
    return {name: float(value) for name, value in found.items() if np.isfinite(value)}
