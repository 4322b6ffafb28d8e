import json
import os
import re
import shutil
import subprocess
from urllib.parse import unquote

import pytest
from helpers import day

import scoring

MARKUP = "<img src=x onerror=alert(1)>"
# Loads the page in a frame of each width, and writes down what the browser made of it.
PROBE = """<body><script>
const found = {};
for (const width of [360, 1280]) {
  const frame = Object.assign(document.createElement("iframe"), {src: "report.html", width, height: 800});
  frame.onload = () => {
    const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
    found[width] = {
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      drawn: all("svg polyline").filter(line => line.getBoundingClientRect().width > 20).length,
      foreign: all("img, script, link, iframe").length,
      untold: all("figure").filter(figure => !figure.querySelector(".note")?.textContent.trim()).length,
      spilt: all("figure").filter(figure => figure.scrollWidth > figure.clientWidth + 1).length,
      cards_end: Math.max(...all(".card").map(card => card.getBoundingClientRect().bottom)),
      captions: all("figcaption").map(caption => caption.textContent).join("|"),
    };
    document.title = encodeURIComponent(JSON.stringify(found));
  };
  document.body.append(frame);
}
</script>"""


@pytest.fixture
def page(scored, rates, tmp_path):
    scored.load("mortality", rates.query("region == 'East'").assign(region=MARKUP))
    scored.run("mortality", day(1))
    scored.fails("purchase", day(9))
    return scoring.report(scored.workspace, tmp_path / "report.html")


def test_the_page_stands_alone_and_names_nobody(page, scored):
    text = page.read_text(encoding="utf-8")
    assert not re.search(r"https?://|<script|<img|url\(", text)
    assert "Something needs attention" in text
    assert f"<strong>{scored.count('churn_scores where label'):,}</strong>" in text
    assert not re.search(r"C\d{5}", text)


def test_an_empty_workspace_has_a_page(ws):
    assert "No job has any data" in scoring.report(ws.workspace).read_text(encoding="utf-8")


@pytest.mark.skipif(not shutil.which("chromium"), reason="no chromium on PATH")
def test_a_browser_draws_it_wide_and_narrow(page, tmp_path):
    (tmp_path / "probe.html").write_text(PROBE)
    flags = (
        "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update "
        "disable-sync"
    )
    flags += f" allow-file-access-from-files dump-dom user-data-dir={tmp_path}/profile" + " no-sandbox" * (
        os.geteuid() == 0
    )
    arguments = [
        "chromium",
        *(f"--{flag}" for flag in flags.split()),
        "--host-resolver-rules=MAP * ~NOTFOUND",
        (tmp_path / "probe.html").as_uri(),
    ]
    dom = subprocess.run(arguments, capture_output=True, text=True, timeout=120, check=True).stdout
    found = json.loads(unquote(re.search("<title>(.*?)</title>", dom)[1]))
    assert found["1280"]["cards_end"] < 800
    for seen in found.values():
        assert [seen[fault] for fault in ("overflow", "foreign", "untold", "spilt")] == [0] * 4
        assert seen["drawn"] > 20
        for caption in (
            "北京市",
            MARKUP,
            "Risk by contract",
            "Consumer groups",
            "Sources",
            "Gains",
            "Calibration",
            "ROC",
            "MIPCA beside PCA",
            "funnel",
            "Precision and recall",
            "Theil",
            "Runs,",
            "Drift",
            "Realised",
        ):
            assert caption in seen["captions"]
