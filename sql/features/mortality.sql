-- One row per region, sex, age group and year. Edit it to merge regions or age groups, or to drop a bad year.
-- Read only known.*. The variable as_of is the day being scored. deaths and exposure may be null.
select region, sex, age_group, year, rate, deaths, exposure
from known.mortality
