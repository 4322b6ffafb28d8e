-- One row per job, behaviour and likelihood. Users are counted once each.
with users as (
    select
        job,
        run_id,
        as_of,
        model_id,
        case
            when bool_or(furthest_behavior = 'buy') then 'bought'
            when bool_or(furthest_behavior = 'cart') then 'carted'
            when bool_or(furthest_behavior = 'fav') then 'favourited'
            when count(furthest_behavior) = 0 then 'idle'
            else 'only viewed'
        end as behavior,
        bool_or(label) as has_label,
        sum(probability) as expected_buys
    from purchase_scores
    group by job, run_id, as_of, model_id, user_id
),

graded as (
    select
        *,
        case
            when has_label then 'likely'
            when expected_buys >= avg(expected_buys) over (partition by job) then 'possible'
            else 'unlikely'
        end as likelihood
    from users
)

select
    job, run_id, as_of, model_id, behavior, likelihood,
    count(*) as user_count,
    round(sum(expected_buys), 9) as expected_buys
from graded
group by 1, 2, 3, 4, 5, 6
