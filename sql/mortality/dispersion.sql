-- One row per observed year.
with shares as (
    select year, basis, relative_rate / nullif(avg(relative_rate) over (partition by year), 0) as share
    from regional_rates
    where level is null and relative_rate is not null
)

select
    year,
    count(*) as region_count,
    avg(case when share > 0 then share * ln(share) else 0 end) as theil_index,
    stddev_pop(share) as coefficient_of_variation,
    max(basis) as basis
from shares
group by year
