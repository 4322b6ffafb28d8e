-- One row per span of days since leaving: how many such leavers were ever in a snapshot, and how many are in the newest.
with seen as (
    select customer_id, bool_or(snapshot_date = getvariable('newest_date')) as is_listed
    from customers
    semi join last_left using (customer_id)
    group by customer_id
)

select
    list_max([edge for edge in [1, 8, 32, 93, 367] if edge <= getvariable('newest_date') - left_on]) as days_since,
    count(*) as leaver_count,
    count(*) filter (is_listed) as listed_count
from last_left
join seen using (customer_id)
where left_on < getvariable('newest_date')
group by days_since
order by days_since
