"""`replay` and `diff`: result rows side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from scoring.audit.past_runs import run_with_rows
from scoring.base.errors import ScoringError, counted, listed
from scoring.base.sqltext import is_in, literal, same_key
from scoring.base.table import Table
from scoring.engine import kinds, lifecycle, lineage, scores
from scoring.engine.jobs import context_of_run
from scoring.engine.outputs import Output
from scoring.publishing import session
from scoring.store import models, runs
from scoring.store.runs import Run
from scoring.store.warehouse import Warehouse
from scoring.workspace.paths import Workspace

TOLERANCE = 1e-5
_EXAMPLES = 10


@dataclass(frozen=True)
class Differences:
    compared: int
    added: int
    gone: int
    moved: int
    relabelled: int
    # Rows that differ only in another column, such as their reasons or window.
    otherwise_changed: int
    largest: Table
    notes: list[str] = field(default_factory=list)
    # Set by a replay that differs because the model's method has changed since. It then lists no differences.
    has_method_changed: bool = False

    @property
    def is_identical(self) -> bool:
        counts = (self.added, self.gone, self.moved, self.relabelled, self.otherwise_changed)
        return not (any(counts) or self.has_method_changed)


def _compare(
    warehouse: Warehouse, table: Output, value: str, old: str, new: str, ignored: tuple[str, ...] = ()
) -> Differences:
    types = {
        column: type_
        for column, type_ in warehouse.types(f"({old})").items()
        if column not in (*table.key, "run_id", *ignored)
    }
    moved = " or ".join(
        f"not coalesce(abs(old.{column} - new.{column}) <= {TOLERANCE} * greatest(1, abs(old.{column})), "
        f"coalesce(old.{column}, new.{column}) is null)"
        for column, type_ in types.items()
        if type_ == "DOUBLE"
    )
    others = " or ".join(
        f"old.{column} is distinct from new.{column}"
        for column, type_ in types.items()
        if type_ != "DOUBLE" and column != "label"
    )
    relabelled = "old.label is distinct from new.label" if "label" in types else "false"
    first = table.key[0]
    paired = warehouse.temp_view(
        "compared",
        f"""
        select {", ".join(f"coalesce(old.{column}, new.{column}) as {column}" for column in table.key)},
            old.{value} as old_{value}, new.{value} as new_{value},
            old.{first} is null as is_added, new.{first} is null as is_gone, not (is_added or is_gone) as is_in_both,
            is_in_both and ({moved or "false"}) as is_moved, is_in_both and {relabelled} as is_relabelled,
            is_in_both and not is_moved and not is_relabelled and ({others or "false"}) as is_changed
        from ({old}) as old full join ({new}) as new on {same_key(table.key, "old", "new")}""",
    )
    flags = ("is_in_both", "is_added", "is_gone", "is_moved", "is_relabelled", "is_changed")
    (counts,) = warehouse.rows(f"select {', '.join(f'count(*) filter ({flag})' for flag in flags)} from {paired}")
    largest = warehouse.table(f"""
        select * exclude ({", ".join(flags)}),
            concat_ws(', ', {", ".join(f"case when {flag} then '{flag[3:]}' end" for flag in flags[1:])}) as change
        from {paired} where change <> ''
        order by abs(new_{value} - old_{value}) desc nulls last, {", ".join(table.key)} limit {_EXAMPLES}""")
    compared, added, gone, moved_count, relabelled_count, changed = counts
    return Differences(
        compared, added, gone, moved_count, relabelled_count, changed, largest.titled("The largest differences")
    )


def _stored(table: Output, run: Run) -> str:
    return f"from results.{table.name} where run_id = {run.run_id}"


def replay(workspace: Workspace, run_id: int) -> Differences:
    """How a run, recomputed from what it used, differs from what it stored."""
    with session.reading(workspace, f"replay {run_id}") as warehouse:
        run = run_with_rows(warehouse, run_id)
        context, model = context_of_run(warehouse, run), lifecycle.load(warehouse, run.model_id)
        kind, table = context.job.kind, context.job.kind.scores
        spaces = {
            space
            for source in lineage.all_sources(context)
            for space in context.source(source).id_spaces(context.loads)
        }
        has_lost_people = bool(
            warehouse.count(
                f"audit.erasures where {is_in('id_column', spaces)} and erased_at >= {literal(run.started_at)}"
            )
        )
        replayed = scores.compute(context, model.artifact)
        has_older_rules = run.rules_version != kind.rules_version
        # With someone gone, the next customer moves into the riskiest and gets reasons.
        # Older rules also worded them differently.
        ignored: tuple[str, ...] = ("reasons", "main_reason") if has_lost_people or has_older_rules else ()
        ignored += ("window_start", "window_end", "revenue_at_risk") if has_older_rules else ()
        found = _compare(warehouse, table, table.value_column, _stored(table, run), replayed.as_stored, ignored)
        version = kind.method_version(model.method)
        # A run of an older method may not have written these tables.
        if found.is_identical and version == model.method_version:
            found = _with_summaries(warehouse, run, kind.summaries, replayed, found)
    if not found.is_identical and kind.refits_to_score and version != model.method_version:
        note = (
            f"Run {run_id} used version {model.method_version} of the {model.method} method, which is fitted afresh to "
            f"score, and this release has version {version}. Its stored rows stand, but cannot be recomputed."
        )
        return Differences(0, 0, 0, 0, 0, 0, Table([], []), [note], has_method_changed=True)
    if has_older_rules and (found.added or found.gone) and not found.moved:
        note = (
            f"Run {run_id} chose whom to score by rules that have changed since. Today's would add {found.added:,} and "
            f"drop {found.gone:,}; the {found.compared:,} scores that both have agree."
        )
        return Differences(0, 0, 0, 0, 0, 0, Table([], []), [note], has_method_changed=True)
    if run.erased_count:
        found.notes.append(
            f"{counted(run.erased_count, 'row')} of this run were erased since, and can no longer be compared."
        )
    if has_lost_people and not found.is_identical:
        found.notes.append(
            "People were erased after this run. Their rows fed the figures over all users and the top-N ranks, "
            "so scores that used those can no longer be compared exactly."
        )
    if not found.is_identical and run.versions != (now := runs.versions()):
        older = (f"{name} {was}" for name, was in run.versions.items() if now.get(name) != was)
        found.notes.append(f"The run was made with {listed(older)}.")
    return found


def _with_summaries(
    warehouse: Warehouse, run: Run, outputs: Sequence[Output], replayed: scores.Scores, found: Differences
) -> Differences:
    """The differences in the first of a run's other tables that has any, else those found in its scores."""
    columns = [(output, output.replayed_column) for output in outputs if output.replayed_column]
    queries = replayed.from_kind.summaries(replayed.rows) if columns else {}
    for output, column in columns:
        own = _compare(warehouse, output, column, _stored(output, run), queries[output.name])
        if not own.is_identical:
            return replace(own, notes=[f"The scores agree. These differences are in {output.name}."])
        if own.compared:
            found.notes.append(f"The {counted(own.compared, 'row')} of {output.name} agree too.")
    return found


def diff(workspace: Workspace, old_run_id: int, new_run_id: int) -> Differences:
    """How two runs of one kind differ. The notes give the causes."""
    with session.reading(workspace, "diff") as warehouse:
        old, new = run_with_rows(warehouse, old_run_id), run_with_rows(warehouse, new_run_id)
        if old.kind != new.kind:
            raise ScoringError(
                f"Run {old.run_id} is of {old.kind} and run {new.run_id} of {new.kind}. Compare runs of one kind."
            )
        table = kinds.named(old.kind).scores
        found = _compare(
            warehouse,
            table,
            table.value_column,
            _stored(table, old),
            _stored(table, new),
            ("window_start", "window_end"),
        )
        found.notes.extend(
            _causes(warehouse, old, new) or ["Cause: none; both had the same data, model, SQL and settings."]
        )
    return found


def _causes(warehouse: Warehouse, old: Run, new: Run) -> list[str]:
    causes = []
    if old.as_of != new.as_of:
        causes.append(
            f"the day: {old.as_of}, with data through {old.data_through}, then {new.as_of}, "
            f"with data through {new.data_through}"
        )
    contexts = [context_of_run(warehouse, run) for run in (old, new)]
    before, after = ({load.load_id: load for load in lineage.inputs(context)} for context in contexts)
    for verb, loads, others in (("added to", after, before), ("no longer used in", before, after)):
        for source in sorted({load.kind for load in loads.values()}):
            own = [load for load_id, load in sorted(loads.items()) if load.kind == source and load_id not in others]
            if own:
                causes.append(
                    f"data {verb} {source}: {listed(f'load {load.load_id} ({load.file_name})' for load in own)}"
                )
    if old.model_id != new.model_id:
        causes.append(
            f"model: {old.model_id}, then {new.model_id}, trained as "
            f"{models.summary(warehouse, new.model_id).trained_because}"
        )
    old_sql, new_sql = (lineage.meanings(context.job.sql) for context in contexts)
    if old_sql != new_sql:
        causes.append(
            f"SQL: {listed(path for path in old_sql | new_sql if old_sql.get(path) != new_sql.get(path))} changed"
        )
    old_settings, new_settings = (context.settings.model_dump() for context in contexts)
    if changed := [
        f"{key} from {old_settings[key]!r} to {value!r}"
        for key, value in new_settings.items()
        if old_settings[key] != value
    ]:
        causes.append(f"settings: {listed(changed)}")
    return [f"Cause: {cause}." for cause in causes]
