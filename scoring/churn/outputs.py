"""The tables that a churn job writes, and the views on them."""

from scoring.engine.outputs import Column, Output, ScoreTable, View
from scoring.workspace.bundled import bundled_sql

SCORES = ScoreTable(
    "churn_scores",
    "Each churn job's latest scores: one row per customer.",
    {
        "customer_id": Column("varchar", is_unique=True),
        "probability": Column("double", is_unique=True),
        "label": Column("boolean"),
        "reasons": Column("varchar", "For the riskiest customers, up to three things that raised the risk most."),
        "main_reason": Column("varchar", "The first reason, worded so that customers can be grouped by it."),
        "is_holdout": Column("boolean", "True for the control group, which a campaign should leave alone."),
        "window_start": Column(
            "date", "The day from which the score looks ahead. Null when the model learnt from one extract."
        ),
        "window_end": Column(
            "date", "The day by which the customer may leave. Null when the model learnt from one extract."
        ),
        "revenue_at_risk": Column(
            "double", "The probability times the customer's value. Null where no value is known.", is_unique=True
        ),
    },
    key=("customer_id",),
)
CAMPAIGNS = Output(
    "campaign_results",
    "One row per churn job and campaign: how often those contacted left, beside the holdout with the same scores.",
    {
        "campaign": Column("varchar", "The campaign, as the contacts name it."),
        "first_contacted_on": Column("date", "The day of its first contact."),
        "last_contacted_on": Column("date", "The day of its last contact."),
        "contacted_count": Column("bigint", "How many customers it reached."),
        "measured_count": Column(
            "bigint", "How many of them had a score, a horizon that has ended, and any holdout to match."
        ),
        "holdout_count": Column("bigint", "How many customers of the holdout they are compared with."),
        "contacted_rate": Column(
            "double", "The share of the measured who left within a horizon of their first contact."
        ),
        "holdout_rate": Column("double", "The same share in the holdout. Null without one."),
        "saved_share": Column("double", "holdout_rate less contacted_rate."),
        "saved_share_lower": Column("double", "The lower end of its 95% interval."),
        "saved_share_upper": Column("double", "The upper end of its 95% interval."),
        "customers_saved": Column("double", "saved_share times measured_count."),
    },
    key=("campaign",),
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
