"""The page, in a real browser where there is one."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest
from msgspec import structs

from tests.graphs import F32, data, empty, single
from tests.report.records import HOSTILE, HOSTILE_SHOWN, result, run_of, tosavec
from tosavec.report.html import render
from tosavec.schemas.results import read_run
from tosavec.verify import grade

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --dump-dom"""

VISIT = """<script>(() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const names = () => all("summary code").map((node) => node.textContent);
  const seen = { listed: names(), nearMiss: all("#grid .used3").map((node) => node.title) };
  all("#grid .fail")[1].click();
  seen.inCell = names();
  all("#clear")[0].click();
  all(".chip.pass")[0].click();
  seen.passing = names();
  all("#clear")[0].click();
  all("#search")[0].value = "ADD fp32";
  all("#search")[0].dispatchEvent(new Event("input"));
  seen.found = names();
  all("details")[0].dispatchEvent(new Event("toggle"));
  seen.got = all(".got").map((node) => node.textContent);
  seen.marks = [".plot .wrong", ".plot .right", ".map .wrong", "img"].map((s) => all(s).length);
  document.body.textContent = JSON.stringify(seen);
})()</script>"""


@pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH")
def test_the_page_lists_filters_searches_and_draws(graded_suite, tmp_path):
    tosavec("verify", graded_suite, "-j1", "--json", tmp_path / "r.json")
    more = (
        result(HOSTILE, "error", HOSTILE, message=HOSTILE),
        result("exp_near", op="EXP", dtype="fp16", bound_used=0.97),
    )
    page = tmp_path / "r.html"
    run = run_of(*read_run(tmp_path / "r.json").tests, *more, implementation=HOSTILE)
    page.write_text(render(run) + VISIT, "utf-8")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [CHROMIUM, *FLAGS.split(), *as_root, f"--user-data-dir={tmp_path}/profile"]
    dom = subprocess.run([*command, page.as_uri()], capture_output=True, check=True, timeout=120)
    body = re.search("<body>(.*)</body>", dom.stdout.decode(), re.DOTALL)[1]
    assert json.loads(html.unescape(body)) == {
        "listed": ["add_high", "intdiv_floors", HOSTILE_SHOWN, "exp_near", "abs_right"],
        "nearMiss": ["EXP fp16: 1 pass; up to 97% of the bound used"],
        "inCell": ["intdiv_floors"],
        "passing": ["exp_near", "abs_right"],
        "found": ["add_high"],
        "got": ["5.000001 0x40a00002"],
        "marks": [1, 3, 3, 0],  # the map marks the plane and each of two axes
    }


def test_the_page_loads_nothing_and_stays_under_10_mb():
    values = [[(row * 100 + column) / 7 for column in range(100)] for row in range(100)]
    test = single("ABS", [data(F32, values)], empty(F32, 100, 100))
    output = test.inputs["in0"].copy()
    output[::2] *= 1.5
    verdict = grade(test, [output])
    failing = result("", "fail", message=str(verdict), failures=verdict.failures, rerun="x" * 150)
    tests = [
        structs.replace(failing if number < 1000 else result(""), name=f"{number:_>70}")
        for number in range(7000)
    ]
    page = render(run_of(*tests))
    assert len(page.encode()) < 10_000_000
    assert not re.search(r"\b(src|href)=|url\(|@import", page)
