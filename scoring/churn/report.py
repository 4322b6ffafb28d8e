"""What a churn run found, and its part of the report."""

import math

import numpy as np

from scoring.base.sqltext import Relation, literal
from scoring.base.table import Table
from scoring.churn import segments
from scoring.churn.cohorts.choice import cohort_of
from scoring.churn.settings import ChurnContext
from scoring.engine import classifiers
from scoring.engine.charts import Answer, Bars, Chart, Line, Lines, Section
from scoring.store.models import Model
from scoring.store.runs import Run

# With fewer, the days that were scored say less than validation does.
_FEWEST_MEASURED_LEAVERS = 30
_MEASURED_DAYS = 90


def _scores(run: Run) -> Relation:
    return f"(from results.churn_scores where run_id = {run.run_id})"


def answer(context: ChurnContext, model: Model, run: Run) -> Answer:
    ((total, labelled, expected, revenue, whole),) = context.warehouse.rows(f"""
        select count(*), count(*) filter (label), coalesce(sum(probability), 0), sum(revenue_at_risk),
            sum(revenue_at_risk / nullif(probability, 0))
        from {_scores(run)}""")
    query = (
        f"select customer_id, probability, reasons from churn_scores where job = {literal(run.job)} "
        "order by probability desc limit 10"
    )
    trust = classifiers.trust(model, "leavers")
    if not model.artifact["has_windows"]:
        detail = "That is no forecast. For one, load subscriptions, a later extract or a file of who left."
        return Answer(f"{labelled:,}", f"of {total:,} customers resemble those who have left", detail, trust, query)
    detail = f"{labelled:,} are labelled as high risk."
    if whole:
        detail = (
            f"That puts about {revenue:,.0f} at risk, or {revenue / whole:.1%} of {_revenue_name(context)}. {detail}"
        )
    claim = f"of {total:,} customers are expected to leave within {context.settings.horizon}"
    return Answer(f"{expected:,.0f}", claim, detail, trust, query)


def _revenue_name(context: ChurnContext) -> str:
    if context.settings.customer_value is not None:
        return "customer value"
    return "recent spend, before any returns" if context.settings.activity else "monthly revenue"


def section(context: ChurnContext, model: Model, run: Run) -> Section:
    artifact, scores = model.artifact, _scores(run)
    findings: list[Chart] = [
        *([_calls(context, model, run)] if artifact["has_windows"] else []),
        _main_reasons(context, scores),
        *segments.risk_by_columns(context, artifact, scores, [column for column, _ in run.kept_columns]),
        *segments.retention(cohort_of(context)),
        _campaigns(context, run),
    ]
    spectra = [
        Line(name.upper(), range(1, len(values[:30]) + 1), (np.cumsum(values) / max(sum(values), 1e-12))[:30].tolist())
        for name, values in artifact["spectra"].items()
    ]
    about_spectra = "How much of the inputs the first components hold. A steeper line needs fewer of them."
    diagnostics: list[Chart] = [
        _by_risk(context, scores),
        *(classifiers.curve_chart(artifact, name) for name in ("gains", "calibration", "roc")),
        classifiers.importance_chart(artifact),
        Lines("MIPCA beside PCA", "Components", "Contribution", spectra, y_format="percent", note=about_spectra),
    ]
    unknown = "What calling the riskiest would reach cannot be measured on one extract."
    return Section(findings, diagnostics, notes=[] if artifact["has_windows"] else [unknown])


def _calls(context: ChurnContext, model: Model, run: Run) -> Table:
    """What calling the riskiest would reach: as measured on past days, and as expected today."""
    reach, basis = _reach(context, model, run)
    rows = []
    for percent in classifiers.REACH_PERCENTS:
        ((calls, leavers, revenue),) = context.warehouse.rows(f"""
            select count(*), coalesce(sum(probability), 0), sum(revenue_at_risk) from (
                from {_scores(run)} order by probability desc, customer_id
                limit {math.ceil((run.row_count or 0) * percent / 100)})""")
        row = {"Call the top": f"{percent}%", "Calls": f"{calls:,}", "Share of leavers": f"{reach[percent]:.0%}"}
        row |= {"Leavers expected": f"{leavers:,.0f}"} | ({"Revenue at risk": f"{revenue:,.0f}"} if revenue else {})
        rows.append(row)
    note = f"Calling the top 10% reached {reach[10]:.0%} of leavers, where calls at random reach 10%. {basis}"
    return Table.of(rows, "What calling the riskiest would reach", note)


def _reach(context: ChurnContext, model: Model, run: Run) -> tuple[dict[int, float], str]:
    """The share of leavers in the top of the scores, by percent, and where it was measured."""
    names = {percent: f"realised_reach_at_{percent}" for percent in classifiers.REACH_PERCENTS}
    days = context.warehouse.rows(
        """select as_of, map(list(name), list(value)) from audit.metrics join audit.runs using (run_id)
        where job = ? and is_current and name like 'realised%' and settings ->> 'horizon' = ?
        group by as_of having bool_or(name = ?) order by as_of""",
        [run.job, run.settings["horizon"], names[10]],
    )[-_MEASURED_DAYS:]
    leavers = [figures["realised_positive_count"] for _, figures in days]
    if leavers and max(leavers) * min(len(leavers), 2) >= _FEWEST_MEASURED_LEAVERS:
        reach = {
            percent: float(np.average([figures[name] for _, figures in days], weights=leavers))
            for percent, name in names.items()
        }
        span = " to ".join(dict.fromkeys(str(day) for day, _ in (days[0], days[-1])))
        return reach, f"Measured on the scores of {span}, against who then left."
    reach = {percent: float(np.interp(percent / 100, *model.artifact["curves"]["gains"])) for percent in names}
    # The stored curve has few points, and this one is known exactly.
    reach[10] = model.validation.get("lift", 10 * reach[10]) / 10
    return reach, "Measured on past days, with rows that the model had not seen."


def _main_reasons(context: ChurnContext, scores: Relation) -> Bars:
    counts = context.warehouse.rows(
        f"select main_reason, count(*) from {scores} where main_reason is not null group by 1 order by 2 desc, 1"
    )
    total = sum(count for _, count in counts)
    note = (
        f"Customers by their first reason, among the {total:,} riskiest. A reason is a sign, and need not be a cause."
    )
    # A reason that few have may quote a value that tells who they are.
    shown = [(reason, count) for reason, count in counts[:8] if count >= segments.FEWEST_SHOWN]
    return Bars("The main reasons", shown, note=note)


def _campaigns(context: ChurnContext, run: Run) -> Table:
    warehouse, rows = context.warehouse, []
    found = f"from results.campaign_results where run_id = {run.run_id} order by last_contacted_on desc limit 8"
    for each in warehouse.table(found).records():
        saved = "not known yet" if each["contacted_rate"] is None else "no holdout"
        if each["saved_share"] is not None:
            low, high = (each[f"saved_share_{end}"] * each["measured_count"] for end in ("lower", "upper"))
            saved = f"{each['customers_saved']:,.0f} ({low:,.0f} to {high:,.0f})"
        rates = ("" if rate is None else f"{rate:.1%}" for rate in (each["contacted_rate"], each["holdout_rate"]))
        rows.append([each["campaign"] or "(unnamed)", f"{each['contacted_count']:,}", *rates, saved])
    note = "The saved would have left without it. In brackets is a 95% interval; one that spans zero proves nothing."
    return Table(["Campaign", "Contacted", "Left", "Holdout left", "Customers saved"], rows, "Campaign results", note)


def _by_risk(context: ChurnContext, scores: Relation) -> Bars:
    counts = dict(
        context.warehouse.rows(f"select least(floor(probability * 10), 9)::integer, count(*) from {scores} group by 1")
    )
    bars = [(f"{10 * tenth}–{10 * tenth + 10}%", counts.get(tenth, 0)) for tenth in range(max(counts, default=0) + 1)]
    return Bars("Customers by risk", bars, note="How many customers have each chance of leaving.")
