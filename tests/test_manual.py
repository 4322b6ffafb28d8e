"""The tutorials' commands, run in a shell, and the manual's links."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
# What each tutorial's commands must print, and its report must show.
EXPECTED = {
    "subscriptions": (["customers are expected to leave", "(usually every", "identical"], "Retention by starting"),
    "shop": (["known users are expected to buy", "bought before", "slipping"], "Our lists beside simple rules"),
    "actuary": (["life expectancies at birth", "value_stressed", "65-69"], "Where mortality is higher"),
}


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/tutorials/*.md")), ids=lambda page: page.stem)
def test_a_tutorial_can_be_followed(page, tmp_path):
    script = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL))
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    environment.pop("SCORING_WORKSPACE", None)
    done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    printed, shown = EXPECTED[page.stem]
    assert [text for text in printed if text not in done.stdout + done.stderr] == []
    (report,) = tmp_path.glob("*/report.html")
    assert shown in report.read_text(encoding="utf-8")


def test_every_link_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
