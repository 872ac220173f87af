"""The pages in a real browser: the chromium on the PATH, driven by the `browser` extra."""

import shutil
from itertools import count

import pytest

FLAGS = """--disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync"""


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("no chromium on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS.split())


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a file, an address, or the text of a page. An error of a script fails the test."""
    context, errors, numbers = browser.new_context(), [], count()
    context.set_default_timeout(120_000)

    def visit(what, width=1400, height=900):
        if isinstance(what, str) and what.startswith("<"):
            file = tmp_path / f"page{next(numbers)}.html"
            file.write_text(what, "utf-8")
            what = file
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.set_viewport_size({"width": width, "height": height})
        page.goto(what if isinstance(what, str) else what.as_uri())
        return page

    yield visit
    context.close()
    assert not errors
