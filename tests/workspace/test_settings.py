import re
import tomllib
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from helpers import DAY

import scoring
from scoring.engine.jobs import read_job
from scoring.workspace.cron import cron_trigger


@pytest.mark.parametrize("name", ["scoring", "churn", "purchase", "mortality"])
def test_the_shipped_files_show_every_setting_at_its_default(ws, name):
    path = ws.path / ("scoring.toml" if name == "scoring" else f"jobs/{name}.toml")
    settings = ws.workspace.settings if name == "scoring" else read_job(ws.workspace, name).settings
    fields = type(settings).model_fields
    unused = {
        "scoring": {"pull", "deliver"},
        "purchase": {"min_count_share"},
        "churn": {"shared_features"},
        "mortality": {"shared_features", "separable"},
    }.get(name, set())
    assert set(re.findall(r"(?m)^(?:# )?(\w+) = ", path.read_text().partition("# [")[0])) == set(fields) - unused
    for key in tomllib.loads(path.read_text()).keys() - {"kind", "timezone", "checks"}:
        assert getattr(settings, key) == fields[key].get_default(call_default_factory=True), key


def test_every_fault_is_named_with_its_file_and_what_is_allowed(ws):
    ws.set("churn", metod="raw", method="fast", holdout_share=2)
    with pytest.raises(scoring.ScoringError) as refusal:
        read_job(ws.workspace, "churn")
    for part in (
        "churn.toml",
        "metod is not a setting. Did you mean method?",
        "'default', 'paper' or 'raw'",
        "less than 1",
    ):
        assert part in str(refusal.value)


@pytest.mark.parametrize(
    ("file", "settings", "cause"),
    [
        ("scoring", {"timezone": "Mars"}, "IANA"),
        ("scoring", {"schedule": "nightly"}, "five cron fields"),
        ("scoring", {"memory_limit": "2"}, "at least '256MB'"),
        ("churn", {"horizon": "soon"}, "'1 month'"),
        ("churn", {"threshold": 0.4}, 'only with label_rule = "fixed"'),
        ("churn", {"label_rule": "profit"}, "needs customer_value"),
        ("churn", {"kind": "chrun"}, "'churn', 'mortality' or 'purchase'"),
        ("churn", {"features": "gone.sql"}, "gone.sql"),
        ("mortality", {"levels": [95]}, "less than 1"),
    ],
)
def test_wrong_values(ws, file, settings, cause):
    ws.set(file, **settings)
    with pytest.raises(scoring.ScoringError, match=re.escape(cause)):
        assert ws.workspace.settings
        read_job(ws.workspace, file)


def test_settings_as_windows_saves_them(ws):
    before = read_job(ws.workspace, "churn")
    for path in (ws.path / "jobs/churn.toml", ws.path / "sql/features/churn.sql"):
        path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    after = read_job(ws.workspace, "churn")
    assert (after.settings, after.sql) == (before.settings, before.sql)
    Path(ws.path / "jobs/churn.toml").write_text('kind = "churn"', encoding="utf-16")
    with pytest.raises(scoring.ScoringError, match="as UTF-8"):
        read_job(ws.workspace, "churn")


@pytest.mark.parametrize(
    ("expression", "fires"),
    [
        ("0 2 * * 0", "03-02 02:00"),
        ("0 2 * * 7", "03-02 02:00"),
        ("30 4 * * mon-fri", "03-03 04:30"),
        ("0 0 15 * 2", "03-04 00:00"),
    ],
)
def test_cron_means_what_cron_means(expression, fires):
    saturday = datetime(2025, 3, 1, 12, tzinfo=ZoneInfo("Asia/Tokyo"))
    assert (
        f"{cron_trigger(expression, 'Asia/Tokyo').get_next_fire_time(None, saturday):%m-%d %H:%M%z}" == f"{fires}+0900"
    )


def test_every_command_finds_the_same_jobs(ws, rates):
    ws.load("mortality", rates)
    (ws.path / "jobs/mortality.toml").rename(ws.path / "jobs/north.TOML")
    (ws.path / "jobs/.north.toml").write_text("an editor's leftover")
    (ws.path / "jobs/old.toml").mkdir()
    assert [job.job for job in scoring.status(ws.workspace).jobs] == ["north"]
    assert scoring.models(ws.workspace, "north").rows == []
    assert [outcome.job for outcome in scoring.run(ws.workspace, [], DAY)] == ["north"]
    assert [job.scored_through for job in scoring.status(ws.workspace).jobs] == [DAY]
    if not (twin := ws.path / "jobs/north.toml").exists():
        twin.write_text('kind = "mortality"')
        assert "both define the job north" in scoring.run(ws.workspace, [], DAY)[0].message


@pytest.mark.parametrize(
    ("expression", "expected"), [("@daily", "01-16"), ("@weekly", "01-19"), ("0 2 1 jan-dec/3 *", "04-01")]
)
def test_cron_shorthands_and_steps_of_months(expression, expected):
    moment = cron_trigger(expression, "UTC").get_next_fire_time(None, datetime(2025, 1, 15, 12, tzinfo=UTC))
    assert f"{moment:%m-%d}" == expected
