"""The raw, result and audit tables."""

from alembic import op

revision = "0001"
down_revision = None

_EVENTS = (
    "user_id varchar, item_id varchar, category_id varchar, behavior varchar, event_at timestamptz, load_id integer"
)
_SERIES = "region varchar, sex varchar, age_group varchar"
# Where each row has another id, naming its compression spares DuckDB the search for a dictionary, half of an insert.
_TABLES = {
    "raw.customers": "customer_id varchar using compression zstd, snapshot_date date, load_id integer, churned boolean",
    "raw.outcomes": "customer_id varchar, outcome_date date, churned boolean, load_id integer",
    "raw.events": _EVENTS,
    "raw.repeated_events": _EVENTS,
    "raw.mortality": f"{_SERIES}, year integer, rate double, deaths double, exposure double, load_id integer",
    "raw.set_aside": "load_id integer, line bigint, treatment varchar, reason varchar, content varchar",
    "results.churn_scores": """
        run_id integer, customer_id varchar using compression uncompressed, probability double, label boolean,
        reasons varchar, main_reason varchar, is_holdout boolean, window_start date, window_end date, kept varchar[]""",
    "results.purchase_scores": """
        run_id integer, user_id varchar, item_id varchar, category_id varchar, probability double, label boolean,
        furthest_behavior varchar, window_start date, window_end date, kept varchar[]""",
    "results.mortality_forecasts": f"""
        run_id integer, {_SERIES}, year integer, rate double, rate_lower double, rate_upper double, level double,
        kept varchar[]""",
    "results.purchase_funnel": """
        run_id integer, day date, user_count bigint, view_count bigint, favourite_count bigint, cart_count bigint,
        buy_count bigint""",
    "results.mortality_dispersion": """
        run_id integer, year integer, region_count integer, theil_index double, coefficient_of_variation double,
        basis varchar""",
    "results.similar_regions": f"run_id integer, {_SERIES}, similar_region varchar, rank integer, distance double",
    "results.mortality_exceedances": f"""
        run_id integer, {_SERIES}, year integer, level double, actual_rate double, rate double, rate_lower double,
        rate_upper double, forecast_run_id integer, forecast_as_of date""",
    "results.mortality_pricing": """
        run_id integer, region varchar, year integer, level double, relative_rate double, loading double,
        basis varchar""",
    "audit.loads": """
        load_id integer primary key, kind varchar, file_name varchar, file_hash varchar, given_date date,
        header_hash varchar, mapping json, row_count bigint, rejected_count bigint, skipped_count bigint,
        repeated_count bigint, data_from date, data_through date, dates json, label_means varchar,
        is_replacement boolean, loaded_at timestamptz, loaded_by varchar, withdrawn_at timestamptz""",
    "audit.runs": """
        run_id integer primary key, job varchar, kind varchar, as_of date, status varchar, is_current boolean,
        row_count bigint, model_id integer, error varchar, is_retryable boolean, data_through date, trigger varchar,
        is_backfill boolean, run_by varchar, started_at timestamptz, finished_at timestamptz, versions json,
        timezone varchar, sql_hash varchar, settings_hash varchar, inputs_hash varchar, settings json,
        kept_columns json, newest_load_id integer, withdrawn_load_ids json, measured_by_run_id integer""",
    "audit.models": """
        model_id integer primary key, job varchar, kind varchar, cutoff date, method varchar, trained_at timestamptz,
        trained_because varchar, rejected_because varchar, validation json, notes json, sql json, sql_hash varchar,
        settings json, training_data json, artifact json""",
    "audit.promotions": """
        promotion_id integer primary key, job varchar, model_id integer, live_from date, action varchar,
        made_at timestamptz, made_by varchar""",
    "audit.feature_importance": "model_id integer, feature varchar, importance double",
    "audit.checks": """
        run_id integer, name varchar, passed boolean, severity varchar, seen varchar, accepted_because varchar""",
    "audit.metrics": "run_id integer, name varchar, feature varchar, value double",
}


def upgrade() -> None:
    for schema in ("raw", "results", "audit"):
        op.execute(f"create schema {schema}")
    for table, columns in _TABLES.items():
        op.execute(f"create table {table} ({columns})")
