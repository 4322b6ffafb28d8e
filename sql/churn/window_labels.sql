-- One row per customer in the window's snapshot of whom it is known whether they left within it.
with in_window as (
    select
        customer_id,
        bool_or(churned) as has_left,
        bool_or(not churned and outcome_date = getvariable('window_end')) as has_stayed,
        bool_or(churned is null and source = 'file') as is_unknown
    from outcomes
    where outcome_date > getvariable('window_start') and outcome_date <= getvariable('window_end')
    group by customer_id
)

select customer_id, coalesce(has_left, false) as churned
from (select customer_id from customers where snapshot_date = getvariable('snapshot_day'))
left join in_window using (customer_id)
where has_left or has_stayed or (getvariable('is_covered') and is_unknown is not true)
