-- One row per earlier interval that the observed rate fell outside.
select
    earlier.region,
    earlier.sex,
    earlier.age_group,
    earlier.year,
    earlier.level,
    observed.rate as actual_rate,
    earlier.rate,
    earlier.rate_lower,
    earlier.rate_upper,
    earlier.run_id as forecast_run_id,
    earlier.as_of as forecast_as_of
from earlier_forecasts as earlier
join features as observed
    on observed.region = earlier.region
    and observed.sex is not distinct from earlier.sex
    and observed.age_group is not distinct from earlier.age_group
    and observed.year = earlier.year
where observed.rate not between earlier.rate_lower and earlier.rate_upper
