"""Finding a failure in the report of a run, and sending someone to it."""

import pytest
from msgspec import structs

from tests.report.browser.looking import is_in_window, listed, opened, scrolls_sideways, texts
from tests.report.records import failed, result, run_of
from tosavec.report.html import render
from tosavec.schemas.results.hints import Hint

TAILS = [
    failed(f"{op.lower()}_{short}_tail", Hint.LAST_ELEMENTS, op=op, dtype=dtype)
    for op in ("ABS", "EXP")
    for short, dtype in (("f16", "fp16"), ("bf16", "bf16"))
]
FLOORS = [failed(f"intdiv_{number}", Hint.ONE_TOO_LOW, op="INTDIV") for number in range(17)]
TESTS = (
    *TAILS,
    *FLOORS,
    *(result(f"abs_f16_{number}", op="ABS", dtype="fp16") for number in range(120)),
    result("intdiv_right", op="INTDIV"),
    result("cos_f16", "unsupported", "COS", "fp16", message="no kernel for it"),
)


@pytest.fixture
def page(visit):
    return visit(render(run_of(*TESTS)))


def cell(page, op, dtype):
    return page.locator(f'#grid [data-op="{op}"][data-type="{dtype}"]')


def test_a_link_opens_its_test_even_far_down_the_list(page, visit):
    page.get_by_text("Show more").click()
    page.get_by_text("abs_f16_119", exact=True).click()
    sent = visit(page.url)
    assert opened(sent) == ["abs_f16_119"]
    assert is_in_window(sent, "details[open]")
    assert "no test called gone" in visit(page.url.replace("abs_f16_119", "gone")).inner_text(
        "#lost"
    )


def test_links_tell_apart_tests_of_one_name(visit):
    page = visit(render(run_of(*(structs.replace(TAILS[0], path=path) for path in ("a/t", "b/t")))))
    page.locator("summary").nth(1).click()
    assert "b/t" in visit(page.url).inner_text("details[open]")


def test_reload_back_and_forward_keep_the_place_and_the_search(page):
    page.locator("#search").press_sequentially("tail")
    page.get_by_text("exp_bf16_tail").click()
    page.reload()
    assert (page.input_value("#search"), opened(page)) == ("tail", ["exp_bf16_tail"])
    page.go_back()
    page.go_back()
    assert (page.input_value("#search"), texts(page, "#shown")) == ("", ["143 of 143 tests"])
    page.go_forward()
    assert (page.input_value("#search"), len(listed(page))) == ("tail", 4)


def test_filters_combine_and_the_counts_follow_them(page):
    page.get_by_role("button", name="only the last elements").click()
    cell(page, "", "fp16").click()
    assert listed(page) == ["abs_f16_tail", "exp_f16_tail"]
    assert texts(page, "#statuses .chip") == ["2 fail"]
    assert texts(page, ".cause .badge") == ["2 fail", "1 unsupported"]
    page.locator("#active").get_by_text("only the last elements").click()
    assert texts(page, "#statuses .chip") == ["2 fail", "1 unsupported", "120 pass"]
    page.get_by_text("1 unsupported").first.click()
    assert listed(page) == ["cos_f16"]
    page.get_by_text("Clear filters").click()
    assert texts(page, "#shown") == ["143 of 143 tests"]


def test_the_examples_of_fuzz_count_for_the_tests_that_they_stand_for(visit):
    page = visit(render(run_of(structs.replace(FLOORS[0], count=40), FLOORS[1])))
    assert texts(page, "#shown, #statuses .chip") == ["41 fail", "41 of 41 tests (2 kept)"]


def test_search_finds_causes_codes_phrases_and_just_the_type(visit):
    stray = failed("intdiv_stray", op="INTDIV")
    page = visit(render(run_of(*TESTS, stray)))
    counts = {
        "always one too low (in 17 of them)": 18,
        "one_too_low": 17,
        '"kernel for it"': 1,
        '"it for kernel"': 0,
        "tail f16": 2,
        "tail fp16": 2,
        "tail bf16": 2,
    }
    for query, count in counts.items():
        page.fill("#search", query)
        assert len(listed(page)) == count, query


def test_a_cell_counts_what_its_colour_stands_for(page):
    places = [("ABS", "fp16"), ("INTDIV", "int32"), ("COS", "fp16"), ("", "fp16"), ("ABS", "")]
    cells = [cell(page, *place) for place in places]
    assert [one.inner_text() for one in cells] == ["✗ 1", "✗ 17", "○ 1", "✗ 2", "✗ 2 of 122"]
    colours = {one.evaluate("x => getComputedStyle(x).backgroundColor") for one in cells[:3]}
    assert len(colours) == 3


@pytest.mark.parametrize("width", [1400, 1000, 390])
def test_the_grid_is_on_the_first_screen_and_leads_to_the_top_of_the_list(visit, width):
    page = visit(render(run_of(*TESTS)), width)
    assert is_in_window(page, "#grid")
    assert not scrolls_sideways(page)
    page.evaluate("scrollTo(0, 1500)")
    cell(page, "ABS", "fp16").dispatch_event("click")
    assert listed(page)[0] == "abs_f16_tail"
    assert is_in_window(page, "summary")


def test_the_keyboard_reaches_the_search_first_and_the_grid_is_one_stop(page):
    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.locator(":focus")

    assert press("Tab").get_attribute("id") == "search"
    assert press(*["Tab"] * 4).get_attribute("title").startswith("All:")  # past three statuses
    press("ArrowDown", "ArrowRight", "Enter")
    assert texts(page, "#active .chip") == ["ABS ✕", "fp16 ✕"]
    assert press("Tab").get_attribute("class") == "cause"
