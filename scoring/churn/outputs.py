"""The tables that a churn job writes, and the views on them."""

from scoring.engine.outputs import Column, ScoreTable, View
from scoring.workspace.bundled import bundled_sql

SCORES = ScoreTable(
    "churn_scores",
    "Each churn job's latest scores: one row per customer.",
    {
        "customer_id": Column("varchar", is_unique=True),
        "probability": Column("double", is_unique=True),
        "label": Column("boolean"),
        "reasons": Column(
            "varchar", "For the riskiest customers, what raised the risk most, with each contribution in log-odds."
        ),
        "main_reason": Column("varchar", "The first reason, worded so that customers can be grouped by it."),
        "is_holdout": Column("boolean", "True for the control group, which a campaign should leave alone."),
        "window_start": Column(
            "date", "The snapshot's date, or the later day through which leavers are known. Null with one extract."
        ),
        "window_end": Column(
            "date", "The day by which the customer may leave. Null when the model learnt from one extract."
        ),
    },
    key=("customer_id",),
)
VIEWS = (
    View(
        "churn_segments",
        "The likely leavers in the latest scores, grouped by main reason.",
        bundled_sql("results/churn_segments.sql"),
        {
            "main_reason": "What raised these customers' risk most.",
            "customer_count": "How many customers the group has.",
            "mean_probability": "Their mean probability of leaving.",
            "expected_leavers": "The sum of their probabilities.",
        },
    ),
)
