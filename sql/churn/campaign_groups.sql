-- One row per campaign, day and customer to compare: those first contacted on the day, and the holdout beside them.
-- A band is a narrow range of the score that was current on the day. Only equal bands are compared.
with reached as (
    select campaign, customer_id, min(contacted_on) as day from contacts group by all
),

days as (
    select campaign, day, since, until, run_id
    from (select distinct campaign, day from reached)
    join windows using (day)
    asof join runs on day >= as_of
    where as_of > since
),

scored as (
    select run_id, customer_id, is_holdout, 2 * floor(4 * ln(probability / (1 - probability))) + label::integer as band
    from scores
    where run_id in (select run_id from days)
),

contacted as (
    select campaign, day, until, customer_id, band
    from reached
    join days using (campaign, day)
    join scored using (run_id, customer_id)
),

held_out as (
    select campaign, day, until, customer_id, band
    from days
    join scored using (run_id)
    semi join contacted using (campaign, day, band)
    where is_holdout
        and not exists (
            from contacts
            where contacts.customer_id = scored.customer_id
                and contacts.campaign = days.campaign
                and contacted_on < until
        )
)

select *, true as is_contacted from contacted
union all
select *, false as is_contacted from held_out
