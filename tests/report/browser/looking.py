"""What a reader sees on a page."""

from itertools import combinations

_LABELS = """svg => [...svg.querySelectorAll("text")]
  .map((text) => ({ text: text.textContent, ...text.getBoundingClientRect().toJSON() }))
  .filter((label) => label.width)"""


def texts(page, selector):
    return page.locator(selector).filter(visible=True).all_inner_texts()


def listed(page):
    return texts(page, "summary code")


def opened(page):
    return texts(page, "details[open] summary code")


def is_in_window(page, selector):
    top = page.locator(selector).first.bounding_box()["y"]
    return -1 <= top < page.viewport_size["height"] - 20


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth") > page.viewport_size["width"]


def unreadable_labels(page):
    """Those of the plots that are tiny, or lie on another."""
    found, plots = [], page.locator("svg").all()
    assert plots
    for plot in plots:
        labels = plot.evaluate(_LABELS)
        found += [label["text"] for label in labels if label["height"] < 9]
        found += [(a["text"], b["text"]) for a, b in combinations(labels, 2) if _overlap(a, b)]
    return found


def _overlap(a, b):
    across = min(a["right"], b["right"]) - max(a["left"], b["left"])
    down = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
    return across > 0 and down > 1
