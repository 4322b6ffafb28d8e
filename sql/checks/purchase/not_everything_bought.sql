-- A check reads `scores` and known.*, and fails the run if it returns any row. Add your own beside this one.
-- Every row being a certain buy means broken inputs.
select count(*) as row_count, min(probability) as least_probability
from scores
having count(*) >= 100 and min(probability) > 0.99
