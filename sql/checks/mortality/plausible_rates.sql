-- A check reads `scores` and known.*, and fails the run if it returns any row. Add your own beside this one.
-- No whole population loses half its people in a year.
select region, year, rate
from scores
where age_group is null and rate > 500
