"""The report's health section: runs by day, checks, drift and realised performance."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from scoring.base import calendar
from scoring.base.calendar import DAY
from scoring.base.sqltext import with_inputs
from scoring.engine.charts import Bars, Chart, Line, Lines
from scoring.engine.input_checks import DRIFT_LIMIT
from scoring.store.warehouse import Warehouse
from scoring.workspace.bundled import bundled_sql

_CALENDAR_DAYS = 91
_ABOUT_DRIFT = "How far each input has moved from the rows that the model learnt from."
_ABOUT_REALISED = "How earlier scores did, once their outcomes were known."
_REALISED = {
    "realised_roc_auc": "ROC AUC",
    "realised_precision": "Precision",
    "realised_recall": "Recall",
    "realised_coverage": "Interval coverage",
}


@dataclass(frozen=True)
class Health:
    # Each day with 'scored', 'warned', 'failed', 'missed' or, by its cadence, 'idle'.
    days: list[tuple[date, str]]
    checks: list[dict[str, Any]]
    charts: list[Chart]


def health(warehouse: Warehouse, job: str, last_run_id: int, scored_run_id: int | None) -> Health:
    states = dict(
        warehouse.rows(
            """select as_of, case
                when not bool_or(is_current) then 'failed'
                when bool_or(is_current and run_id in (select run_id from audit.checks where not passed)) then 'warned'
                else 'scored' end
            from audit.runs where job = ? group by as_of""",
            [job],
        )
    )
    days = calendar.days(max(min(states), max(states) - (_CALENDAR_DAYS - 1) * DAY), max(states))
    checks = warehouse.table(
        "select name, passed, severity, seen, accepted_because from audit.checks where run_id = ?", [last_run_id]
    )
    drift = warehouse.rows(
        """select coalesce(feature, '(the score)'), value from audit.metrics
        where run_id = ? and name in ('drift', 'score_drift') order by value desc limit 8""",
        [scored_run_id],
    )
    realised = [
        Line(title, [day.toordinal() for day, _ in points], [value for _, value in points])
        for name, title in _REALISED.items()
        if (
            points := warehouse.rows(
                "select as_of, value from audit.metrics join audit.runs using (run_id) where job = ? and name = ? "
                "and is_current order by as_of",
                [job, name],
            )[-365:]
        )
    ]
    charts: list[Chart] = [
        Bars(f"Drift since training (over {DRIFT_LIMIT} is a real shift)", drift, note=_ABOUT_DRIFT),
        Lines(
            "Realised performance, by day scored",
            "",
            "",
            realised,
            x_format="day",
            y_format="percent",
            note=_ABOUT_REALISED,
        ),
    ]
    gaps = with_inputs(bundled_sql("results/gaps.sql"), runs="audit.runs")
    states = dict.fromkeys(warehouse.column(f"select as_of from ({gaps}) where job = ?", [job]), "missed") | states
    return Health([(day, states.get(day, "idle")) for day in days], checks.records(), charts)
