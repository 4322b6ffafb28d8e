"""One synthetic business, written out in each way that people do, has the same customers and labels in all."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
import time_machine
from helpers import DAY, day, refusal
from hypothesis import given, settings
from hypothesis import strategies as st

import scoring
from scoring.churn import examples
from scoring.churn.snapshots import population
from scoring.engine import jobs
from scoring.publishing import session

MONTHS = [date(2024, 11, 30), date(2024, 12, 31), date(2025, 1, 31), date(2025, 2, 28)]
NEVER = pd.Timestamp("2200-01-01")


def business(seed, size=700):
    """A row for each month's end and each customer who had joined by then, with the day that they leave."""
    random, ends = np.random.default_rng(seed), pd.to_datetime([*MONTHS, date(2025, 3, 31)])
    ids, joined = [f"{number:06}" for number in random.permutation(size) * 7], random.choice([0] * 8 + [1, 2], size)
    left_on, rows = np.full(size, NEVER.to_datetime64()), []
    for month, end in enumerate(ends[:-1]):
        logins = random.poisson(random.gamma(2, 5, size))
        leaves = (joined <= month) & (left_on > end) & (random.random(size) < 0.03 + 0.5 * np.exp(-logins / 3))
        left_on[leaves] = end + pd.to_timedelta(random.integers(1, (ends[month + 1] - end).days + 1, leaves.sum()), "D")
        rows.append(
            pd.DataFrame({"customer_id": ids, "snapshot_date": end, "next": ends[month + 1], "logins": logins})[
                joined <= month
            ]
        )
    frame = pd.concat(rows).assign(seats=lambda rows: rows.index % 5, left_on=lambda rows: left_on[rows.index])
    return frame.reset_index(drop=True)


def active(rows):
    return rows[rows.left_on > rows.snapshot_date]


def plain(rows, **columns):
    return rows.assign(**columns).drop(columns=["left_on", "next"])


def outcomes(rows, through=MONTHS[-1]):
    return rows.loc[rows.left_on <= pd.Timestamp(through), ["customer_id", "left_on"]].drop_duplicates()


def as_extracts(ws, rows):
    for end, own in rows.groupby("snapshot_date"):
        ws.load(
            "customers",
            plain(own, is_active=own.left_on > end).drop(columns="snapshot_date"),
            date=end.date(),
            columns={"label": "is_active"},
        )


def as_extracts_with_leaving_dates(ws, rows):
    for end, own in rows.groupby("snapshot_date"):
        ws.load("customers", plain(own, cancel_date=own.left_on.where(own.left_on <= end, pd.Timestamp("1900-01-01"))))


def as_panel(ws, rows):
    rows = active(rows)
    ws.load("customers", plain(rows, churn=(rows.left_on <= rows.next).where(rows.next < pd.Timestamp(DAY))))


def as_status_history(ws, rows):
    ws.load("customers", plain(rows, status=np.where(rows.left_on > rows.snapshot_date, "active", "churned")))


def as_history_that_drops_leavers(ws, rows):
    rows = rows[rows.left_on > rows.snapshot_date - pd.offsets.MonthEnd()]
    ws.load("customers", plain(rows, status=np.where(rows.left_on > rows.snapshot_date, "active", "cancelled")))


def as_marks_and_blanks(ws, rows):
    ws.load("customers", plain(rows, churned=np.where(rows.left_on > rows.snapshot_date, "", "Y")))


def as_status_beside_a_date(ws, rows):
    is_gone, is_odd = rows.left_on <= rows.snapshot_date, rows.customer_id.astype(int) % 2 == 1
    status = np.where(is_gone, np.where(is_odd, "expired", "canceled"), "active")
    won_back = pd.Series(pd.Timestamp("2023-01-01") + pd.to_timedelta(rows.index % 300, "D")).where(is_odd & ~is_gone)
    ws.load("customers", plain(rows, status=status, canceled_at=rows.left_on.where(is_gone & ~is_odd, won_back)))


def as_status_that_starts_with_no_leavers(ws, rows):
    for _, own in rows.groupby("snapshot_date"):
        ws.load("customers", plain(own, status=np.where(own.left_on > own.snapshot_date, "active", "cancelled")))


def as_months_written_as_first_days(ws, rows):
    ws.load("customers", plain(active(rows)))
    left = outcomes(rows)
    ws.load("outcomes", left.assign(churn_month=left.left_on.dt.strftime("%Y-%m-01")).drop(columns="left_on"))
    assert ws.column("select distinct outcome_date from raw.outcomes order by 1") == MONTHS[1:]


def as_active_list_and_outcomes(ws, rows):
    ws.load("customers", plain(active(rows)))
    stray = pd.DataFrame({"customer_id": ["1"], "left_on": [pd.Timestamp("2019-06-03")]})
    ws.load("outcomes", pd.concat([stray, outcomes(rows)]).astype({"customer_id": int}), date=MONTHS[-1])


def as_late_monthly_files(ws, rows):
    left = outcomes(rows)
    for month, own in reversed(list(left.groupby(left.left_on.dt.to_period("M")))):
        ws.load("outcomes", own.rename(columns={"left_on": "Canceled At"}), date=month.end_time.date())
    for _, own in reversed(list(rows.groupby("snapshot_date"))):
        ws.load("customers", plain(own))


def as_joined_and_partial_files(ws, rows):
    for column in ("logins", "seats"):
        ws.load("customers", rows[["customer_id", "snapshot_date", column]])
    few = rows[rows.snapshot_date == pd.Timestamp(MONTHS[1])][:20]
    for partial in (date(2025, 1, 15), date(2025, 2, 15)):
        ws.load("customers", plain(few, snapshot_date=partial))
    ws.load("outcomes", outcomes(rows), date=MONTHS[-1])


WAYS = [
    as_extracts,
    as_extracts_with_leaving_dates,
    as_panel,
    as_status_history,
    as_history_that_drops_leavers,
    as_marks_and_blanks,
    as_status_beside_a_date,
    as_status_that_starts_with_no_leavers,
    as_months_written_as_first_days,
    as_active_list_and_outcomes,
    as_late_monthly_files,
    as_joined_and_partial_files,
]


@pytest.mark.parametrize("write", WAYS)
@settings(max_examples=2)
@given(seed=st.integers(0, 10_000))
def test_every_way_of_writing_gives_the_true_population_and_labels(empty, tmp_path_factory, write, seed):
    ws, rows = empty.copy(tmp_path_factory.mktemp("ways") / "ws"), business(seed)
    write(ws, rows)
    with session.reading(ws.workspace, "test") as warehouse:
        context = jobs.context_for(warehouse, jobs.read_job(ws.workspace, "churn"), DAY)
        training = examples.training_set(context)
        labels = warehouse.rows(f'select customer_id, snapshot_date, " churned", logins, seats from {training.rows}')
        scored = warehouse.column(
            f"select customer_id from ({context.known('customers')}) anti join {population.leavers(context).rows} "
            f"using (customer_id) where snapshot_date = '{MONTHS[-1]}'"
        )
    past, tonight = (active(rows)[(active(rows).next < pd.Timestamp(DAY)) == side] for side in (True, False))
    assert sorted(scored) == sorted(tonight.customer_id)
    assert sorted(labels) == sorted(
        zip(
            past.customer_id,
            past.snapshot_date.dt.date,
            past.left_on <= past.next,
            past.logins,
            past.seats,
            strict=True,
        )
    )


@pytest.fixture(scope="module")
def rows():
    return business(1, size=2500)


@pytest.mark.parametrize("lag_days", [0, 31])
def test_customers_won_back_are_scored_and_those_still_listed_for_a_while_are_not(ws, rows, lag_days):
    back = rows[rows.left_on < pd.Timestamp(MONTHS[1])].customer_id.unique()[:30]
    is_back = rows.customer_id.isin(back) & (rows.snapshot_date == pd.Timestamp(MONTHS[-1]))
    ws.load("customers", plain(rows[(rows.left_on + pd.Timedelta(days=lag_days) > rows.snapshot_date) | is_back]))
    ws.load("outcomes", outcomes(rows), date=MONTHS[-1])
    ws.run("churn")
    assert set(ws.column("select customer_id from churn_scores")) == {
        *back,
        *rows[rows.left_on > pd.Timestamp(MONTHS[-1])].customer_id,
    }


def test_the_window_starts_where_the_known_outcomes_end_and_is_measured_so(ws, rows):
    ws.set("churn", max_age_days=90)
    ws.load("customers", plain(active(rows)[active(rows).snapshot_date < pd.Timestamp(MONTHS[-1])]))
    ws.load("outcomes", outcomes(rows, date(2025, 2, 24)), date=date(2025, 2, 24))
    run_id = ws.run("churn", date(2025, 2, 25)).run_id
    assert ws.rows("select distinct window_start, window_end from churn_scores") == [
        (date(2025, 2, 24), date(2025, 3, 24))
    ]
    ws.load("outcomes", outcomes(rows, date(2025, 3, 31)), date=date(2025, 3, 31))
    for as_of, expected in (
        (DAY, []),
        (date(2025, 3, 25), [outcomes(rows, date(2025, 3, 24)).left_on.gt("2025-02-24").sum()]),
    ):
        ws.run("churn", as_of)
        assert (
            ws.column(f"select value from metrics where run_id = {run_id} and name = 'realised_positive_count'")
            == expected
        )


@pytest.mark.parametrize("change", [lambda ids: "9" + ids.str[1:], lambda ids: ids.str.lstrip("0")])
@pytest.mark.parametrize("lists_everyone", [False, True])
def test_leavers_under_other_ids_fail_by_name(ws, rows, change, lists_everyone):
    left = outcomes(rows)
    ws.load(
        "outcomes",
        left.assign(customer_id=left.customer_id.where(np.arange(len(left)) % 3 > 0, change(left.customer_id))),
        date=MONTHS[-1],
    )
    ws.load("customers", plain(rows if lists_everyone else active(rows)))
    assert "outcomes_match" in ws.fails("churn")
    assert ws.count("models") == 0


def test_leavers_who_came_and_went_between_snapshots_are_normal(ws, rows):
    left = outcomes(rows)
    ws.load("customers", plain(active(rows)))
    ws.load("outcomes", pd.concat([left, left.assign(customer_id="9" + left.customer_id.str[1:])]), date=MONTHS[-1])
    ws.run("churn")
    expected = rows.left_on.between("2025-03-01", "2025-03-31").sum() / len(MONTHS)
    assert ws.value("select sum(probability) from churn_scores") == pytest.approx(expected, rel=0.25)


def test_a_window_with_missing_files_of_outcomes_is_left_out(ws, rows):
    left = outcomes(rows)
    ws.load("customers", plain(active(rows)))
    ws.load("outcomes", left[~left.left_on.between("2025-01-08", "2025-01-27")], date=MONTHS[-1])
    ws.run("churn")
    assert "Left out the window from 2024-12-31: no one left from 2025-01-08 to 2025-01-27" in ws.value(
        "select notes from models"
    )


@pytest.mark.parametrize("lists_everyone", [False, True])
def test_outcomes_that_stop_are_named_and_fail_where_leavers_would_be_scored(ws, rows, lists_everyone):
    ws.load("customers", plain(rows if lists_everyone else active(rows)))
    ws.load("outcomes", outcomes(rows, MONTHS[1]), date=MONTHS[1])
    ws.run("churn", expect="failed" if lists_everyone else "succeeded")
    assert f"Outcomes end on {MONTHS[1]}" in " ".join(scoring.status(ws.workspace).jobs[0].alerts)
    ws.load("outcomes", outcomes(rows), date=MONTHS[-1])
    run_id = ws.run("churn", day(1)).run_id
    assert ws.count(f"checks where not passed and run_id = {run_id}") == 0


def test_a_month_of_outcomes_missing_fails_where_leavers_stay_listed(ws, rows):
    ws.load("customers", plain(rows))
    ws.load("outcomes", outcomes(rows, MONTHS[-2]), date=MONTHS[-2])
    assert "outcomes_fresh" in ws.fails("churn")


def test_customers_who_vanish_with_no_outcome_fail_until_accepted(ws, rows):
    ws.load("customers", plain(active(rows)))
    ws.load("outcomes", outcomes(rows)[::2], date=MONTHS[-1])
    assert "outcomes_whole" in ws.fails("churn")
    ws.run("churn", accept=["outcomes_whole"], reason="They were merged")
    ws.run("churn", day(1))


def test_a_panel_whose_last_labels_are_not_in_yet_is_read_and_trained_without_them(ws, rows):
    rows = active(rows)
    with time_machine.travel(pd.Timestamp("2025-03-03").timestamp()):
        ws.load("customers", plain(rows, churn=rows.left_on <= rows.next.clip(upper=pd.Timestamp(day(1)))))
    assert ws.value("select label_means from loads") == "leaves-next"
    ws.run("churn", date(2025, 4, 1))
    assert f"Left out the window from {MONTHS[-1]}" in ws.value("select notes from models")


def test_a_day_of_return_brings_a_leaver_back(ws, rows):
    left = outcomes(rows)
    is_back = (left.left_on < "2025-01-10") & (np.arange(len(left)) % 4 == 0)
    ws.load("customers", plain(rows))
    ws.load(
        "outcomes", left.assign(reactivated_on=(left.left_on + pd.Timedelta(days=45)).where(is_back)), date=MONTHS[-1]
    )
    ws.run("churn")
    assert set(ws.column("select customer_id from churn_scores")) & set(left.customer_id) == set(
        left.customer_id[is_back]
    )


def test_what_may_not_be_leaving_is_refused(ws, rows):
    left = outcomes(rows)
    kinds = np.resize(["cancellation", "upgrade"], len(left))
    assert "--col label=type" in refusal(ws, "outcomes", left.rename(columns={"left_on": "date"}).assign(type=kinds))
    assert "change of plan" in refusal(ws, "outcomes", pd.concat([left, left[:99].assign(left_on=pd.NaT)]))
    is_here = rows.left_on > rows.snapshot_date
    for column in ({"is_active": is_here}, {"status": np.where(is_here, "Active", "Inactive")}):
        assert "could say who has left" in refusal(ws, "customers", plain(rows, **column))


def test_a_status_that_starts_with_no_leavers_is_no_input(ws, rows):
    as_status_that_starts_with_no_leavers(ws, rows)
    ws.run("churn")
    assert "status" not in ws.column("select feature from feature_importance")
