-- While this file is unedited, a job runs features written from all your tables, which `scoring features` prints.
-- With snapshots, they start from this query.
--
-- One row per customer in the newest snapshot. Every column but customer_id and snapshot_date is offered to the model,
-- which turns dates into ages at snapshot_date.
--
-- Read only known.*. For training, this same query runs as of each labelled snapshot. Its variables:
--   as_of                  the day being scored
--   snapshot_date          the date of the newest snapshot
--   earlier_snapshot_date  that of the newest one a horizon or more before it; 0001-01-01 when there is none
--   compared_columns       snapshot_date and the columns that hold numbers
with newest as (
    select * from known.customers where snapshot_date = getvariable('snapshot_date')
),

changes as (
    select
        customer_id,
        max(columns(getvariable('compared_columns'))) filter (snapshot_date = getvariable('snapshot_date'))
        - max(columns(getvariable('compared_columns'))) filter (snapshot_date <> getvariable('snapshot_date'))
            as "\0_change"
    from known.customers
    where getvariable('earlier_snapshot_date') > date '0001-01-01'
        and snapshot_date in (getvariable('snapshot_date'), getvariable('earlier_snapshot_date'))
    group by customer_id
)

-- The columns are your own, so they are not listed.
select newest.*, changes.* exclude (customer_id, snapshot_date_change)
from newest
left join changes using (customer_id)
