-- One row per customer whose latest known outcome is that they left.
select customer_id, max(outcome_date) as left_on
from outcomes
where churned is not null
group by customer_id
having arg_max(churned, outcome_date)
