"""How failures, and whole runs, sweeps, audits and coverage read."""

import shlex

import numpy as np
import pytest

from tests.cli.commands import tosavec
from tests.graphs import F16, array, elementwise
from tests.report.browser.looking import (
    is_in_window,
    listed,
    opened,
    scrolls_sideways,
    texts,
    unreadable_labels,
)
from tests.report.records import HOSTILE, HOSTILE_SHOWN, failed, report, result, run_of, saved
from tosavec.report.html import render
from tosavec.schemas.suite.testcase import write_test


@pytest.fixture
def file(tmp_path):
    return tmp_path / "page.html"


def pasted(page):
    page.focus("#search")
    page.keyboard.press("ControlOrMeta+V")
    return page.input_value("#search")


@pytest.mark.parametrize("is_plain_http", [False, True])
def test_a_copied_command_repeats_its_failure(visit, file, is_plain_http):
    fault = ("--fault", "intdiv_floors", "--kind", "operator")
    tosavec("run", "--op", "intdiv", "--tier", "smoke", *fault, "-j1", "--html", file, code=1)
    page = visit(file)
    if is_plain_http:  # the test answers in place of a server
        page.route("**/*", lambda route: route.fulfill(path=file))
        page.goto("http://reports.test/page.html")
        assert not page.evaluate("isSecureContext")
    (name,) = opened(page)
    page.get_by_role("button", name="Copy", exact=True).first.click()
    page.get_by_text("Copied").wait_for()
    program, *words = shlex.split(pasted(page))
    assert program == "tosavec"
    assert f"FAIL {name} " in tosavec(*words, code=1)


def test_where_copying_is_forbidden_the_command_is_selected(visit):
    page = visit(render(run_of(result("t", "error", rerun="tosavec run -k t"))))
    page.evaluate("delete Navigator.prototype.clipboard; document.execCommand = () => false")
    page.get_by_role("button", name="Copy", exact=True).first.click()
    page.get_by_text("Press Ctrl-C").wait_for()
    assert page.evaluate("String(getSelection())").strip() == "tosavec run -k t"


def test_a_copied_link_opens_its_failure(visit):
    page = visit(render(run_of(failed("first"), failed("a&b #2"))))
    page.get_by_text("a&b #2").click()
    page.get_by_text("Copy link").last.click()
    page.get_by_text("Copied").wait_for()
    assert opened(visit(pasted(page))) == ["a&b #2"]


def test_a_failure_shows_its_elements_and_plots_with_their_keys(visit, graded_suite, file):
    tosavec("verify", graded_suite, "-j1", "--html", file, code=1)
    page = visit(file)
    assert listed(page) == ["add_high", "intdiv_floors", "abs_right"]
    assert texts(page, ".got") == ["5.000001 0x40a00002"]
    marks = [page.locator(kind).count() for kind in (".plot .wrong", ".plot .right", ".map .wrong")]
    assert marks == [1, 3, 3]  # the map marks the plane and each of two axes
    assert texts(page, ".marks span") == ["wrong", "right", "allowed", "none wrong", "a few to all"]


@pytest.mark.parametrize("width", [1400, 390])
def test_no_label_of_a_plot_lies_on_another(visit, file, width):
    fault = ("--fault", "exp_exponent_wraps")
    tosavec("run", "--op", "exp", "--kind", "operator", *fault, "-j1", "--html", file, code=1)
    page = visit(file, width)
    page.evaluate(
        "document.querySelectorAll('details:not([open]) .fail').forEach((x) => x.click())"
    )
    assert not unreadable_labels(page)
    assert not scrolls_sideways(page)


def test_a_near_miss_opens_to_its_element_and_its_command(visit, tmp_path, file):
    test, folder = elementwise("RECIPROCAL", F16, [1, 1]), tmp_path / "suite" / "close"
    write_test(test, folder)
    np.save(
        folder / test.descriptor.ofm_file[0], array(F16, [1, 1 + 2.0**-10])
    )  # one ulp is allowed
    tosavec("verify", folder.parent, "-j1", "--html", file)
    page = visit(file)
    page.get_by_text("1 near the bound").click()
    page.locator("summary").click()
    assert "up to 100% of its error bound" in page.inner_text(".detail")
    assert texts(page, ".elements td")[:2] == ["[1]", "1.0009766 0x3c01"]
    assert texts(page, ".rerun pre")[0].endswith("-k close")


def test_names_and_messages_stay_text(visit):
    test = result(HOSTILE, "error", HOSTILE, message=HOSTILE)
    page = visit(render(run_of(result("other", "fail"), test, implementation=HOSTILE)))
    page.locator("summary").last.click()
    page.reload()
    assert opened(page) == [HOSTILE_SHOWN]
    assert not page.locator("img").count()


def test_a_conforming_run_says_so_and_shows_no_cause(visit, tmp_path, file):
    report(tmp_path, run_of(result("a"), result("b", dtype="fp32")), flags=["--html", file])
    page = visit(file)
    assert page.inner_text("#claims").split() == ["conforms", "to", "tosa-pro-int,", "tosa-pro-fp"]
    assert not texts(page, ".warning, #causes-section, details[open]")


@pytest.mark.parametrize("tests", [(), (result("a"),)])
def test_an_interrupted_run_warns_and_claims_nothing(visit, tmp_path, file, tests):
    report(tmp_path, run_of(*tests, interrupted=True), flags=["--html", file])
    page = visit(file)
    assert texts(page, ".warning") == ["INTERRUPTED: the remaining tests did not run"]
    assert "conforms" not in page.inner_text("header")


def test_a_baseline_gives_filters_for_what_changed(visit, tmp_path, file):
    old = saved(tmp_path / "old.json", run_of(result("broke"), failed("fixed"), failed("same")))
    new = run_of(failed("broke"), result("fixed"), failed("same"))
    report(tmp_path, new, flags=["--baseline", old, "--html", file])
    page = visit(file)
    assert "1 newly failing" in page.inner_text("#baseline")
    for change, name, before in (("failing", "broke", "pass"), ("passing", "fixed", "fail")):
        page.get_by_role("button", name=f"1 newly {change}").click()
        assert listed(page) == [name]
        assert f"was: {before}" in page.inner_text("summary")


@pytest.mark.parametrize("width", [1400, 1010, 610, 390])
def test_a_failing_sweep_can_be_read_in_any_window(visit, file, width):
    fault = ("--fault", "sigmoid_from_tanh")
    tosavec("sweep", "--op", "sigmoid", "--dtype", "bf16", *fault, "-j1", "--html", file, code=1)
    page = visit(file, width)
    assert texts(page, "h2 .badge") == ["fail"]
    assert "Failing range" in page.inner_text("table")
    assert page.locator("rect.wrong").count()
    assert not unreadable_labels(page)
    assert not scrolls_sideways(page)


@pytest.mark.parametrize("width", [1400, 390])
def test_a_cell_of_coverage_leads_to_its_holes(visit, file, width):
    tosavec("coverage", "--op", "clz,abs", "--tier", "smoke", "--html", file)
    page = visit(file, width)
    assert not texts(page, ".operator")
    page.locator('[title^="CLZ int32"]').click()
    page = visit(page.url, width)
    assert is_in_window(page, "h3:target")
    assert "over 65535 no test" in texts(page, ".operator .nothing")
    assert not scrolls_sideways(page)


def test_an_audit_leads_to_the_faults_that_survive(visit, file):
    tosavec("audit", "--op", "intdiv", "--tier", "smoke", "-j1", "--html", file, code=1)
    page = visit(file, 390)
    assert "the suite has gaps" in page.inner_text("h1")
    page.get_by_role("link", name="Faults that survive").click()
    page.locator("#faults summary").first.click()
    assert texts(page, "#faults li")[0].startswith("INTDIV")
    assert not scrolls_sideways(page)
