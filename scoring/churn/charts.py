"""The churn part of the report."""

import numpy as np

from scoring.churn.settings import ChurnContext
from scoring.engine import classifiers
from scoring.engine.charts import Bars, Chart, Line, Lines, Section
from scoring.learning.arrays import Json


def section(context: ChurnContext, artifact: Json, scores: str) -> Section:
    warehouse = context.warehouse
    ((total, labelled, expected),) = warehouse.rows(
        f"select count(*), count(*) filter (label), sum(probability) from {scores}"
    )
    by_tenth = dict(
        warehouse.rows(f"select least(floor(probability * 10), 9)::integer, count(*) from {scores} group by 1")
    )
    reasons = warehouse.rows(
        f"select main_reason, count(*) from {scores} where main_reason is not null group by 1 "
        "order by 2 desc, 1 limit 10"
    )
    spectra = [
        Line(name.upper(), range(1, len(values[:30]) + 1), (np.cumsum(values) / max(sum(values), 1e-12))[:30].tolist())
        for name, values in artifact["spectra"].items()
    ]
    charts: list[Chart] = [
        Bars(
            "Customers by risk", [(f"{10 * tenth}–{10 * tenth + 10}%", by_tenth.get(tenth, 0)) for tenth in range(10)]
        ),
        Bars("Top reasons among the riskiest", reasons),
        *(classifiers.curve_chart(artifact, name) for name in ("gains", "calibration", "roc")),
        classifiers.importance_chart(artifact),
        Lines("MIPCA beside PCA", "Components", "Cumulative contribution", spectra, y_format="percent"),
    ]
    if artifact.get("is_at_chance"):
        detail = "The model is no better than chance, so these are as good as picked at random."
    elif artifact["has_windows"]:
        detail = f"About {expected:,.0f} are expected to leave within {context.settings.horizon}."
    else:
        detail = "With one extract, risk means resemblance to past leavers."
    return Section(f"{labelled:,}", f"of {total:,} customers are at high risk of leaving", detail, charts)
