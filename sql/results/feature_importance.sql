-- One row per model and input.
select
    job,
    model_id,
    feature,
    importance,
    row_number() over (partition by model_id order by importance desc, feature) as rank
from audit.feature_importance
join audit.models using (model_id)
order by model_id, rank
