-- One row per source in `names`, with its active loads and the jobs whose latest scores read it.
with loaded as (
    select
        kind as source,
        -- Orders are stored among the events, so a job that reads those reads them.
        any_value(mapping ->> 'stored_with') as stored_with,
        count(*) as load_count,
        min(data_from) as data_from,
        max(data_through) as data_through,
        max(loaded_at) as last_loaded_at
    from audit.loads
    where withdrawn_at is null
    group by kind
),

latest_runs as (
    select job, arg_max(sources, as_of)::varchar[] as sources from audit.runs where is_current group by job
),

readers as (
    select source, list(distinct job order by job) as read_by
    from names
    left join loaded using (source)
    join (select job, unnest(sources) as source_read from latest_runs) on source_read in (source, stored_with)
    group by source
)

select
    source,
    coalesce(load_count, 0) as load_count,
    data_from,
    data_through,
    last_loaded_at,
    coalesce(read_by, []) as read_by
from names
left join loaded using (source)
left join readers using (source)
order by source
