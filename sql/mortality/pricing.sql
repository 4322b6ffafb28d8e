-- One row per region, level and year after the table's last observed one.
select region, year, level, relative_rate, loading, basis
from regional_rates
where level is not null and year > (select max(year) from features where rate is not null)
