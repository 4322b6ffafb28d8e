"""The command line, as real processes."""

import json
import os
import pty
import re
import subprocess
from pathlib import Path
from unittest import mock

import pytest
from helpers import COMMAND, DAY, Bench, command

from scoring.cli.main import scoring as root
from scoring.cli.output import print_rows
from scoring.cli.streaming import print_result
from scoring.store.database import Database
from scoring.synthetic import demo

DOCS = Path(__file__).parents[2] / "docs"


def test_three_files_in_and_three_tables_out(tmp_path, customers, events, rates):
    bench = Bench(tmp_path / "ws")
    command("init", bench.path, "--timezone", "Asia/Shanghai")
    assert "label = churned" in bench.cli("load", "customers", bench.file(customers), "--date", DAY)
    bench.cli("load", "events", bench.file(events))
    bench.cli("load", "mortality", bench.file(rates))
    done = command("run", "--as-of", DAY, env={**os.environ, "SCORING_WORKSPACE": str(bench.path)})
    assert len(done.stdout.splitlines()) == 3
    assert "training" in done.stderr
    stayers = (customers.churned == "No").sum()
    assert bench.cli("query", "select count(*) as n from churn_scores", "--format", "csv") == f"n\n{stayers}\n"
    assert json.loads(bench.cli("query", "select distinct as_of from purchase_scores", "--format", "json")) == [
        {"as_of": str(DAY)}
    ]
    assert bench.count("mortality_forecasts") == 8 * 3


def test_the_demo_fills_every_table_and_replaces_only_itself(tmp_path):
    elsewhere = {**os.environ, "SCORING_WORKSPACE": str(tmp_path / "real")}
    assert "explain churn" in command("demo", cwd=tmp_path, env=elsewhere).stdout
    bench = Bench(tmp_path / "scoring-demo")
    assert not (tmp_path / "real").exists()
    assert min(bench.count(table) for table in ("churn_scores", "purchase_scores", "mortality_forecasts")) > 0
    assert min(bench.column("select (validation ->> 'roc_auc')::double from models where kind <> 'mortality'")) > 0.65
    assert bench.value("select read_by from sources where source = 'logins'") == ["churn"]
    bench.cli("status")

    (bench.path / "notes.txt").write_text("mine")
    assert "left alone" in command("demo", bench.path, expect=1).stderr
    (bench.path / "notes.txt").unlink()
    with_a_load = bench.copy(tmp_path / "loaded")
    with_a_load.load("outcomes", "customer_id,churn_date\nC1,2025-01-05\n")
    command("demo", with_a_load.path, expect=1)
    with mock.patch.object(demo, "init", side_effect=InterruptedError), pytest.raises(InterruptedError):
        demo.demo(bench.path)
    assert list(bench.path.iterdir()) == []


def test_init_never_changes_a_workspace(ws, tmp_path):
    before = (ws.path / "scoring.toml").read_bytes()
    assert "already a workspace" in command("init", ws.path, "--timezone", "UTC", expect=1).stderr
    assert (ws.path / "scoring.toml").read_bytes() == before
    assert "Asia/Shanghai" in command("init", tmp_path / "new", "--timezone", "asia/shangai", expect=1).stderr
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["load", "customers", "absent.csv"], 1, "absent.csv does not exist"),
        (["run"], 1, "No job has any data"),
        (["run", "chrun"], 1, "Did you mean churn"),
        (["run", "--as-of", "2999-01-01"], 1, "in the future"),
        (["run", "--as-of", "01/02/2025"], 2, "2025-01-31"),
        (["run", "--accept", "row_count"], 1, "--reason"),
        (["backfill", "--from", "2025-01-02", "--to", "2025-01-01"], 1, "Swap"),
        (["load", "customers"], 2, "Give files"),
        (["query", "selec 1"], 1, "syntax error"),
        (["replay", "9"], 1, "no run '9'"),
        (["unload", "9"], 1, "no load '9'"),
        (["promote"], 2, "MODEL_ID"),
        (["erase", "--customer", "C1"], 1, "--yes"),
    ],
)
def test_bad_input_gets_a_cause(ws, arguments, code, cause):
    printed = ws.cli(*arguments, expect=code)
    assert cause in printed
    assert code == 2 or printed.splitlines()[-1].startswith("  scoring ")


def test_a_folder_that_is_no_workspace(tmp_path):
    assert "scoring init" in command("-w", tmp_path, "status", expect=1).stderr
    assert list(tmp_path.iterdir()) == []


def test_markup_stays_text_in_the_terminal(ws):
    sql = "select '[red]x[/red]' || chr(27) || '[31m' as \"[b]h\", '=1+2' as f, '+4479' as phone"
    printed = ws.cli("query", sql)
    assert "[red]x[/red]\\x1b[31m" in printed
    assert "[b]h" in printed
    assert ws.cli("query", sql, "--format", "csv").endswith(",'=1+2,+4479\n")


def test_a_terminal_gets_a_progress_bar_and_a_pipe_does_not(ws, rates):
    ws.load("mortality", rates)
    ours, theirs = pty.openpty()
    arguments = [*COMMAND, "-w", ws.path, "backfill", "--from", "2025-01-01", "--to", "2025-01-03"]
    with subprocess.Popen(arguments, stderr=theirs, stdout=subprocess.DEVNULL, env={**os.environ, "TERM": "xterm"}):
        os.close(theirs)
        drawn = b""
        try:
            while chunk := os.read(ours, 4096):
                drawn += chunk
        except OSError:
            os.close(ours)
    assert b"Backfill" in drawn
    assert "\x1b" not in ws.cli("backfill", "--from", "2025-01-04", "--to", "2025-01-05")


def test_reading_commands_import_nothing_heavy(scored):
    for arguments in (["--help"], ["status"], ["query", "from runs"]):
        line = [COMMAND[0], "-X", "importtime", *COMMAND[1:], "-w", scored.path, *arguments]
        imports = subprocess.run(line, capture_output=True, text=True).stderr
        assert "scoring.cli" in imports
        assert not re.search(r"\| +(numpy|pandas|pydantic|sqlalchemy|rich)$", imports, re.MULTILINE)


@pytest.mark.parametrize("name", root.commands)
def test_every_command_and_option_is_documented(name):
    assert re.search(rf"scoring .*{name}", root.commands[name].epilog)
    manual = (DOCS / "commands.md").read_text()
    assert f"`{name}" in manual
    for option in root.commands[name].params:
        assert option.opts[-1] in manual or not option.opts[-1].startswith("--")


def test_the_commands_of_upkeep_and_models_run_from_the_command_line(scored, tmp_path):
    assert str(tmp_path / "copy") in scored.cli("backup", tmp_path / "copy")
    assert "scored-backups" in command("backup", "-w", scored.path).stdout
    assert "Trained model" in scored.cli("train", "mortality", "--as-of", DAY)
    assert "pinned" in scored.cli("promote", 1) + scored.cli("models", "churn")
    assert "retrain again" in scored.cli("promote", "--release", "churn")
    assert "Withdrew" in scored.cli("unload", 3)


@pytest.mark.parametrize("format_", ["csv", "json"])
@pytest.mark.parametrize("count", [0, 12_000])
def test_lines_written_by_duckdb_are_those_of_python(capsys, format_, count):
    sql = f"""select range as "=n", ['a,b', '=1', '-2', ' @a', 'x"y', E'a\\nb', '', null, 'é'][range % 9 + 1] as text,
        [1e16, 1e-5, 'nan', 0.1, null, 2][range % 6 + 1]::double as share, date '2025-01-31' as day,
        range > 3 as is_late from range({count}) order by 1 desc; -- all"""
    with Database() as database:
        print_result(database, sql, format_)
        quick, table = capsys.readouterr().out, database.table(sql)
    print_rows(table.columns, table.rows, format_)
    assert quick == capsys.readouterr().out
