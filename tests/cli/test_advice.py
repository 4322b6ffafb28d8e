"""What the command says to do next, and its completion in a shell."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import DAY, command

ON_PATH = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def pasted(printed, line=-1, expect=0, **options):
    """Run a line of advice as a shell would."""
    text = printed.splitlines()[line]
    assert text.startswith("  scoring ")
    done = subprocess.run(["sh", "-c", text], env=ON_PATH, capture_output=True, text=True, **options)
    assert done.returncode == expect, done.stderr
    return done


def test_each_step_leads_to_the_next(tmp_path, customers):
    folder, file = tmp_path / "my ws", tmp_path / "it's old.csv"
    customers.to_csv(file, index=False)
    assert shlex.split(command("init", folder).stderr.splitlines()[-1])[:4] == ["scoring", "-w", str(folder), "load"]
    loaded = command("load", "customers", file, "--date", DAY, "-w", folder)
    # Today would be too late for this file.
    refused = command("-w", folder, "run", expect=1)
    assert refused.stderr.splitlines()[-1].split()[-2:] == loaded.stderr.split()[-2:] == ["--as-of", "2025-03-02"]
    run = pasted(refused.stderr)
    assert "resemble those who have left" in run.stderr
    assert "In testing on" in run.stderr
    assert "contract is Month-to-month" in pasted(run.stderr, -2).stdout


def test_a_refusal_offers_each_reading_of_a_file(ws):
    file = ws.file("customer_id,churn_date\nA,01/02/2025\nB,03/02/2025\n", "$(left).csv")
    printed = ws.cli("load", "outcomes", file, expect=1)
    assert printed.splitlines()[-4::2] == ["If the day comes first:", "If the month does:"]
    pasted(printed, -3)
    assert [str(day) for day in ws.column("select outcome_date from raw.outcomes")] == ["2025-02-01", "2025-02-03"]


def test_a_misspelt_name_is_put_right(ws):
    assert shlex.split(ws.cli("models", "chrun", expect=1).splitlines()[-1])[-2:] == ["models", "churn"]


def test_an_address_is_not_repeated(ws):
    printed = ws.cli("load", "customers", "--from-url", "nodb://me:secret@db/x", "--query", "select 1", expect=1)
    assert "secret" not in printed
    assert printed.endswith("  scoring load --help\n")


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("ba", "backfill backup"),
        ("run p", "purchase"),
        ("load o", "orders outcomes"),
        ("run --re", "--restate --reason"),
    ],
)
def test_bash_completes(ws, words, offered):
    script = f"""eval "$(scoring completion bash)"; COMP_WORDS=(scoring -w {ws.path} {words})
        COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _scoring_completion scoring; echo "${{COMPREPLY[@]}}" """
    done = subprocess.run(["bash", "-c", script], env=ON_PATH, capture_output=True, text=True, check=True)
    assert done.stdout.split() == offered.split()
