-- Each user's ten likeliest items, or categories at that grain.
select
    job,
    run_id,
    as_of,
    model_id,
    user_id,
    row_number() over (partition by job, user_id order by probability desc, item_id, category_id) as rank,
    item_id,
    category_id,
    probability,
    label
from purchase_scores
where coalesce(item_id, category_id) is not null
qualify rank <= 10
