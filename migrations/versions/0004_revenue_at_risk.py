"""The revenue that each churn score puts at risk."""

from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.execute("alter table results.churn_scores add column revenue_at_risk double")
