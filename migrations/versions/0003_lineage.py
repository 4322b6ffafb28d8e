"""What each run and model read, and the versions of a model's format and method."""

import json
import re

from alembic import op
from sqlalchemy import text

revision = "0003"
down_revision = "0002"

_COLUMNS = {
    "runs": ("sources json", "label_horizons json", "checks_hash varchar", "rules_version integer"),
    "models": (
        "format_version integer",
        "method_version integer",
        "newest_load_id integer",
        "withdrawn_load_ids json",
        "label_horizons json",
    ),
}
_OWN_SOURCES = {"churn": {"customers", "outcomes"}, "purchase": {"events"}, "mortality": {"mortality"}}


def upgrade() -> None:
    for table, columns in _COLUMNS.items():
        for column in columns:
            op.execute(f"alter table audit.{table} add column {column}")
        # Jobs with no horizon setting saw a panel's labels after a month, and replay as they ran.
        op.execute(f"update audit.{table} set label_horizons = to_json([coalesce(settings ->> 'horizon', '1 month')])")
    op.execute("update audit.runs set rules_version = 1")
    op.execute("""
        update audit.models set
            format_version = 1,
            method_version = 1,
            newest_load_id = (select coalesce(max(load_id), 0) from audit.loads where loaded_at <= trained_at),
            withdrawn_load_ids = (
                select to_json(coalesce(list(load_id order by load_id), [])) from audit.loads
                where withdrawn_at <= trained_at
            )""")
    connection = op.get_bind()
    for model_id, kind, trees in connection.exec_driver_sql("""
        select model_id, kind, string_agg(json_serialize_sql(query)::varchar)
        from (select model_id, kind, unnest(json_extract_string(sql, '$.*')) as query from audit.models)
        group by all""").all():
        sources = _OWN_SOURCES[kind] | set(re.findall(r'"path":\["known","(\w+)"\]', trees.lower()))
        connection.execute(
            text("update audit.runs set sources = :sources where model_id = :model_id"),
            {"sources": json.dumps(sorted(sources)), "model_id": model_id},
        )
