-- One row per region and year, observed (level is null) or forecast: its rate relative to all regions'.
-- Like sexes and ages are compared, each weighted by its exposure over all regions, or equally where there is none.
with exposures as (
    select region, sex, age_group, arg_max(exposure, year) as exposure from features group by all
),

series as (
    select region, sex, age_group, year, null::double as level, rate, rate as rate_upper, exposure
    from features
    union all
    select scores.region, scores.sex, scores.age_group, year, level, scores.rate, rate_upper, exposures.exposure
    from scores
    left join exposures
        on exposures.region = scores.region
        and exposures.sex is not distinct from scores.sex
        and exposures.age_group is not distinct from scores.age_group
),

regions as (
    -- A total is not one more region, sex or age.
    from series
    anti join totals
        on totals.region::varchar = series.region::varchar
        and totals.sex::varchar is not distinct from series.sex::varchar
        and totals.age_group::varchar is not distinct from series.age_group::varchar
),

weighted as (
    select *, case when bool_and(exposure is not null) over (partition by year, level) then exposure else 1 end as weight
    from regions
),

compared as (
    select
        *,
        sum(weight) over cell as cell_weight,
        sum(weight * rate) over cell / cell_weight as whole_rate
    from weighted
    window cell as (partition by sex, age_group, year, level)
)

select
    region,
    year,
    level,
    sum(cell_weight * rate) / nullif(sum(cell_weight * whole_rate), 0) as relative_rate,
    sum(cell_weight * rate_upper) / nullif(sum(cell_weight * rate), 0) - 1 as loading,
    case when bool_or(age_group is not null) then 'age-standardised' else 'crude' end as basis
from compared
group by region, year, level
