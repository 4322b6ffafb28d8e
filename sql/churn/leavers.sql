-- One row per customer in the newest snapshot who has left and not come back.
-- A leaver who has missed a snapshot since leaving, and is in the newest, is back.
with appearances as (
    select customer_id, left_on, count(*) filter (snapshot_date >= left_on) as snapshot_count
    from customers
    join last_left using (customer_id)
    where snapshot_date >= least(getvariable('first_left_on'), getvariable('newest_date'))
    group by customer_id, left_on
    having max(snapshot_date) = getvariable('newest_date')
),

snapshots_since as (
    select left_on, count(snapshot_date) as snapshot_count
    from (select distinct left_on from last_left)
    left join (select unnest(getvariable('snapshot_dates')) as snapshot_date) on snapshot_date >= left_on
    group by left_on
)

select customer_id
from appearances
join snapshots_since using (left_on, snapshot_count)
