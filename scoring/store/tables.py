"""The warehouse's tables as the code sees them. Alembic creates them, and a test holds the two together."""

from typing import Any

from sqlalchemy import (
    ARRAY,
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

REVISION = "0002"
metadata = MetaData()
Moment = DateTime(timezone=True)


def _table(qualified_name: str, key: str | None = None, /, **types: Any) -> Table:
    schema, name = qualified_name.split(".")
    columns = [Column(column, type_, primary_key=column == key, autoincrement=False) for column, type_ in types.items()]
    return Table(name, metadata, *columns, schema=schema)


# Bulk tables have no keys, which would make loading several times slower. Checks keep them unique.
_EVENT = {"user_id": String, "item_id": String, "category_id": String, "behavior": String, "event_at": Moment}
_table("raw.customers", customer_id=String, snapshot_date=Date, load_id=Integer, churned=Boolean)
_table("raw.outcomes", customer_id=String, outcome_date=Date, churned=Boolean, load_id=Integer)
_table("raw.events", **_EVENT, load_id=Integer)
_table("raw.repeated_events", **_EVENT, load_id=Integer)
_SERIES = {"region": String, "sex": String, "age_group": String}
_table("raw.mortality", **_SERIES, year=Integer, rate=Double, deaths=Double, exposure=Double, load_id=Integer)
_table("raw.set_aside", load_id=Integer, line=BigInteger, treatment=String, reason=String, content=String)

_DECISION = {"probability": Double, "label": Boolean}
_WINDOW = {"window_start": Date, "window_end": Date}
_table(
    "results.churn_scores", run_id=Integer, customer_id=String, **_DECISION, reasons=String, main_reason=String,
    is_holdout=Boolean, **_WINDOW, kept=ARRAY(String),
)  # fmt: skip
_table(
    "results.purchase_scores", run_id=Integer, user_id=String, item_id=String, category_id=String, **_DECISION,
    furthest_behavior=String, **_WINDOW, kept=ARRAY(String),
)  # fmt: skip
_table(
    "results.mortality_forecasts", run_id=Integer, **_SERIES, year=Integer, rate=Double, rate_lower=Double,
    rate_upper=Double, level=Double, kept=ARRAY(String),
)  # fmt: skip
_table(
    "results.purchase_funnel", run_id=Integer, day=Date, user_count=BigInteger, view_count=BigInteger,
    favourite_count=BigInteger, cart_count=BigInteger, buy_count=BigInteger,
)  # fmt: skip
_table(
    "results.mortality_dispersion", run_id=Integer, year=Integer, region_count=Integer, theil_index=Double,
    coefficient_of_variation=Double, basis=String,
)  # fmt: skip
_table("results.similar_regions", run_id=Integer, **_SERIES, similar_region=String, rank=Integer, distance=Double)
_table(
    "results.mortality_exceedances", run_id=Integer, **_SERIES, year=Integer, level=Double, actual_rate=Double,
    rate=Double, rate_lower=Double, rate_upper=Double, forecast_run_id=Integer, forecast_as_of=Date,
)  # fmt: skip
_table(
    "results.mortality_pricing", run_id=Integer, region=String, year=Integer, level=Double, relative_rate=Double,
    loading=Double, basis=String,
)  # fmt: skip

loads = _table(
    "audit.loads", "load_id", load_id=Integer, kind=String, file_name=String, file_hash=String, given_date=Date,
    header_hash=String, mapping=JSON, row_count=BigInteger, rejected_count=BigInteger, skipped_count=BigInteger,
    repeated_count=BigInteger, data_from=Date, data_through=Date, dates=JSON, label_means=String,
    is_replacement=Boolean, loaded_at=Moment, loaded_by=String, withdrawn_at=Moment,
)  # fmt: skip
runs = _table(
    "audit.runs", "run_id", run_id=Integer, job=String, kind=String, as_of=Date, status=String, is_current=Boolean,
    row_count=BigInteger, model_id=Integer, error=String, is_retryable=Boolean, data_through=Date, trigger=String,
    is_backfill=Boolean, run_by=String, started_at=Moment, finished_at=Moment, versions=JSON, timezone=String,
    sql_hash=String, settings_hash=String, inputs_hash=String, settings=JSON, kept_columns=JSON,
    newest_load_id=Integer, withdrawn_load_ids=JSON, measured_by_run_id=Integer, erased_count=BigInteger,
    pruned_at=Moment,
)  # fmt: skip
models = _table(
    "audit.models", "model_id", model_id=Integer, job=String, kind=String, cutoff=Date, method=String,
    trained_at=Moment, trained_because=String, rejected_because=String, validation=JSON, notes=JSON, sql=JSON,
    sql_hash=String, settings=JSON, training_data=JSON, artifact=JSON,
)  # fmt: skip
promotions = _table(
    "audit.promotions", "promotion_id", promotion_id=Integer, job=String, model_id=Integer, live_from=Date,
    action=String, made_at=Moment, made_by=String,
)  # fmt: skip
feature_importance = _table("audit.feature_importance", model_id=Integer, feature=String, importance=Double)
checks = _table(
    "audit.checks", run_id=Integer, name=String, passed=Boolean, severity=String, seen=String, accepted_because=String
)
metrics = _table("audit.metrics", run_id=Integer, name=String, feature=String, value=Double)
actions = _table(
    "audit.actions", "action_id", action_id=Integer, action=String, subject=String, detail=String, done_at=Moment,
    done_by=String,
)  # fmt: skip
erasures = _table("audit.erasures", id_column=String, salt=String, id_hash=String, erased_at=Moment)

RESULT_TABLES = [table.name for table in metadata.sorted_tables if table.schema == "results"]
SCORE_TABLES = {"churn": "churn_scores", "purchase": "purchase_scores", "mortality": "mortality_forecasts"}
