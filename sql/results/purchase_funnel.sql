-- One row per job and day, as counted by the latest current run that saw the day.
select job, run_id, as_of, model_id, day, user_count, view_count, favourite_count, cart_count, buy_count
from results.purchase_funnel
join audit.runs using (run_id)
where is_current
qualify as_of = max(as_of) over (partition by job, day)
order by job, day
