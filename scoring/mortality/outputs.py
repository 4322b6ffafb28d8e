"""The tables that a mortality job writes."""

from scoring.engine.outputs import Column, Output, ScoreTable

SCORES = ScoreTable(
    "mortality_forecasts",
    "Each mortality job's latest forecasts: one row per series, year and interval level.",
    {
        "region": Column("varchar"),
        "sex": Column("varchar"),
        "age_group": Column("varchar"),
        "year": Column("integer"),
        "rate": Column("double"),
        "rate_lower": Column("double"),
        "rate_upper": Column("double"),
        "level": Column("double"),
    },
    key=("region", "sex", "age_group", "year", "level"),
    value_column="rate",
    shown_columns=("rate", "rate_lower", "rate_upper"),
    sound_row="0 <= rate_lower and rate_lower <= rate and rate <= rate_upper and isfinite(rate_upper)",
    is_ranked=False,
)
_LIFE = {
    "region": Column("varchar"),
    "sex": Column("varchar"),
    "age": Column("integer", "The exact age in whole years."),
}
# The tables that the model makes. The others are queries on its forecasts.
COMPUTED = (
    Output(
        "life_tables",
        "Period life tables: one row per region, sex, age and forecast year. Empty where the rates have no ages.",
        {
            **_LIFE,
            "year": Column("integer"),
            "death_probability": Column("double", "The chance of dying before the next birthday."),
            "life_expectancy": Column("double", "The years still to live, if that year's rates held for life."),
            "life_expectancy_lower": Column("double", "The lower bound of its 95% interval."),
            "life_expectancy_upper": Column("double", "The upper bound of its 95% interval."),
        },
        key=("region", "sex", "age", "year"),
        replayed_column="life_expectancy",
    ),
    Output(
        "mortality_valuations",
        "The present value of a benefit of 1, along the cohort: one row per region, sex, age, product and term.",
        {
            **_LIFE,
            "product": Column("varchar", "annuity_due, term_assurance or pure_endowment."),
            "term_years": Column("integer", "10, 20 or 30, or null for life."),
            "value": Column("double", "The present value on the forecast rates."),
            "value_stressed": Column("double", "The same at the 99.5% quantile against the insurer."),
            "first_year": Column("integer", "The first forecast year, at whose start the life has this age."),
            "interest_rate": Column("double", "The yearly rate of discount."),
        },
        key=("region", "sex", "age", "product", "term_years"),
        replayed_column="value",
    ),
    Output(
        "mortality_shocks",
        "The years that were kept out of the trend.",
        {
            "year": Column("integer"),
            "excess": Column("double", "How far all rates together stood above their calm path. 0.15 is 15%."),
        },
        key=("year",),
    ),
    Output(
        "similar_regions",
        "The regions that lend data to each series in the latest run.",
        {
            "region": Column("varchar"),
            "sex": Column("varchar"),
            "age_group": Column("varchar"),
            "similar_region": Column("varchar", "The region that lends."),
            "rank": Column("integer", "1 for the most similar."),
            "distance": Column("double", "The difference in level and trend, in standard deviations among regions."),
        },
        key=("region", "sex", "age_group", "rank"),
    ),
)
SUMMARIES = (
    *COMPUTED,
    Output(
        "mortality_dispersion",
        "How unequal the regions' observed rates are, by year.",
        {
            "year": Column("integer"),
            "region_count": Column("integer", "The regions with a rate in that year."),
            "theil_index": Column("double", "Theil's T over regions, weighted equally. 0 means no difference."),
            "coefficient_of_variation": Column(
                "double", "The standard deviation of the regions' rates over their mean."
            ),
            "basis": Column("varchar"),
        },
        key=("year",),
    ),
    Output(
        "mortality_exceedances",
        "Observed rates that fell outside an interval published earlier: one row per model that missed.",
        {
            "region": Column("varchar"),
            "sex": Column("varchar"),
            "age_group": Column("varchar"),
            "year": Column("integer"),
            "level": Column("double"),
            "actual_rate": Column("double", "The observed deaths per 1,000."),
            "rate": Column("double"),
            "rate_lower": Column("double"),
            "rate_upper": Column("double"),
            "forecast_run_id": Column("integer", "The run that published the interval."),
            "forecast_as_of": Column("date", "That run's as-of day."),
        },
        key=("region", "sex", "age_group", "year", "level", "forecast_run_id"),
    ),
    Output(
        "mortality_pricing",
        "Each region's forecast relative to all regions, and the loading that its upper bound implies.",
        {
            "region": Column("varchar"),
            "year": Column("integer"),
            "level": Column("double"),
            "relative_rate": Column("double", "The region's rate over the rate of all regions. 1.1 is 10% above."),
            "loading": Column("double", "The upper bound over the forecast, less 1."),
            "basis": Column("varchar"),
        },
        key=("region", "year", "level"),
    ),
)
