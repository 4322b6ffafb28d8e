-- A check reads `scores` and known.*, and fails the run if it returns any row. Add your own beside this one.
-- Every customer being certain to leave means broken inputs.
select count(*) as customer_count, min(probability) as least_probability
from scores
having count(*) >= 100 and min(probability) > 0.99
