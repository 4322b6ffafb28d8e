-- One row per campaign: how often those contacted left within the horizon, and how often the holdout did.
with measured as (
    select
        campaign,
        customer_id,
        is_contacted,
        churned,
        count_if(is_contacted) over band as contacted_in_band,
        count_if(not is_contacted) over band as held_out_in_band,
        bool_or(not is_contacted) over (partition by campaign) as has_holdout
    from compared
    join outcomes using (customer_id, day)
    window band as (partition by campaign, band)
),

-- The holdout is weighted to the scores of the contacted. Someone held out on many days is still one customer.
weighted as (
    select campaign, is_contacted, sum(weight) as weight, sum(weight * churned::integer) as left_weight
    from (select *, if(is_contacted, 1, contacted_in_band / held_out_in_band) as weight from measured)
    where contacted_in_band > 0 and (held_out_in_band > 0 or not has_holdout)
    group by campaign, is_contacted, customer_id
),

-- One leaver and one stayer more keep the interval honest in small groups (Agresti and Caffo, 2000).
rates as (
    select
        campaign,
        is_contacted,
        count(*) as customer_count,
        sum(left_weight) / sum(weight) as rate,
        sum(weight) ** 2 / sum(weight ** 2) as effective_count,
        (rate * effective_count + 1) / (effective_count + 2) as centre,
        centre * (1 - centre) / (effective_count + 2) as variance
    from weighted
    group by campaign, is_contacted
),

campaigns as (
    select
        campaign,
        min(contacted_on) as first_contacted_on,
        max(contacted_on) as last_contacted_on,
        count(distinct customer_id) as contacted_count
    from contacts
    group by campaign
)

select
    campaigns.*,
    coalesce(contacted.customer_count, 0) as measured_count,
    coalesce(holdout.customer_count, 0) as holdout_count,
    contacted.rate as contacted_rate,
    holdout.rate as holdout_rate,
    holdout.rate - contacted.rate as saved_share,
    holdout.centre - contacted.centre - 1.96 * sqrt(holdout.variance + contacted.variance) as saved_share_lower,
    holdout.centre - contacted.centre + 1.96 * sqrt(holdout.variance + contacted.variance) as saved_share_upper,
    saved_share * measured_count as customers_saved
from campaigns
left join rates as contacted on contacted.campaign = campaigns.campaign and contacted.is_contacted
left join rates as holdout on holdout.campaign = campaigns.campaign and not holdout.is_contacted
