"""The page as a file. `browser/` tries it in a browser."""

import re

from msgspec import structs

from tests.graphs import F32, data, empty, single
from tests.report.records import result, run_of
from tosavec.report.html import render
from tosavec.verify import grade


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
