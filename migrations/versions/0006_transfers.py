"""The records of pulls and deliveries."""

from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.execute("""
        create table audit.pulls (
            pull_id integer primary key, name varchar, status varchar, load_id integer, row_count bigint, error varchar,
            finished_at timestamptz)""")
    op.execute("""
        create table audit.deliveries (
            delivery_id integer primary key, name varchar, run_id integer, status varchar, row_count bigint,
            target varchar, error varchar, content_hash varchar, workspace varchar, started_at timestamptz,
            finished_at timestamptz)""")
