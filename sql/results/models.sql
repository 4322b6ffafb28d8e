-- One row per model, with the days on which it was live.
with spells as (
    select
        model_id,
        live_from,
        lead(live_from) over (partition by job order by live_from, promotion_id) as live_until
    from audit.promotions
),

lives as (
    select
        model_id,
        min(live_from) as live_from,
        case when not bool_or(live_until is null) then max(live_until) end as live_until
    from spells
    group by model_id
),

pins as (
    select arg_max(model_id, promotion_id) as model_id
    from audit.promotions
    where action <> 'trained'
    group by job
    having arg_max(action, promotion_id) = 'pinned'
)

select
    model_id,
    job,
    kind,
    cutoff,
    method,
    case
        when model_id in (from pins) then 'pinned'
        when live_from is not null and live_until is null then 'live'
        when live_from is not null then 'retired'
        when rejected_because is not null then 'rejected'
        else 'never live'
    end as state,
    live_from,
    live_until,
    trained_at,
    trained_because,
    rejected_because,
    validation,
    notes,
    settings,
    sql,
    sql_hash,
    format_version,
    method_version
from audit.models
left join lives using (model_id)
order by model_id
