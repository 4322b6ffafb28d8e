"""Recommendations become rows that each run stores. Those of each job's latest run are filled in from its scores."""

from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.execute("""
        create table results.purchase_recommendations as
        select
            run_id,
            user_id,
            row_number() over (partition by run_id, user_id order by probability desc, item_id, category_id) as rank,
            item_id,
            category_id,
            probability,
            label,
            if(furthest_behavior = 'buy', 'bought before', 'browsed') as source
        from results.purchase_scores
        where coalesce(item_id, category_id) is not null
            and run_id in (select arg_max(run_id, as_of) from audit.runs where is_current group by job)
        qualify rank <= 10""")
