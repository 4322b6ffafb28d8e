-- One row per job and main reason, over the customers labelled likely to leave.
select
    job,
    run_id,
    as_of,
    model_id,
    coalesce(main_reason, '(lower risk, no reasons computed)') as main_reason,
    count(*) as customer_count,
    round(avg(probability), 9) as mean_probability,
    round(sum(probability), 9) as expected_leavers
from churn_scores
where label
group by 1, 2, 3, 4, 5
