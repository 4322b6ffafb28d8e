"""The audit tables as the code sees them. Alembic creates them, and a test holds the two together."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Date,
    DateTime,
    Double,
    Integer,
    MetaData,
    String,
    Table,
)

metadata = MetaData()
Instant = DateTime(timezone=True)


def _table(qualified_name: str, key: str | None = None, /, **types: Any) -> Table:
    schema, name = qualified_name.split(".")
    columns = [Column(column, type_, primary_key=column == key, autoincrement=False) for column, type_ in types.items()]
    return Table(name, metadata, *columns, schema=schema)


_table("raw.set_aside", load_id=Integer, line=BigInteger, treatment=String, reason=String, content=String)
loads = _table(
    "audit.loads", "load_id", load_id=Integer, kind=String, file_name=String, file_hash=String, given_date=Date,
    header_hash=String, mapping=JSON, row_count=BigInteger, rejected_count=BigInteger, skipped_count=BigInteger,
    repeated_count=BigInteger, data_from=Date, data_through=Date, dates=JSON, label_means=String,
    is_replacement=Boolean, loaded_at=Instant, loaded_by=String, withdrawn_at=Instant,
)  # fmt: skip
runs = _table(
    "audit.runs", "run_id", run_id=Integer, job=String, kind=String, as_of=Date, status=String, is_current=Boolean,
    row_count=BigInteger, model_id=Integer, error=String, is_retryable=Boolean, data_through=Date, trigger=String,
    is_backfill=Boolean, run_by=String, started_at=Instant, finished_at=Instant, versions=JSON, timezone=String,
    sql_hash=String, settings_hash=String, inputs_hash=String, settings=JSON, kept_columns=JSON,
    newest_load_id=Integer, withdrawn_load_ids=JSON, measured_by_run_id=Integer, erased_count=BigInteger,
    pruned_at=Instant, sources=JSON, label_horizons=JSON, checks_hash=String, rules_version=Integer,
)  # fmt: skip
models = _table(
    "audit.models", "model_id", model_id=Integer, job=String, kind=String, cutoff=Date, method=String,
    trained_at=Instant, trained_because=String, rejected_because=String, validation=JSON, notes=JSON, sql=JSON,
    sql_hash=String, settings=JSON, training_data=JSON, artifact=JSON, format_version=Integer, method_version=Integer,
    newest_load_id=Integer, withdrawn_load_ids=JSON, label_horizons=JSON,
)  # fmt: skip
promotions = _table(
    "audit.promotions", "promotion_id", promotion_id=Integer, job=String, model_id=Integer, live_from=Date,
    action=String, made_at=Instant, made_by=String,
)  # fmt: skip
feature_importance = _table("audit.feature_importance", model_id=Integer, feature=String, importance=Double)
checks = _table(
    "audit.checks", run_id=Integer, name=String, passed=Boolean, severity=String, seen=String, accepted_because=String
)
metrics = _table("audit.metrics", run_id=Integer, name=String, feature=String, value=Double)
actions = _table(
    "audit.actions", "action_id", action_id=Integer, action=String, subject=String, detail=String, done_at=Instant,
    done_by=String,
)  # fmt: skip
pulls = _table(
    "audit.pulls", "pull_id", pull_id=Integer, name=String, status=String, load_id=Integer, row_count=BigInteger,
    error=String, finished_at=Instant,
)  # fmt: skip
deliveries = _table(
    "audit.deliveries", "delivery_id", delivery_id=Integer, name=String, run_id=Integer, status=String,
    row_count=BigInteger, target=String, error=String, content_hash=String, workspace=String, started_at=Instant,
    finished_at=Instant,
)  # fmt: skip
erasures = _table("audit.erasures", id_column=String, salt=String, id_hash=String, erased_at=Instant)
