"""The record of erasures, pruning and other upkeep."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.execute("alter table audit.runs add column erased_count bigint default 0")
    op.execute("alter table audit.runs add column pruned_at timestamptz")
    op.execute("create table audit.erasures (id_column varchar, salt varchar, id_hash varchar, erased_at timestamptz)")
    op.execute("""
        create table audit.actions (
            action_id integer primary key, action varchar, subject varchar, detail varchar, done_at timestamptz,
            done_by varchar
        )""")
