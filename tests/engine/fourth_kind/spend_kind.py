"""A small kind of job in a package of its own: what each customer will spend in the next days."""

from scoring.base.calendar import Horizon
from scoring.base.sqltext import literal
from scoring.engine import features
from scoring.engine.findings import Scored, Trained
from scoring.engine.job_settings import JobSettings
from scoring.engine.kind import JobKind
from scoring.engine.outputs import Column, ScoreTable, View


class SpendSettings(JobSettings):
    training_keys = (*JobSettings.training_keys, "horizon_days")

    features: str = "features/spend.sql"
    horizon_days: int = 7


class Spend(JobKind):
    name = "spend"
    settings_type = SpendSettings
    source = "payments"
    feature_columns = ("customer_id", "recent_spend")
    scores = ScoreTable(
        "spend_forecasts",
        "What each customer is expected to spend.",
        {"customer_id": Column("varchar"), "spend": Column("double", "The expected amount.")},
        key=("customer_id",),
        value_column="spend",
        shown_columns=("spend",),
        sound_row="spend >= 0",
    )
    views = (
        View(
            "spend_totals",
            "The sum over customers.",
            "select job, sum(spend) as total from spend_forecasts group by job",
            {"total": "The sum."},
        ),
    )

    def label_horizon(self, settings):
        return Horizon(days=settings.horizon_days)

    def train(self, context, live):
        """The ratio of spend after the last training day to recent spend before it."""
        day, warehouse = self.last_training_day(context), context.warehouse
        before = warehouse.value(f"select sum(recent_spend) from {features.define(context.at(day))}")
        after = warehouse.value(
            f"select sum(amount) from ({context.known('payments')}) where paid_on >= {literal(day)}"
        )
        return Trained({"ratio": after / before})

    def score(self, context, artifact):
        return Scored(
            f"select customer_id, recent_spend * {artifact['ratio']} as spend from {features.define(context)}"
        )
